"""What passes between the backends and the task. Arrays are batch-first and in SI units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from tert_gym import robot
from tert_gym.compiling import Kernel, inlined
from tert_gym.records import Column, Records
from tert_gym.terrain import Tile

DYNAMICS_LIMITS: dict[str, tuple[float, float]] = {
    "friction": (0.01, 5),
    "added_mass": (-2, 50),
    "kp": (0, 500),
    "kd": (0, 5),
}
_PLACED = ("position", "quaternion", "linear_velocity_w", "angular_velocity_b", "joint_angles")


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


class Snapshot(Records):
    """The robots at one instant; never modified once made. `_w` is the world frame, `_b` the base frame."""

    position = Column(3)  # m, base origin, world
    quaternion = Column(4)  # w, x, y, z, base to world
    linear_velocity_w = Column(3)  # m/s, base origin
    angular_velocity_b = Column(3)  # rad/s
    joint_angles = Column(12)  # rad, robot.JOINT_NAMES
    joint_velocities = Column(12)  # rad/s
    torques = Column(12)  # N·m, in the last physics step
    contact_forces_w = Column(13, 3)  # N on each of robot.CONTACT_NAMES, in the last physics step
    diverged = Column(dtype=bool)  # the engine lost this robot, and its other values mean nothing

    # `derive` works out the rest.
    trunk_contact = Column(dtype=bool)  # it bears more than 1 N
    foot_contacts = Column(4, dtype=bool)  # each bears more than 1 N
    limb_contacts = Column(8, dtype=bool)  # each of robot.LIMB_NAMES bears more than 0.1 N
    rotation = Column(3, 3)  # base to world
    heading = Column()  # rad, the direction of the base's x axis about the vertical
    linear_velocity_b = Column(3)  # m/s
    gravity_b = Column(3)  # the unit vector that points down
    foot_positions_w = Column(4, 3)  # m, foot centres
    power = Column()  # W, Σ|τ·q̇|

    @classmethod
    def of(cls, **measured: Any) -> Self:
        """From any of the columns up to `diverged`. Those left out are zero."""
        records = np.zeros(len(measured["position"]), cls.dtype)
        for name, values in measured.items():
            records[name] = values
        derive(records)
        return cls(records)

    @classmethod
    def of_parts(cls, parts: Sequence[np.ndarray], diverged: Any) -> Self:
        """From (n, k) arrays that hold the columns before `diverged`, in their order."""
        state = cls.zeros(len(parts[0]))
        np.concatenate(parts, axis=1, out=state.numbers()[:, :_MEASURED])
        state.diverged[:] = diverged
        derive(state.records)
        return state

    @classmethod
    def of_placements(cls, placements: Sequence[Placement]) -> Self:
        return cls.of(**{name: [getattr(each, name) for each in placements] for name in _PLACED})

    def numbers(self) -> np.ndarray:
        """Each record as a row of floats."""
        return self.records.view(float).reshape(len(self.records), -1)

    def rows(self, robots: np.ndarray) -> Self:
        return type(self)(self._raw()[robots].view(self.dtype))

    @property
    def foot_forces_w(self) -> np.ndarray:
        """(n, 4, 3) N."""
        return self.contact_forces_w[:, :4]


_MEASURED = Snapshot.dtype.fields["diverged"][1] // 8  # type: ignore[index]


@Kernel
def derive(states: np.ndarray) -> None:
    for state in states:
        q, velocity, forces = state.quaternion, state.linear_velocity_w, state.contact_forces_w
        rows = robot.rotation_rows(q[0], q[1], q[2], q[3])
        state.heading = math.atan2(rows[1][0], rows[0][0])
        for axis in range(3):
            for column in range(3):
                state.rotation[axis, column] = rows[axis][column]
            state.linear_velocity_b[axis] = dot((rows[0][axis], rows[1][axis], rows[2][axis]), velocity, 3)
            state.gravity_b[axis] = -rows[2][axis]
        for leg in range(4):
            start, thigh, calf = robot.leg_lines(leg, state.joint_angles)
            foot = start[0] + thigh[0] + calf[0], start[1] + thigh[1] + calf[1], start[2] + thigh[2] + calf[2]
            for axis in range(3):
                state.foot_positions_w[leg, axis] = state.position[axis] + dot(rows[axis], foot, 3)
            state.foot_contacts[leg] = forces[leg, 2] > 1.0
        for limb in range(8):
            state.limb_contacts[limb] = squares(forces[4 + limb], 3) > 0.1**2
        state.trunk_contact, state.power = squares(forces[12], 3) > 1.0, 0.0
        for joint in range(12):
            state.power += abs(state.torques[joint] * state.joint_velocities[joint])


@inlined
def dot(first: Any, second: Any, count: int) -> float:
    """Of the first `count` values of one robot's vectors, like the two that follow."""
    total = 0.0
    for index in range(count):
        total += first[index] * second[index]
    return total


@inlined
def squares(values: Any, count: int) -> float:
    return dot(values, values, count)


@inlined
def squared_distance(first: Any, second: Any, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += (first[index] - second[index]) ** 2
    return total


@inlined
def count_true(flags: np.ndarray) -> int:
    total = 0
    for index in range(len(flags)):
        total += flags[index] != 0
    return total


def rotation_matrices(quaternions: np.ndarray) -> np.ndarray:
    """(n, 4) unit quaternions in w, x, y, z order to (n, 3, 3)."""
    matrices = np.array(robot.rotation_rows(*quaternions.T)).transpose(2, 0, 1)
    return np.ascontiguousarray(matrices)  # or `@` would round a batch and one robot differently
