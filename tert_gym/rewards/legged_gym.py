"""The fixed yardstick: legged_gym's A1 reward, plus the two terms that Terrain Transformer adds."""

import math
from typing import Any

import numpy as np

from tert_gym import robot
from tert_gym.compiling import Kernel, inlined
from tert_gym.rewards.term import Quantities, Term
from tert_gym.state import count_true, squared_distance, squares

_TRACKING_WIDTH = 0.25
_WEIGHTS = {
    "linear_tracking": 1.0,
    "yaw_tracking": 0.5,
    "vertical_speed": -2.0,
    "roll_pitch_rate": -0.05,
    "torque": -2e-4,
    "joint_acceleration": -2.5e-7,
    "action_rate": -0.01,
    "collision": -1.0,
    "joint_limits": -10.0,
    "air_time": 1.0,
    "action_size": -0.01,
    "torque_change": -3e-4,
}


@Kernel
def _measure(values: np.ndarray, steps: np.ndarray, befores: np.ndarray, afters: np.ndarray) -> None:
    for index, value in enumerate(values):
        step, before, after = steps[index], befores[index], afters[index]
        value.linear_tracking = math.exp(-step.linear_error / _TRACKING_WIDTH)
        value.yaw_tracking = math.exp(-step.yaw_error / _TRACKING_WIDTH)
        value.vertical_speed = after.linear_velocity_b[2] ** 2
        value.roll_pitch_rate = squares(after.angular_velocity_b, 2)
        value.torque = squares(after.torques, 12)
        speed_change = squared_distance(after.joint_velocities, before.joint_velocities, 12)
        value.joint_acceleration = speed_change / robot.CONTROL_DT**2
        value.action_rate = squared_distance(step.action, step.previous_action, 12)
        value.collision = count_true(after.limb_contacts)
        value.joint_limits = _beyond_soft_limits(after.joint_angles)
        value.air_time = swing_pay(step) * (squares(step.command, 2) > 0.1**2)
        value.action_size = squares(step.action, 12)
        value.torque_change = squared_distance(after.torques, before.torques, 12)


@inlined
def swing_pay(step: Any) -> float:
    """Seconds in the air less 0.5, summed over the feet that land."""
    pay = 0.0
    for foot in range(4):
        pay += step.landed_after[foot] - 0.5 if step.landed_after[foot] > 0 else 0.0
    return pay


@inlined
def _beyond_soft_limits(angles: np.ndarray) -> float:
    total = 0.0
    for joint in range(12):
        total += max(robot.SOFT_LOW[joint] - angles[joint], angles[joint] - robot.SOFT_HIGH[joint], 0.0)
    return total


_VALUES = Quantities(_WEIGHTS, _measure)
TERMS = {name: Term(weight, _VALUES[name]) for name, weight in _WEIGHTS.items()}
