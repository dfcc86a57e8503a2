"""Table 1 of the Roll-Drop paper. docs/decisions.md lists where it cannot be used as printed."""

import math

import numpy as np

from tert_gym import robot
from tert_gym.compiling import Kernel
from tert_gym.rewards.legged_gym import swing_pay
from tert_gym.rewards.term import Quantities, Term
from tert_gym.state import count_true, squared_distance, squares

_KERNEL_SHARPNESS = 5.0
_SWING_HEIGHT = 0.1  # m
_PAYMENTS = {"linear_tracking": 15.0, "yaw_tracking": 15.0, "air_time": 8.0}
_PENALTIES = {  # each times k_c
    "orientation": -30.0,
    "smoothness": -7.0,
    "clearance": -400.0,
    "slip": -8.0,
    "joint_position": -4.0,
    "joint_velocity": -0.01,
    "torque": -0.4e-3,
    "pronking": -35.0,
}


@Kernel
def _measure(
    values: np.ndarray, steps: np.ndarray, befores: np.ndarray, afters: np.ndarray, foot_heights: np.ndarray
) -> None:
    for index, value in enumerate(values):
        step, before, after = steps[index], befores[index], afters[index]
        value.linear_tracking = math.exp(-_KERNEL_SHARPNESS * step.linear_error)
        value.yaw_tracking = math.exp(-_KERNEL_SHARPNESS * step.yaw_error)
        value.air_time = swing_pay(step) * step.is_moving
        value.orientation = squared_distance(after.gravity_b, (0.0, 0.0, -1.0), 3)
        value.smoothness = robot.ACTION_SCALE**2 * squared_distance(step.action, step.previous_action, 12)
        value.clearance = value.slip = 0.0
        for foot in range(4):
            squared_speed = step.squared_foot_speed[foot]
            if before.foot_contacts[foot] and after.foot_contacts[foot]:
                value.slip += squared_speed
            else:
                value.clearance += (_SWING_HEIGHT - foot_heights[index, foot]) ** 2 * math.sqrt(
                    math.sqrt(squared_speed)
                )
        value.joint_position = squared_distance(after.joint_angles, robot.DEFAULT_POSE, 12)
        value.joint_velocity = squares(after.joint_velocities, 12)
        value.torque = squares(after.torques, 12)
        value.pronking = 4 - count_true(after.foot_contacts) > (2 if step.is_moving else 0)
        value.k_c = step.penalty_factor


_VALUES = Quantities([*_PAYMENTS, *_PENALTIES, "k_c"], _measure, lambda step: (step.view.foot_heights,))
k_c = _VALUES["k_c"]
TERMS = {name: Term(weight, _VALUES[name]) for name, weight in _PAYMENTS.items()}
TERMS |= {name: Term(weight, _VALUES[name], k_c) for name, weight in _PENALTIES.items()}
