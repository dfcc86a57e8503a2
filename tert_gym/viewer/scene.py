"""Robots and their ground in the browser's 3D view. The browser draws them, so the server needs no OpenGL."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import trimesh
import viser
from trimesh import creation
from trimesh.transformations import translation_matrix

from tert_gym import robot
from tert_gym.observations import View
from tert_gym.observations.scans import SCAN_POINTS
from tert_gym.terrain import HALF_TILE, Tile
from tert_gym.viewer import looks

FIELD = 20  # m from the centre to which the ground is drawn
_CUBE = creation.box()
_UNTURNED = np.array([1.0, 0, 0, 0])
_LIMB_MIDDLES = np.array([(1, 0.5, 0), (1, 1, 0.5)])  # of a thigh and a calf, from `leg_lines`
_NEWTONS_PER_METRE = 400  # of a contact's line


class World:
    """The world moves past a still camera, so each tab keeps its own view as it follows the robots."""

    def __init__(self, server: viser.ViserServer) -> None:
        self._scene = scene = server.scene
        server.initial_camera.position, server.initial_camera.look_at = (1.3, -2.0, 0.8), (0.0, 0.0, 0.0)
        server.initial_camera.fov = 0.85
        server.on_client_connect(_fit_a_phone)
        scene.configure_environment_map(None)
        scene.configure_default_lights(False)
        scene.configure_fog(7, FIELD)
        scene.add_light_ambient("/sky", intensity=1.7)
        scene.add_light_directional("/sun", intensity=1.9, cast_shadow=True, position=(1.5, -2.5, 4.5))
        self._frame = scene.add_frame("/world", show_axes=False)
        self._focus: np.ndarray | None = None
        self._ground: list[Any] = []

    def lay(self, tile: Tile) -> None:
        for part in self._ground:
            part.remove()
        is_level = tile.surface is None and (tile.boxes[:, 4] == tile.rim).all()
        x, y = np.mgrid[-FIELD:FIELD, -FIELD:FIELD].reshape(2, -1) + 0.5
        drawn = is_level | (np.maximum(np.abs(x), np.abs(y)) > HALF_TILE)
        depth = tile.rim - tile.bounds[0, 0, 2]
        centres = np.column_stack([x, y, np.full(len(x), tile.rim - depth / 2)])[drawn]
        colours = np.outer(np.where((x + y) % 2, looks.CHEQUER_SHADE, 1), looks.rim_colour(tile))[drawn]
        self._ground = [self._boxes("rim", centres, np.tile([1, 1, depth], (len(centres), 1)), colours, False)]
        if tile.surface is not None:
            self._ground.append(self._surface(tile.surface))
        elif not is_level:
            centres, halves = tile.solids[4:].transpose(1, 0, 2)
            apart = np.outer(np.arange(len(centres)) % 100, (0, 0, 5e-5))  # equal tops would flicker
            colours = looks.height_colours(tile.boxes[:, 4], tile.rim)
            self._ground.append(self._boxes("boxes", centres - apart, 2 * halves, colours, True))

    def follow(self, point: np.ndarray) -> None:
        lag = np.zeros(3) if self._focus is None else point - self._focus
        self._focus = point - (0.85 * lag if np.linalg.norm(lag) < 1 else 0)
        self._frame.position = -self._focus

    def _boxes(self, name: str, centres: np.ndarray, sizes: np.ndarray, colours: np.ndarray, shadows: bool) -> Any:
        return self._scene.add_batched_meshes_simple(
            f"/world/{name}",
            _CUBE.vertices,
            _CUBE.faces,
            np.tile(_UNTURNED, (len(centres), 1)),
            centres,
            batched_scales=sizes,
            batched_colors=_as_bytes(colours),
            flat_shading=True,
            cast_shadow=shadows,
            lod="off",
        )

    def _surface(self, heights: np.ndarray) -> Any:
        nodes = len(heights)
        x, y = np.meshgrid(*[np.linspace(-HALF_TILE, HALF_TILE, nodes)] * 2, indexing="ij")
        first = np.arange(nodes**2).reshape(nodes, nodes)[:-1, :-1].reshape(-1, 1)
        faces = np.vstack([np.add(first, (0, nodes, nodes + 1)), np.add(first, (0, nodes + 1, 1))])
        vertices, colour = np.stack([x, y, heights], axis=-1).reshape(-1, 3), _as_bytes(looks.LEVEL_GROUND)
        return self._scene.add_mesh_simple("/world/surface", vertices, faces, color=colour, flat_shading=True)


class Figure:
    """One robot, and its markers."""

    def __init__(self, server: viser.ViserServer, name: str, accent: tuple[int, int, int]) -> None:
        scene, frames = server.scene, {}
        paths: dict[str | None, str] = {None: f"/world/{name}"}
        self._whole = scene.add_frame(paths[None], show_axes=False)
        for link in robot.LINKS:
            path = paths[link.name] = f"{paths[link.parent]}/{link.name}"
            frames[link.name] = scene.add_frame(path, show_axes=False, position=link.offset)
            for index, mesh in enumerate(_meshes(link)):
                is_trunk = link.parent is None
                colour: Any = accent if is_trunk and not index else _as_bytes(looks.link_colour(link.name))
                scene.add_mesh_simple(f"{path}/{index}", mesh.vertices, mesh.faces, color=colour, flat_shading=is_trunk)
        self._trunk, self._joints = frames["trunk"], [frames[joint] for joint in robot.JOINT_NAMES]
        self._axes = np.array([link.axis for link in robot.LINKS if link.axis])
        lines, points = np.zeros((len(robot.CONTACT_NAMES), 2, 3)), np.zeros((len(SCAN_POINTS), 3))
        self._contacts = scene.add_line_segments(f"{paths[None]}/contacts", lines, (220, 40, 40), thickness=0.012)
        self._scan = scene.add_point_cloud(
            f"{paths[None]}/scan", points, accent, point_size=0.016, point_shape="circle", precision="float32"
        )

    def hide(self) -> None:
        self._whole.visible = False

    def show(self, view: View, contacts: bool, scan: bool) -> None:
        """The view's first robot."""
        state = view.state
        self._whole.visible, self._contacts.visible, self._scan.visible = True, contacts, scan
        self._trunk.position, self._trunk.wxyz = state.position[0], state.quaternion[0]
        halves = state.joint_angles[0, :, None] / 2
        for joint, turn in zip(self._joints, np.hstack([np.cos(halves), np.sin(halves) * self._axes]), strict=True):
            joint.wxyz = turn
        if contacts:
            legs = np.array([robot.leg_lines(leg, state.joint_angles[0]) for leg in range(4)])
            limbs = (_LIMB_MIDDLES @ legs).reshape(-1, 3)
            others = state.position[0] + np.vstack([limbs, np.zeros(3)]) @ state.rotation[0].T
            starts = np.vstack([state.foot_positions_w[0], others])
            ends = starts + state.contact_forces_w[0] / _NEWTONS_PER_METRE
            self._contacts.points = np.stack([starts, ends], axis=1).astype(np.float32)
        if scan:
            turned = (SCAN_POINTS @ (1, 1j)) * np.exp(1j * state.heading[0]) + state.position[0, :2] @ (1, 1j)
            heights = view.ground_heights(turned.real[None], turned.imag[None])[0]
            self._scan.points = np.column_stack([turned.real, turned.imag, heights + 0.008]).astype(np.float32)


def _fit_a_phone(client: viser.ClientHandle) -> None:
    """There the controls cover the lower half."""
    if client.camera.aspect < 1:
        client.camera.position = (2.3, -3.6, 1.4)
        client.camera.look_at = (0.0, 0.0, -1.3)


def _meshes(link: robot.Link) -> Iterator[trimesh.Trimesh]:
    match link.shape:
        case robot.Box(half_size):
            yield creation.box(np.multiply(2, half_size))
            yield creation.box(np.multiply(2, looks.SPINE_HALF_SIZE), translation_matrix(looks.SPINE_CENTRE))
        case robot.Capsule(radius):
            down = translation_matrix((0, 0, -robot.SEGMENT_LENGTH / 2))
            yield creation.capsule(robot.SEGMENT_LENGTH - 2 * radius, radius, (8, 8), down)
        case robot.Sphere(radius):
            yield creation.icosphere(2, radius)
    for motor in looks.MOTORS:
        if motor.link == link.name:
            yield creation.cylinder(motor.radius, segment=[(0, motor.start, 0), (0, motor.end, 0)], sections=20)


def _as_bytes(colours: Any) -> np.ndarray:
    return np.multiply(colours, 255).astype(np.uint8)
