"""A camera that follows one robot. MuJoCo draws every backend's snapshots, so all engines look alike."""

import math
import os
import sys
from typing import Any

import mujoco
import numpy as np

from tert_gym import robot
from tert_gym.backends.mujoco.model import Room, build_spec, set_tile
from tert_gym.config import Options
from tert_gym.errors import RenderingUnavailable
from tert_gym.state import Snapshot
from tert_gym.terrain import Tile
from tert_gym.viewer import looks
from tert_gym.viewer.window import Window

# Each looks this many degrees to the left of the robot's heading and above the horizon, from so many metres.
_FIXED_VIEWS = {"side": (90, -10, 1.5), "front": (180, -22, 1.6), "top": (90, -90, 2.6)}
_SUN = np.array([-0.3, 0.45, -0.84])  # the direction that the light travels in
_OFFSCREEN_FIX = (
    "without a display, install EGL (Debian and Ubuntu: apt install libegl1 libgl1 libgl1-mesa-dri), "
    "or install OSMesa and set MUJOCO_GL=osmesa"
)
_WINDOW_FIX = 'without a display, use render_mode="rgb_array" or tert play --video FILE'


class Camera:
    def __init__(self, options: Options) -> None:
        """Reads `render_mode`, `resolution` and `camera`. A window opens half as large again as the resolution."""
        window, (width, height) = options.render_mode == "human", map(int, options.resolution)
        self._size, self._fixed_view = (width, height), _FIXED_VIEWS.get(options.camera)
        self._view = mujoco.MjvCamera()
        self._view.distance = 1.7
        self._tile: Tile | None = None
        self._aims: dict[int, np.ndarray] = {}  # where it last looked, for each robot of a batch
        self._headings: dict[int, float] = {}
        self._window: Window | None = None
        try:
            if window:
                self._window = Window(width * 3 // 2, height * 3 // 2)
            self._gl = self._window or _offscreen_context(width, height)
            self._gl.make_current()
            self._build(Room())
        except Exception as error:  # each OpenGL loader fails in a way of its own
            fix = _WINDOW_FIX if window else _OFFSCREEN_FIX
            raise RenderingUnavailable(
                f"cannot render ({str(error).strip() or type(error).__name__}); {fix}"
            ) from error

    @property
    def closed(self) -> bool:
        return self._window is not None and self._window.closed

    def draw(self, tile: Tile, state: Snapshot, robot_index: int) -> np.ndarray | None:
        """Draw a batch of one into the window, or return it as a (height, width, 3) image."""
        if self.closed:
            return None
        self._gl.make_current()
        if tile is not self._tile:
            self._lay(tile)
        model, data, position = self._model, self._data, state.position[0]
        self._aim(position, state.heading[0], robot_index)
        model.light_pos[0] = self._view.lookat - 4 * _SUN
        data.qpos[:] = np.concatenate([position, state.quaternion[0], state.joint_angles[0]])
        mujoco.mj_kinematics(model, data)
        mujoco.mj_camlight(model, data)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, self._view, everything, self._scene)

        size = self._size if self._window is None else self._window.size()
        viewport = mujoco.MjrRect(0, 0, *size)
        mujoco.mjr_render(viewport, self._scene, self._context)
        if self._window is not None:
            self._window.show()
            return None
        image = np.empty((*size[::-1], 3), dtype=np.uint8)
        mujoco.mjr_readPixels(image, None, viewport, self._context)
        return image[::-1].copy()

    def take_keys(self) -> list[str]:
        return [] if self._window is None else self._window.take_keys()

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()

    def _aim(self, position: np.ndarray, heading: float, robot_index: int) -> None:
        """It trails the robot a little, which hides the bounce and sway of its gait."""
        lag = position - self._aims.get(robot_index, position)
        has_jumped = np.linalg.norm(lag) >= 0.5
        self._view.lookat = self._aims[robot_index] = position - (0 if has_jumped else 0.8 * lag)
        if self._fixed_view is not None:
            turn = math.remainder(heading - self._headings.get(robot_index, heading), math.tau)
            self._headings[robot_index] = heading = heading - (0 if has_jumped else 0.9 * turn)
            offset, self._view.elevation, self._view.distance = self._fixed_view
            self._view.azimuth = math.degrees(heading) + offset

    def _build(self, room: Room) -> None:
        self._room, self._model = room, _dress(build_spec(room), room, self._size).compile()
        self._data = mujoco.MjData(self._model)
        self._scene = mujoco.MjvScene(self._model, maxgeom=room.boxes + 400)
        self._context = mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_100)
        if self._window is None:
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def _lay(self, tile: Tile) -> None:
        if (room := self._room.grown_for([tile])) != self._room:
            self._context.free()
            self._build(room)
        model, self._tile = self._model, tile
        # The camera stands on the downhill side, where it faces the risers and stays above the ground.
        heights = tile.cells if tile.surface is None else tile.surface
        climbs = heights is not None and heights.mean() < tile.rim - 0.1
        self._view.azimuth, self._view.elevation = (60, -14) if climbs else (115, -18)
        set_tile(model, room, tile)
        model.geom_pos[: room.boxes, 2] -= 5e-5 * (np.arange(room.boxes) % 100)  # equal tops would be lit twice
        mujoco.mj_setConst(model, self._data)
        mujoco.mjr_uploadHField(model, self._context, 0)
        model.geom_rgba[0, :3] = looks.rim_colour(tile)
        # Steps and blocks are coloured by height. Wide surfaces get a chequer, which shows slope and motion.
        slots = slice(4, 4 + len(tile.boxes))
        model.geom_rgba[slots, :3] = looks.height_colours(tile.boxes[:, 4], tile.rim)
        model.geom_matid[slots] = model.geom_matid[0] if len(tile.boxes) == 1 else -1


def _dress(spec: mujoco.MjSpec, room: Room, size: tuple[int, int]) -> mujoco.MjSpec:
    """Add light, sky, colours and some bodywork. None of it is simulated."""
    visual = spec.visual
    visual.global_.offwidth, visual.global_.offheight = size
    visual.quality.shadowsize = 2048
    visual.quality.numslices = visual.quality.numstacks = 14
    visual.quality.numquads = 1
    spec.stat.extent, visual.map.shadowclip, visual.map.znear, visual.map.zfar = 2, 1.5, 0.05, 80
    visual.headlight.ambient, visual.headlight.diffuse, visual.headlight.specular = (
        [0.42] * 3,
        [0.1] * 3,
        [0] * 3,
    )
    spec.worldbody.add_light(
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        dir=_SUN,
        diffuse=[0.65] * 3,
        specular=[0] * 3,
        castshadow=True,
    )
    kinds, patterns = mujoco.mjtTexture, mujoco.mjtBuiltin
    sky = {"rgb1": (0.55, 0.72, 0.92), "rgb2": (1, 1, 1), "width": 64, "height": 384}
    spec.add_texture(name="sky", type=kinds.mjTEXTURE_SKYBOX, builtin=patterns.mjBUILTIN_GRADIENT, **sky)
    chequer = {"rgb1": (1, 1, 1), "rgb2": [looks.CHEQUER_SHADE] * 3, "width": 256, "height": 256}
    spec.add_texture(name="chequer", type=kinds.mjTEXTURE_2D, builtin=patterns.mjBUILTIN_CHECKER, **chequer)
    material = spec.add_material(name="ground", texuniform=True, texrepeat=(2, 2))
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "chequer"
    for geom in spec.worldbody.geoms[: room.boxes + 1]:
        geom.material, geom.rgba = "ground", (*looks.LEVEL_GROUND, 1)

    def add_part(link: str, **shape: Any) -> None:
        spec.body(link).add_geom(rgba=(*looks.link_colour(link), 1), contype=0, conaffinity=0, **shape)

    for name in robot.CONTACT_NAMES:
        spec.geom(name).rgba = (*looks.link_colour(name), 1)
    add_part("trunk", type=mujoco.mjtGeom.mjGEOM_BOX, pos=looks.SPINE_CENTRE, size=looks.SPINE_HALF_SIZE)
    for link, start, end, radius in looks.MOTORS:
        add_part(link, type=mujoco.mjtGeom.mjGEOM_CYLINDER, fromto=(0, start, 0, 0, end, 0), size=(radius, 0, 0))
    return spec


def _offscreen_context(width: int, height: int) -> Any:
    has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if sys.platform == "linux" and not has_display and not os.environ.get("MUJOCO_GL"):
        from mujoco.egl import GLContext

        return GLContext(width, height)
    return mujoco.GLContext(width, height)
