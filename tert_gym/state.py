"""What passes between the backends and the task. Arrays are batch-first and in SI units."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from tert_gym import robot
from tert_gym.terrain import Tile

DYNAMICS_LIMITS: dict[str, tuple[float, float]] = {
    "friction": (0.01, 5),
    "added_mass": (-2, 50),
    "kp": (0, 500),
    "kd": (0, 5),
}


class Dynamics(NamedTuple):
    friction: float
    added_mass: float  # kg, at the trunk's centre of mass
    kp: float  # N·m/rad
    kd: float  # N·m·s/rad
    motor_strength: float = 1.0  # times the torque
    motor_speed: float = math.inf  # rad/s at which a motor has no torque left to go faster
    joint_friction: float = 0.0  # N·m, dry
    com_offset: robot.Vector = (0.0, 0.0, 0.0)  # m, base frame

    @property
    def motor(self) -> tuple[float, float, float, float]:
        """kp, kd and the torque limit at this strength, and the motor's speed."""
        strength = self.motor_strength
        return strength * self.kp, strength * self.kd, strength * robot.TORQUE_LIMIT, self.motor_speed

    @property
    def centre_of_mass(self) -> np.ndarray:
        """(3,) m, the trunk's, base frame."""
        return np.add(robot.TRUNK.centre_of_mass, self.com_offset)


@dataclass(frozen=True)
class Placement:
    """Everything that a backend needs to start one episode. Shapes are those of one `Snapshot` row."""

    tile: Tile
    dynamics: Dynamics
    position: np.ndarray
    quaternion: np.ndarray
    linear_velocity_w: np.ndarray
    angular_velocity_b: np.ndarray
    joint_angles: np.ndarray


@dataclass(frozen=True)
class Snapshot:
    """The robots at one instant; never modified once made. `_w` is the world frame, `_b` the base frame."""

    position: np.ndarray  # (n, 3) m, base origin, world
    quaternion: np.ndarray  # (n, 4) w, x, y, z, base to world
    linear_velocity_w: np.ndarray  # (n, 3) m/s, base origin
    angular_velocity_b: np.ndarray  # (n, 3) rad/s
    joint_angles: np.ndarray  # (n, 12) rad, robot.JOINT_NAMES
    joint_velocities: np.ndarray  # (n, 12) rad/s
    torques: np.ndarray  # (n, 12) N·m, in the last physics step
    contact_forces_w: np.ndarray  # (n, 13, 3) N on each of robot.CONTACT_NAMES, in the last physics step
    diverged: np.ndarray  # (n,) the engine lost this robot, and its other values mean nothing

    @classmethod
    def of_placements(cls, placements: list[Placement]) -> Self:
        n = len(placements)
        return cls(
            position=np.array([p.position for p in placements]),
            quaternion=np.array([p.quaternion for p in placements]),
            linear_velocity_w=np.array([p.linear_velocity_w for p in placements]),
            angular_velocity_b=np.array([p.angular_velocity_b for p in placements]),
            joint_angles=np.array([p.joint_angles for p in placements]),
            joint_velocities=np.zeros((n, 12)),
            torques=np.zeros((n, 12)),
            contact_forces_w=np.zeros((n, len(robot.CONTACT_NAMES), 3)),
            diverged=np.zeros(n, dtype=bool),
        )

    def rows(self, robots: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[robots] for field in fields(self)))

    def with_rows(self, robots: np.ndarray, rows: "Snapshot") -> Self:
        merged = {field.name: getattr(self, field.name).copy() for field in fields(self)}
        for name, array in merged.items():
            array[robots] = getattr(rows, name)
        return type(self)(**merged)

    @cached_property
    def rotation(self) -> np.ndarray:
        """(n, 3, 3) base to world."""
        return rotation_matrices(self.quaternion)

    @cached_property
    def heading(self) -> np.ndarray:
        """(n,) rad, the direction of the base's x axis about the vertical."""
        return np.arctan2(self.rotation[:, 1, 0], self.rotation[:, 0, 0])

    @cached_property
    def linear_velocity_b(self) -> np.ndarray:
        """(n, 3) m/s."""
        return np.einsum("nij,ni->nj", self.rotation, self.linear_velocity_w)

    @cached_property
    def gravity_b(self) -> np.ndarray:
        """(n, 3) unit vector that points down."""
        return -self.rotation[:, 2]

    @cached_property
    def foot_positions_w(self) -> np.ndarray:
        """(n, 4, 3) m, foot centres."""
        feet_b = robot.point_on_legs(self.joint_angles)
        return self.position[:, None] + feet_b @ self.rotation.transpose(0, 2, 1)

    @cached_property
    def power(self) -> np.ndarray:
        """(n,) W, Σ|τ·q̇|."""
        return np.einsum("nj->n", np.abs(self.torques * self.joint_velocities))

    @property
    def foot_forces_w(self) -> np.ndarray:
        """(n, 4, 3) N."""
        return self.contact_forces_w[:, :4]

    @cached_property
    def foot_contacts(self) -> np.ndarray:
        """(n, 4) whether each foot bears more than 1 N."""
        return self.foot_forces_w[..., 2] > 1.0

    @cached_property
    def limb_contacts(self) -> np.ndarray:
        """(n, 8) whether each of robot.LIMB_NAMES bears more than 0.1 N."""
        return squared_norm(self.contact_forces_w[:, 4:12]) > 0.1**2

    @property
    def trunk_contact(self) -> np.ndarray:
        """(n,) whether the trunk bears more than 1 N."""
        return squared_norm(self.contact_forces_w[:, 12]) > 1.0


def squared_norm(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", vectors, vectors)


def rotation_matrices(quaternions: np.ndarray) -> np.ndarray:
    """(n, 4) unit quaternions in w, x, y, z order to (n, 3, 3)."""
    w, x, y, z = quaternions[0].tolist() if len(quaternions) == 1 else quaternions.T  # plain floats are faster
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return np.ascontiguousarray(np.array(rows).reshape(3, 3, -1).transpose(2, 0, 1))
