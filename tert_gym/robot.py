"""The Unitree A1, stated once: every engine's model is generated from this file.

Masses and geometry are those of legged_gym's A1; the torque limit is Unitree's. SI units. The base frame
has x forward, y left and z up, and link frames are parallel to it at zero joint angles.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tert_gym.compiling import inlined

Vector = tuple[float, float, float]

LEGS = ("FL", "FR", "RL", "RR")
JOINT_NAMES = tuple(f"{leg}_{part}" for leg in LEGS for part in ("hip", "thigh", "calf"))
FOOT_NAMES = tuple(f"{leg}_foot" for leg in LEGS)
LIMB_NAMES = tuple(f"{leg}_{part}" for leg in LEGS for part in ("thigh", "calf"))
CONTACT_NAMES = (*FOOT_NAMES, *LIMB_NAMES, "trunk")

DEFAULT_POSE = np.array([0.1, 0.8, -1.5, -0.1, 0.8, -1.5, 0.1, 1.0, -1.5, -0.1, 1.0, -1.5])
JOINT_LOW = np.tile([-0.802851, -1.047198, -2.696534], 4)
JOINT_HIGH = np.tile([0.802851, 4.188790, -0.916298], 4)
SOFT_LOW = JOINT_LOW + 0.05 * (JOINT_HIGH - JOINT_LOW)
SOFT_HIGH = JOINT_HIGH - 0.05 * (JOINT_HIGH - JOINT_LOW)
TORQUE_LIMIT = 33.5
ARMATURE = 0.01  # kg·m², the rotor seen through its gears
ACTION_SCALE = 0.25  # radians of joint target per unit of action
# (2, 12) the lowest and the highest action whose targets lie within the joints' limits, and within the soft ones.
ACTION_RANGE = (np.array([JOINT_LOW, JOINT_HIGH]) - DEFAULT_POSE) / ACTION_SCALE
SOFT_ACTION_RANGE = (np.array([SOFT_LOW, SOFT_HIGH]) - DEFAULT_POSE) / ACTION_SCALE

GRAVITY = 9.81
CONTROL_DT = 0.02
SUBSTEPS = 4  # physics steps per control step, unless `physics_dt` says otherwise
PHYSICS_DT = CONTROL_DT / SUBSTEPS

FRONT = np.array([1.0, 1.0, -1.0, -1.0])
LEFT = np.array([1.0, -1.0, 1.0, -1.0])
HIP_X, HIP_Y = 0.183, 0.047
THIGH_OFFSET = 0.08505
SEGMENT_LENGTH = 0.2
FOOT_RADIUS = 0.02


@dataclass(frozen=True)
class Box:
    half_size: Vector


@dataclass(frozen=True)
class Capsule:
    """Runs down the link's z axis and spans SEGMENT_LENGTH, caps included."""

    radius: float


@dataclass(frozen=True)
class Sphere:
    radius: float


@dataclass(frozen=True)
class Link:
    """A rigid body, and the joint of the same name that carries it. Without an axis the joint is fixed."""

    name: str
    parent: str | None
    offset: Vector  # in the parent's frame
    axis: Vector | None
    mass: float
    centre_of_mass: Vector
    inertia: tuple[float, float, float, float, float, float]  # xx, yy, zz, xy, xz, yz about the centre of mass
    shape: Box | Capsule | Sphere | None

    def inertia_matrix(self) -> np.ndarray:
        xx, yy, zz, xy, xz, yz = self.inertia
        return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])

    def principal_inertia(self) -> tuple[np.ndarray, np.ndarray]:
        """The principal moments (3,), and the rotation (3, 3) from their axes to the link frame."""
        moments, axes = np.linalg.eigh(self.inertia_matrix())
        return moments, axes * np.linalg.det(axes)


# The IMU (1 g, 1e-4 kg·m² per axis) is merged into the trunk.
TRUNK = Link(
    "trunk",
    parent=None,
    offset=(0, 0, 0),
    axis=None,
    mass=4.714,
    centre_of_mass=(0.012731, 0.002186, 0.000515),
    inertia=(0.01693993, 0.056679028, 0.064813601, 8.3902e-5, 5.97679e-4, 2.5134e-5),
    shape=Box((0.1335, 0.097, 0.057)),
)


def _leg_links(leg: str, front: float, left: float) -> tuple[Link, ...]:
    hip = Link(
        f"{leg}_hip",
        parent="trunk",
        offset=(front * HIP_X, left * HIP_Y, 0),
        axis=(1, 0, 0),
        mass=0.696,
        centre_of_mass=(front * -0.003311, left * 0.000635, 0.000031),
        inertia=(
            4.69246e-4,
            8.0749e-4,
            5.52929e-4,
            front * left * -9.409e-6,
            front * -3.42e-7,
            left * -4.66e-7,
        ),
        shape=None,
    )
    thigh = Link(
        f"{leg}_thigh",
        parent=hip.name,
        offset=(0, left * THIGH_OFFSET, 0),
        axis=(0, 1, 0),
        mass=1.013,
        centre_of_mass=(-0.003237, left * -0.022327, -0.027326),
        inertia=(5.529065e-3, 5.139339e-3, 1.367788e-3, left * 4.825e-6, 3.43869e-4, left * 2.2448e-5),
        shape=Capsule(0.015),
    )
    calf = Link(
        f"{leg}_calf",
        parent=thigh.name,
        offset=(0, 0, -SEGMENT_LENGTH),
        axis=(0, 1, 0),
        mass=0.166,
        centre_of_mass=(0.006435, 0, -0.107388),
        inertia=(2.997972e-3, 3.014022e-3, 3.2426e-5, 0, -1.41163e-4, 0),
        shape=Capsule(0.008),
    )
    foot = Link(
        f"{leg}_foot",
        parent=calf.name,
        offset=(0, 0, -SEGMENT_LENGTH),
        axis=None,
        mass=0.06,
        centre_of_mass=(0, 0, 0),
        inertia=(9.6e-6, 9.6e-6, 9.6e-6, 0, 0, 0),
        shape=Sphere(FOOT_RADIUS),
    )
    return hip, thigh, calf, foot


LINKS = (TRUNK, *(link for leg in zip(LEGS, FRONT, LEFT, strict=True) for link in _leg_links(*leg)))
TOTAL_MASS = sum(link.mass for link in LINKS)


@inlined
def leg_lines(leg: int, angles: np.ndarray) -> tuple[Vector, Vector, Vector]:
    """Forward kinematics from 12 angles: where a leg's thigh begins, and its two segments. Metres, base frame."""
    roll, pitch, knee = angles[3 * leg], angles[3 * leg + 1], angles[3 * leg + 2]
    outward, cos_roll, sin_roll = LEFT[leg] * THIGH_OFFSET, math.cos(roll), math.sin(roll)
    start = FRONT[leg] * HIP_X, LEFT[leg] * HIP_Y + outward * cos_roll, outward * sin_roll
    return start, _segment(pitch, cos_roll, sin_roll), _segment(pitch + knee, cos_roll, sin_roll)


@inlined
def _segment(pitch: float, cos_roll: float, sin_roll: float) -> Vector:
    down = SEGMENT_LENGTH * math.cos(pitch)
    return -SEGMENT_LENGTH * math.sin(pitch), down * sin_roll, -down * cos_roll


@inlined
def rotation_rows(w: Any, x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
    """The matrix of a unit quaternion."""
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        (2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        (2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    )


@inlined
def torque_range(speeds: np.ndarray, limit: Any, motor_speed: Any) -> tuple[np.ndarray, np.ndarray]:
    """A DC motor's least and most N·m at these rad/s. It brakes fully, and drives ever less up to `motor_speed`."""
    share = speeds / motor_speed
    return -limit * np.minimum(np.maximum(1 + share, 0), 1), limit * np.minimum(np.maximum(1 - share, 0), 1)
