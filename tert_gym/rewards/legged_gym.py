"""The fixed yardstick: legged_gym's A1 reward, plus the two terms that Terrain Transformer adds."""

import numpy as np

from tert_gym import robot
from tert_gym.rewards.term import Term, Transition
from tert_gym.state import squared_norm

_TRACKING_WIDTH = 0.25


def swing_pay(step: Transition) -> np.ndarray:
    """(n,) seconds in the air less 0.5, summed over the feet that land."""
    return np.where(step.landed_after > 0, step.landed_after - 0.5, 0.0).sum(axis=1)


def _joint_acceleration(step: Transition) -> np.ndarray:
    return squared_norm(step.after.joint_velocities - step.before.joint_velocities) / robot.CONTROL_DT**2


def _beyond_soft_limits(step: Transition) -> np.ndarray:
    angles = step.after.joint_angles
    return np.abs(angles - np.minimum(np.maximum(angles, robot.SOFT_LOW), robot.SOFT_HIGH)).sum(axis=1)


TERMS = {
    "linear_tracking": Term(1.0, lambda step: np.exp(-step.linear_error / _TRACKING_WIDTH)),
    "yaw_tracking": Term(0.5, lambda step: np.exp(-step.yaw_error / _TRACKING_WIDTH)),
    "vertical_speed": Term(-2.0, lambda step: step.after.linear_velocity_b[:, 2] ** 2),
    "roll_pitch_rate": Term(-0.05, lambda step: squared_norm(step.after.angular_velocity_b[:, :2])),
    "torque": Term(-2e-4, lambda step: squared_norm(step.after.torques)),
    "joint_acceleration": Term(-2.5e-7, _joint_acceleration),
    "action_rate": Term(-0.01, lambda step: squared_norm(step.action - step.previous_action)),
    "collision": Term(-1.0, lambda step: step.after.limb_contacts.sum(axis=1)),
    "joint_limits": Term(-10.0, _beyond_soft_limits),
    "air_time": Term(1.0, lambda step: swing_pay(step) * (squared_norm(step.command[:, :2]) > 0.1**2)),
    "action_size": Term(-0.01, lambda step: squared_norm(step.action)),
    "torque_change": Term(-3e-4, lambda step: squared_norm(step.after.torques - step.before.torques)),
}
