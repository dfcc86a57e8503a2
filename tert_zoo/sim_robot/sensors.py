"""What a real A1 would report of a simulated state: no velocity, no position, and nothing exact."""

import math

import numpy as np

from tert_gym import robot
from tert_gym.state import Snapshot
from tert_zoo.deploy import wire

# Standard deviations of the noise in each packet, and half widths of the biases that are drawn once.
_NOISE = {"turn": [0.003] * 3, "gyro": [0.05] * 3, "acceleration": [0.9, 0.9, 2.5]}
_NOISE |= {"q": [0.001] * 12, "dq": [0.3] * 12, "tau": [0.3] * 12, "foot": [3] * 4}
_BIAS = {"turn": 0.02, "gyro": 0.02, "acceleration": 0.2, "q": 0, "dq": 0, "tau": 0.3, "foot": 30}
_YAW_DRIFT = 0.002  # rad/s at most


class Sensors:
    def __init__(self, rng: np.random.Generator, flawed: bool) -> None:
        self._rng = rng
        self._spread = flawed * np.concatenate(list(_NOISE.values()))
        sizes = [len(values) for values in _NOISE.values()]
        self._bias = flawed * np.repeat(list(_BIAS.values()), sizes) * rng.uniform(-1, 1, sum(sizes))
        ends = np.cumsum(sizes).tolist()
        self._parts = [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]
        self._first_yaw, self._yaw_drift = flawed * rng.uniform(-1, 1, 2) * (math.pi, _YAW_DRIFT)
        self.temperatures = np.full(12, 35)  # °C; heating is not simulated
        self.buttons: set[str] = set()  # held on the remote
        self.sticks = np.zeros(3)  # forward, left, and turning left

    def packet(
        self, time: float, state: Snapshot, encoders: np.ndarray, torques: np.ndarray, acceleration_w: np.ndarray
    ) -> np.ndarray:
        """A `wire.STATE` of the batch's first robot."""
        errors = self._bias + self._spread * self._rng.standard_normal(len(self._bias))
        turn, gyro, acceleration, q, dq, tau, foot = (errors[part] for part in self._parts)
        packet, half_yaw = wire.blank(wire.STATE), (self._first_yaw + self._yaw_drift * time) / 2
        tilted = _product(state.quaternion[0].tolist(), [1, *(turn / 2).tolist()])
        quaternion = np.array(_product([math.cos(half_yaw), 0, 0, math.sin(half_yaw)], tilted))
        packet["quaternion"] = quaternion = quaternion / math.hypot(*quaternion)
        first, second, (x, y, z) = robot.rotation_rows(*quaternion.tolist())
        packet["rpy"] = math.atan2(y, z), math.atan2(-x, math.hypot(y, z)), math.atan2(second[0], first[0])
        packet["gyroscope"] = state.angular_velocity_b[0] + gyro
        packet["accelerometer"] = np.add(acceleration_w, (0, 0, robot.GRAVITY)) @ state.rotation[0] + acceleration
        packet["foot_force"][wire.FOOT_SLOTS] = (state.foot_forces_w[0, :, 2] + foot).clip(-1000, 1000)
        packet["tick"] = round(1000 * time) % 2**32

        motors, remote = packet["motors"], packet["remote"]
        motors["mode"][:12] = wire.SERVO
        motors["q"][wire.JOINT_SLOTS] = encoders + q
        motors["dq"][wire.JOINT_SLOTS] = state.joint_velocities[0] + dq
        motors["tau"][wire.JOINT_SLOTS] = wire.to_fixed("tau", torques + tau)
        motors["temperature"][wire.JOINT_SLOTS] = self.temperatures
        remote["buttons"] = sum(1 << wire.BUTTONS.index(name) for name in self.buttons)
        remote["ly"], remote["lx"], remote["rx"] = self.sticks * (1, -1, -1)
        return packet


def _product(first: list[float], second: list[float]) -> list[float]:
    """Of two quaternions."""
    (a, b, c, d), (w, x, y, z) = first, second
    return [
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    ]
