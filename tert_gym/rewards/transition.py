"""One control step, as a reward term sees it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tert_gym.compiling import Kernel
from tert_gym.observations import View
from tert_gym.records import Column, Records
from tert_gym.robot import CONTROL_DT
from tert_gym.state import squared_distance, squares

_STANDING_COMMAND = 0.1  # the norm below which a command counts as zero


class Transition(Records):
    """All that a reward may depend on. Read its arrays, and never change them."""

    action = Column(12)  # after clipping
    previous_action = Column(12)
    command = Column(3)  # forward and sideways m/s, yaw rad/s, as shown before the step
    landed_after = Column(4)  # s in the air for a foot that has just landed, else 0
    squared_foot_speed = Column(4)  # (m/s)², horizontal
    linear_error = Column()  # squared, of the forward and sideways velocity
    yaw_error = Column()  # squared, of the yaw rate
    penalty_factor = Column()  # k_c of `penalty_curriculum`
    terminated = Column(dtype=bool)  # this step ends the episode early
    is_moving = Column(dtype=bool)  # it is asked for more than standing, whatever the steering adds

    def __init__(self, last_view: View, view: View, penalty_factor: np.ndarray) -> None:
        self.before, self.after = last_view.state, view.state
        self.view = view  # what an observation term sees after the step, the ground included
        self.records = np.empty(len(penalty_factor), self.dtype)
        self._values: dict[object, np.ndarray] = {}
        _fill(self.records, self.before.records, self.after.records, last_view.records, view.records, penalty_factor)

    def value_of(self, quantity: Callable[["Transition"], Any]) -> np.ndarray:
        """Each is worked out once in a step, however many terms use it."""
        if quantity not in self._values:
            self._values[quantity] = quantity(self)
        return self._values[quantity]


@Kernel
def _fill(
    steps: np.ndarray,
    befores: np.ndarray,
    afters: np.ndarray,
    last_views: np.ndarray,
    views: np.ndarray,
    factors: np.ndarray,
) -> None:
    for index, step in enumerate(steps):
        before, after, last_view, view = befores[index], afters[index], last_views[index], views[index]
        for joint in range(12):
            step.action[joint], step.previous_action[joint] = view.last_action[joint], last_view.last_action[joint]
        for axis in range(3):
            step.command[axis] = last_view.command[axis]
        for foot in range(4):
            step.landed_after[foot] = view.landed_after[foot]
            moved = squared_distance(after.foot_positions_w[foot], before.foot_positions_w[foot], 2)
            step.squared_foot_speed[foot] = moved / CONTROL_DT**2
        step.linear_error = squared_distance(step.command, after.linear_velocity_b, 2)
        step.yaw_error = (step.command[2] - after.angular_velocity_b[2]) ** 2
        step.penalty_factor, step.terminated = factors[index], after.trunk_contact or after.diverged
        step.is_moving = squares(last_view.asked, 3) > _STANDING_COMMAND**2
