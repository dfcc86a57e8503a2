"""The fixed yardstick: legged_gym's A1 reward, plus the two terms that Terrain Transformer adds."""

from collections.abc import Callable

import numpy as np

from tert_gym import robot
from tert_gym.state import Transition, squared_norm

_TRACKING_WIDTH = 0.25


def linear_error(step: Transition) -> np.ndarray:
    """(n,) squared error of the forward and sideways velocity."""
    return squared_norm(step.command[:, :2] - step.after.linear_velocity_b[:, :2])


def yaw_error(step: Transition) -> np.ndarray:
    """(n,) squared error of the yaw rate."""
    return (step.command[:, 2] - step.after.angular_velocity_b[:, 2]) ** 2


def _joint_acceleration(step: Transition) -> np.ndarray:
    return squared_norm(step.after.joint_velocities - step.before.joint_velocities) / robot.CONTROL_DT**2


def _beyond_soft_limits(step: Transition) -> np.ndarray:
    angles = step.after.joint_angles
    return np.abs(angles - angles.clip(robot.SOFT_LOW, robot.SOFT_HIGH)).sum(axis=1)


def _air_time(step: Transition) -> np.ndarray:
    pay = np.where(step.landed_after > 0, step.landed_after - 0.5, 0.0).sum(axis=1)
    return pay * (squared_norm(step.command[:, :2]) > 0.1**2)


# Name: weight per second, and the quantity that it multiplies.
TERMS: dict[str, tuple[float, Callable[[Transition], np.ndarray]]] = {
    "linear_tracking": (1.0, lambda step: np.exp(-linear_error(step) / _TRACKING_WIDTH)),
    "yaw_tracking": (0.5, lambda step: np.exp(-yaw_error(step) / _TRACKING_WIDTH)),
    "vertical_speed": (-2.0, lambda step: step.after.linear_velocity_b[:, 2] ** 2),
    "roll_pitch_rate": (-0.05, lambda step: squared_norm(step.after.angular_velocity_b[:, :2])),
    "torque": (-2e-4, lambda step: squared_norm(step.after.torques)),
    "joint_acceleration": (-2.5e-7, _joint_acceleration),
    "action_rate": (-0.01, lambda step: squared_norm(step.action - step.previous_action)),
    "collision": (-1.0, lambda step: step.after.limb_contacts.sum(axis=1)),
    "joint_limits": (-10.0, _beyond_soft_limits),
    "air_time": (1.0, _air_time),
    "action_size": (-0.01, lambda step: squared_norm(step.action)),
    "torque_change": (-3e-4, lambda step: squared_norm(step.after.torques - step.before.torques)),
}


def weighted_terms(step: Transition) -> dict[str, np.ndarray]:
    """Each term's (n,) share of this step's reward. The reward is their sum, raised to zero if negative."""
    return {name: weight * robot.CONTROL_DT * term(step) for name, (weight, term) in TERMS.items()}
