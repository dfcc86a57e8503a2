"""The robot and a tile as a MuJoCo model. One layout holds many tiles, so models are edited, not recompiled."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import mujoco
import numpy as np

from tert_gym import robot
from tert_gym.state import Dynamics, Placement
from tert_gym.terrain.builders import MOST_BOXES
from tert_gym.terrain.tile import DEPTH, HALF_TILE, NODES, Tile

_UNUSED_Z = -50.0
_LEAST_SPAN = 0.001  # m, of a height field
_TRUNK_MOMENTS = robot.TRUNK.principal_inertia()[0]
_SOFT_GRIP = 100.0  # MuJoCo's impratio, without which a soft contact would also creep sideways


class Room(NamedTuple):
    """How much ground a model holds. The default suffices for our own terrains."""

    boxes: int = MOST_BOXES + 4  # the first geoms; the height field follows
    nodes: int = NODES

    def grown_for(self, tiles: Iterable[Tile]) -> Self:
        boxes, nodes = self
        for tile in tiles:
            boxes = max(boxes, MOST_BOXES * math.ceil(len(tile.boxes) / MOST_BOXES) + 4)
            nodes = max(nodes, 0 if tile.surface is None else len(tile.surface))
        return type(self)(boxes, nodes)


class Blueprint:
    """A compiled model, and the edits that fit a copy of it to one episode."""

    def __init__(self, room: Room, substeps: int) -> None:
        self.room, self.model = room, build_spec(room).compile()
        self.model.opt.timestep = robot.CONTROL_DT / substeps
        self._scratch = mujoco.MjData(self.model)
        self._feet = [self.model.geom(name).id for name in robot.FOOT_NAMES]
        self._calves = [self.model.geom(f"{leg}_calf").id for leg in robot.LEGS]

    def fit(self, model: mujoco.MjModel, placement: Placement) -> None:
        if model.opt.impratio != self.model.opt.impratio:
            self._harden(model)
        set_tile(model, self.room, tile := placement.tile)
        _set_dynamics(model, placement.dynamics)
        if tile.sinkage:  # a calf sinks with its foot, so only its top can touch
            model.geom_pos[self._calves, 2], model.geom_size[self._calves, 1] = -0.01, 0.002
        mujoco.mj_setConst(model, self._scratch)
        if tile.sinkage:
            self._soften(model, tile)

    def _soften(self, model: mujoco.MjModel, tile: Tile) -> None:
        """A contact's force is -solref × (depth, speed) / ((1 - impedance) × the body's inverse weight).

        This impedance makes the damping implicit, and so stable.
        """
        stiffness, damping = tile.spring
        inverse_weight = model.body_invweight0[model.geom_bodyid[self._feet], 0].mean()
        impedance = 1 - 1 / (1 + inverse_weight * damping * model.opt.timestep)
        model.geom_solref[self._feet] = -np.array([stiffness, damping]) * (1 - impedance) * inverse_weight
        model.geom_solimp[self._feet, :2] = impedance
        model.opt.impratio = _SOFT_GRIP

    def _harden(self, model: mujoco.MjModel) -> None:
        for name in ("geom_pos", "geom_size", "geom_solref", "geom_solimp"):
            getattr(model, name)[:] = getattr(self.model, name)
        model.opt.impratio = self.model.opt.impratio


def build_spec(room: Room) -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.compiler.fusestatic = True
    spec.option.gravity = (0, 0, -robot.GRAVITY)
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.iterations = 6
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND
    _add_ground(spec, room)
    bodies: dict[str | None, mujoco.MjsBody] = {None: spec.worldbody}
    for link in robot.LINKS:
        bodies[link.name] = _add_link(spec, bodies[link.parent], link)
    for name in robot.CONTACT_NAMES:
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            reftype=mujoco.mjtObj.mjOBJ_GEOM,
            refname=name,
            intprm=(1 << mujoco.mjtConDataField.mjCONDATA_FORCE.value, 3, 1),  # the net force, in one slot
        )
    return spec


def _add_ground(spec: mujoco.MjSpec, room: Room) -> None:
    # The collision tree keeps the shape that it is compiled with. A row of boxes makes neighbouring slots siblings.
    for slot in range(room.boxes):
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=(slot + 1, 0, 0), size=(0.1, 0.1, 0.1), contype=0)
    add_height_field(spec, "surface", room.nodes)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname="surface", contype=0)


def add_height_field(spec: mujoco.MjSpec, name: str, nodes: int) -> None:
    spec.add_hfield(name=name, nrow=nodes, ncol=nodes, size=(HALF_TILE, HALF_TILE, 1, 1), userdata=np.zeros(nodes**2))


def _add_link(spec: mujoco.MjSpec, parent: mujoco.MjsBody, link: robot.Link) -> mujoco.MjsBody:
    moments, axes = link.principal_inertia()
    orientation = np.empty(4)
    mujoco.mju_mat2Quat(orientation, axes.ravel())
    body = parent.add_body(
        name=link.name,
        pos=link.offset,
        mass=link.mass,
        ipos=link.centre_of_mass,
        iquat=orientation,
        inertia=moments,
        explicitinertial=True,
    )
    if link.parent is None:
        body.add_freejoint()
    if link.axis is not None:
        index = robot.JOINT_NAMES.index(link.name)
        limits = robot.JOINT_LOW[index], robot.JOINT_HIGH[index]
        body.add_joint(name=link.name, axis=link.axis, range=limits, armature=robot.ARMATURE, solref_limit=(0.01, 1))
        spec.add_actuator(
            trntype=mujoco.mjtTrn.mjTRN_JOINT,
            target=link.name,
            biastype=mujoco.mjtBias.mjBIAS_AFFINE,
            forcerange=(-robot.TORQUE_LIMIT, robot.TORQUE_LIMIT),
        )
    # Robot geoms meet only the ground, and their priority makes their friction the contact's.
    contact = {"name": link.name, "conaffinity": 0, "priority": 1, "solref": (0.01, 1)}
    match link.shape:
        case robot.Box(half_size):
            body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=half_size, **contact)
        case robot.Capsule(radius):
            ends = (0, 0, -radius, 0, 0, radius - robot.SEGMENT_LENGTH)
            body.add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, size=(radius, 0, 0), fromto=ends, **contact)
        case robot.Sphere(radius):
            body.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=(radius, 0, 0), **contact)
    return body


def set_tile(model: mujoco.MjModel, room: Room, tile: Tile) -> None:
    """Call `mj_setConst` afterwards: it refreshes the bounding volumes."""
    used = len(tile.solids)
    model.geom_pos[: room.boxes + 1] = (0, 0, tile.rim + _UNUSED_Z)
    model.geom_size[: room.boxes] = 0.01
    model.geom_pos[:used], model.geom_size[:used] = tile.solids[:, 0], tile.solids[:, 1]
    if (surface := tile.surface) is None:
        model.hfield_nrow[0] = model.hfield_ncol[0] = NODES
        model.hfield_data[: NODES**2], model.hfield_size[0, 2:] = 0, (_LEAST_SPAN, DEPTH)
        return
    model.geom_pos[room.boxes, 2] = lowest = surface.min()
    span = max(surface.max() - lowest, _LEAST_SPAN)
    model.hfield_nrow[0] = model.hfield_ncol[0] = len(surface)
    model.hfield_data[: surface.size], model.hfield_size[0, 2:] = ((surface.T - lowest) / span).ravel(), (span, DEPTH)


def _set_dynamics(model: mujoco.MjModel, dynamics: Dynamics) -> None:
    mass = robot.TRUNK.mass + dynamics.added_mass
    model.body_mass[1] = mass
    model.body_inertia[1] = _TRUNK_MOMENTS * (mass / robot.TRUNK.mass)
    model.geom_friction[:, 0] = dynamics.friction
    model.body_ipos[1] = dynamics.centre_of_mass
    model.dof_frictionloss[6:] = dynamics.joint_friction
    kp, kd, limit, _ = dynamics.motor
    model.actuator_gainprm[:, 0] = kp
    model.actuator_biasprm[:, 1:3] = -kp, -kd
    model.actuator_forcerange[:] = -limit, limit
