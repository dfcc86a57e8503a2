"""Table 1 of the Roll-Drop paper. docs/decisions.md lists where it cannot be used as printed."""

import numpy as np

from tert_gym import robot
from tert_gym.rewards import linear_error, yaw_error
from tert_gym.state import Transition, squared_norm

# Per second. The factor k_c multiplies those of PENALTIES.
GAINS = {"linear_tracking": 15.0, "yaw_tracking": 15.0, "air_time": 8.0}
PENALTIES = {
    "orientation": -30.0,
    "smoothness": -7.0,
    "clearance": -400.0,
    "slip": -8.0,
    "joint_position": -4.0,
    "joint_velocity": -0.01,
    "torque": -0.4e-3,
    "pronking": -35.0,
}
CURRICULUM_STEPS = 200  # the paper raises k_c once per iteration, which is this many steps of each robot
_KERNEL_SHARPNESS = 5.0
_SWING_HEIGHT = 0.1  # m
_STANDING_COMMAND = 0.1  # the norm below which a command counts as zero


def penalty_factor(first: float, decay: float, steps: np.ndarray) -> np.ndarray:
    """k_c after so many steps of a robot: it starts at `first`, and is raised to `decay` each iteration."""
    return first ** (decay ** (steps // CURRICULUM_STEPS))


def is_moving(step: Transition) -> np.ndarray:
    """(n,) whether each robot is asked for more than standing. It cannot escape standing by turning off its heading."""
    return squared_norm(step.drawn_command) > _STANDING_COMMAND**2


def weighted_terms(step: Transition, foot_heights: np.ndarray, factor: np.ndarray) -> dict[str, np.ndarray]:
    """Each term's (n,) share of this step's reward. `foot_heights` (n, 4) are the centres' metres above the ground."""
    before, after = step.before, step.after
    moving = is_moving(step)
    planted = before.foot_contacts & after.foot_contacts
    squared_foot_speed = squared_norm((after.foot_positions_w - before.foot_positions_w)[..., :2]) / robot.CONTROL_DT**2
    lifted = 4 - after.foot_contacts.sum(axis=1)
    values = {
        "linear_tracking": np.exp(-_KERNEL_SHARPNESS * linear_error(step)),
        "yaw_tracking": np.exp(-_KERNEL_SHARPNESS * yaw_error(step)),
        "air_time": moving * np.where(step.landed_after > 0, step.landed_after - 0.5, 0.0).sum(axis=1),
        "orientation": squared_norm(after.gravity_b - (0, 0, -1)),
        "smoothness": robot.ACTION_SCALE**2 * squared_norm(step.action - step.previous_action),
        "clearance": (~planted * (_SWING_HEIGHT - foot_heights) ** 2 * squared_foot_speed**0.25).sum(axis=1),
        "slip": (planted * squared_foot_speed).sum(axis=1),
        "joint_position": squared_norm(after.joint_angles - robot.DEFAULT_POSE),
        "joint_velocity": squared_norm(after.joint_velocities),
        "torque": squared_norm(after.torques),
        "pronking": lifted > 2 * moving,
    }
    weights = GAINS | {name: weight * factor for name, weight in PENALTIES.items()}
    return {name: weight * robot.CONTROL_DT * values[name] for name, weight in weights.items()}
