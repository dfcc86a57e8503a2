"""What the engine keeps of each robot, and what it works out within a physics step.

Unless a name ends in `_b`, vectors have the world's axes. Spatial vectors are taken at the base's origin, in the
frame that moves along with it at the start of the step.
"""

from collections.abc import Sequence
from typing import Annotated, Any

from tert_gym.backends.numba.lanes import Matrix, Number, Spatial, Vector
from tert_gym.backends.numba.model import CHAINS, Body

MAX_CONTACTS = 24  # on one chain
DEEPEST_IMPACT = 0.012  # m into the ground, within a step; a faster shape is slowed before it touches
Row = Annotated[Any, (9,)]  # the base's six modes, and a chain's three


class ChainState:
    angles: Vector
    speeds: Vector
    torques: Vector  # the motors' own
    joint_impulses: Vector  # of friction and limits, from which the next solve starts
    forces: Annotated[Any, (4, 3)]  # N on FOOT, THIGH, CALF and TRUNK


class Robot:
    position: Vector
    quaternion: Annotated[Any, (4,)]
    velocity: Vector
    spin_b: Vector
    chains: Annotated[Sequence[ChainState], CHAINS]

    trunk: Body
    motor: Annotated[Any, (4,)]  # `Dynamics.motor`
    friction: Number
    joint_friction: Number
    spring: Annotated[Any, (2,)]  # `Tile.spring`, or zeros on hard ground
    nodes: Number  # along a side of its surface, or 0
    box_count: Number


class Box:
    low: Vector
    high: Vector


class Link:
    rotation: Matrix
    origin: Vector  # from the base's
    motion: Spatial  # at unit speed of its joint
    inertia: Annotated[Any, (6, 6)]
    force: Spatial  # that holds it against gravity, and on its present course


class Contact:
    shape: Number
    body: Number
    point: Vector  # from the base's origin
    normal: Vector
    gap: Number  # m; negative in the ground

    axes: Matrix  # the normal and two tangents, in which the rest are given
    rows: Annotated[Any, (3, 9)]
    excess: Vector  # its velocity before the step, less the one that it seeks
    softness: Vector  # m/s that it yields per N·s
    mobility: Matrix  # m/s per N·s
    inertia: Matrix  # the inverse of that
    impulse: Vector


class JointRow:
    row: Row
    mobility: Number  # 0 where neither friction nor a limit can act
    speed: Number  # before the step
    slowest: Number  # that the limits allow
    fastest: Number
    impulse: Number


class Chain:
    """A mode is a motion of unit inertia that pushes on no other. In modes, the mass matrix is the identity."""

    links: Annotated[Sequence[Link], 3]
    motions: Annotated[Any, (3, 6)]
    modes: Matrix  # rows of joint speeds, with the base held
    coupling: Annotated[Any, (3, 6)]  # each mode's momentum
    change: Vector  # of its modes' speeds, over the step
    reach: Number  # m; how far its speed may carry it within the step
    has_joint_rows: Number
    joint_rows: Annotated[Sequence[JointRow], 3]
    contact_count: Number
    contacts: Annotated[Sequence[Contact], MAX_CONTACTS]


class Work:
    rotation: Matrix
    spin: Vector
    inertia: Annotated[Any, (6, 6)]  # that the base feels, with the joints free
    impulse: Spatial  # on it, without contacts
    modes: Annotated[Any, (6, 6)]
    change: Spatial
    chains: Annotated[Sequence[Chain], CHAINS]
