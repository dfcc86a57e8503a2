"""The robot and a tile as a MuJoCo model. One layout holds any tile, so models are edited, not recompiled."""

import mujoco
import numpy as np

from tert_gym import robot
from tert_gym.state import Dynamics
from tert_gym.terrain import DEPTH, HALF_TILE, MAX_BOXES, NODES, Tile

BOX_SLOTS = MAX_BOXES + 4  # world geoms 0 to BOX_SLOTS - 1; the height field follows
_UNUSED_Z = -50.0
_TRUNK_MOMENTS = robot.TRUNK.principal_inertia()[0]


def build_spec() -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.compiler.fusestatic = True
    spec.option.gravity = (0, 0, -robot.GRAVITY)
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.iterations = 6
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND
    _add_ground(spec)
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


def _add_ground(spec: mujoco.MjSpec) -> None:
    # The collision tree keeps the shape that it is compiled with. A row of boxes makes neighbouring slots siblings.
    for slot in range(BOX_SLOTS):
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=(slot + 1, 0, 0), size=(0.1, 0.1, 0.1), contype=0)
    add_height_field(spec, "surface")
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname="surface", contype=0)


def add_height_field(spec: mujoco.MjSpec, name: str) -> None:
    spec.add_hfield(name=name, nrow=NODES, ncol=NODES, size=(HALF_TILE, HALF_TILE, 1, 1), userdata=np.zeros(NODES**2))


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


def set_tile(model: mujoco.MjModel, tile: Tile) -> None:
    """Call `mj_setConst` afterwards: it refreshes the bounding volumes."""
    used = len(tile.solids)
    model.geom_pos[: BOX_SLOTS + 1] = (0, 0, tile.rim + _UNUSED_Z)
    model.geom_size[:BOX_SLOTS] = 0.01
    model.geom_pos[:used], model.geom_size[:used] = tile.solids[:, 0], tile.solids[:, 1]
    surface = np.zeros((NODES, NODES)) if tile.surface is None else tile.surface
    lowest, span = surface.min(), max(np.ptp(surface), 0.001)
    model.hfield_data[:] = ((surface.T - lowest) / span).ravel()
    model.hfield_size[0, 2:] = span, DEPTH
    if tile.surface is not None:
        model.geom_pos[BOX_SLOTS, 2] = lowest


def set_dynamics(model: mujoco.MjModel, dynamics: Dynamics) -> None:
    """Call `mj_setConst` afterwards: it refreshes what depends on the mass."""
    mass = robot.TRUNK.mass + dynamics.added_mass
    model.body_mass[1] = mass
    model.body_inertia[1] = _TRUNK_MOMENTS * (mass / robot.TRUNK.mass)
    model.geom_friction[:, 0] = dynamics.friction
    model.actuator_gainprm[:, 0] = dynamics.kp
    model.actuator_biasprm[:, 1:3] = -dynamics.kp, -dynamics.kd
