"""What one state packet says, in our joint order and units."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from tert_gym import robot
from tert_zoo.deploy import wire


class Reading(NamedTuple):
    """Of an array of states, each field has that array's axis first. The methods are for one state."""

    state: np.ndarray  # the `wire.STATE`
    time: Any  # s on our clock, at its arrival
    quaternion: np.ndarray  # (4,) w, x, y, z, base to world
    angular_velocity_b: np.ndarray  # (3,) rad/s
    acceleration_b: np.ndarray  # (3,) m/s², +9.81 on z at rest
    joint_angles: np.ndarray  # (12,) rad
    joint_velocities: np.ndarray  # (12,) rad/s
    torques: np.ndarray  # (12,) N·m, as the motors estimate them
    temperatures: np.ndarray  # (12,) °C
    overheated: np.ndarray  # (12,) whether a motor says so itself
    sticks: np.ndarray  # (3,) -1 to 1: forward, left, and turning left

    @classmethod
    @np.errstate(invalid="ignore")  # `is_sound` deals with NaN
    def of(cls, state: np.ndarray, time: Any) -> Self:
        motors, remote = state["motors"], state["remote"]
        return cls(
            state,
            time,
            state["quaternion"].astype(float),
            state["gyroscope"].astype(float),
            state["accelerometer"].astype(float),
            motors["q"].take(wire.JOINT_SLOTS, -1).astype(float),
            motors["dq"].take(wire.JOINT_SLOTS, -1).astype(float),
            motors["tau"].take(wire.JOINT_SLOTS, -1) / wire.PER_UNIT["tau"],
            motors["temperature"].take(wire.JOINT_SLOTS, -1),
            motors["mode"].take(wire.JOINT_SLOTS, -1) == wire.OVERHEATED,
            np.array([remote["ly"], -remote["lx"], -remote["rx"]], dtype=float).T,
        )

    @property
    def buttons(self) -> frozenset[str]:
        """Those of `wire.BUTTONS` that are held down."""
        bits = int(self.state["remote"]["buttons"])
        return frozenset(name for bit, name in enumerate(wire.BUTTONS) if bits & (1 << bit))

    def is_sound(self) -> bool:
        """Whether every value is finite, and the quaternion is an orientation."""
        imu = self.quaternion, self.angular_velocity_b, self.acceleration_b
        values = np.concatenate([*imu, self.joint_angles, self.joint_velocities, self.sticks])
        return bool(np.isfinite(values).all()) and abs(math.hypot(*self.quaternion) - 1) < 0.05

    @property
    def tilt(self) -> tuple[float, float]:
        """Roll and pitch in rad."""
        x, y, z = robot.rotation_rows(*self.quaternion.tolist())[2]
        return math.atan2(y, z), math.atan2(-x, math.hypot(y, z))

    @property
    def power(self) -> float:
        """W, Σ|τ·q̇|."""
        return float(np.abs(self.torques) @ np.abs(self.joint_velocities))
