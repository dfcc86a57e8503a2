"""Table 1 of the Roll-Drop paper. docs/decisions.md lists where it cannot be used as printed."""

import numpy as np

from tert_gym import robot
from tert_gym.rewards.legged_gym import swing_pay
from tert_gym.rewards.term import Term, Transition
from tert_gym.state import squared_norm

_KERNEL_SHARPNESS = 5.0
_SWING_HEIGHT = 0.1  # m


def k_c(step: Transition) -> np.ndarray:
    return step.penalty_factor


def _planted(step: Transition) -> np.ndarray:
    return step.before.foot_contacts & step.after.foot_contacts


def _clearance(step: Transition) -> np.ndarray:
    errors = (_SWING_HEIGHT - step.view.foot_heights) ** 2
    return (~_planted(step) * errors * step.squared_foot_speed**0.25).sum(axis=1)


def _pronking(step: Transition) -> np.ndarray:
    lifted = 4 - step.after.foot_contacts.sum(axis=1)
    return lifted > np.where(step.is_moving, 2, 0)


TERMS = {
    "linear_tracking": Term(15.0, lambda step: np.exp(-_KERNEL_SHARPNESS * step.linear_error)),
    "yaw_tracking": Term(15.0, lambda step: np.exp(-_KERNEL_SHARPNESS * step.yaw_error)),
    "air_time": Term(8.0, lambda step: swing_pay(step) * step.is_moving),
    "orientation": Term(-30.0, lambda step: squared_norm(step.after.gravity_b - (0, 0, -1)), k_c),
    "smoothness": Term(
        -7.0, lambda step: robot.ACTION_SCALE**2 * squared_norm(step.action - step.previous_action), k_c
    ),
    "clearance": Term(-400.0, _clearance, k_c),
    "slip": Term(-8.0, lambda step: (_planted(step) * step.squared_foot_speed).sum(axis=1), k_c),
    "joint_position": Term(-4.0, lambda step: squared_norm(step.after.joint_angles - robot.DEFAULT_POSE), k_c),
    "joint_velocity": Term(-0.01, lambda step: squared_norm(step.after.joint_velocities), k_c),
    "torque": Term(-0.4e-3, lambda step: squared_norm(step.after.torques), k_c),
    "pronking": Term(-35.0, _pronking, k_c),
}
