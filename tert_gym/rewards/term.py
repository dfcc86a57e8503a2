"""The one way to write a reward term, for the papers' tables, users' terms and a recipe's shaping."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tert_gym.observations import View
from tert_gym.robot import CONTROL_DT
from tert_gym.state import Snapshot, squared_norm

_STANDING_COMMAND = 0.1  # the norm below which a command counts as zero


@dataclass(frozen=True)
class Transition:
    """One control step: all that a reward may depend on. Read its arrays, and never change them."""

    before: Snapshot
    after: Snapshot
    action: np.ndarray  # (n, 12) after clipping
    previous_action: np.ndarray  # (n, 12)
    command: np.ndarray  # (n, 3) forward and sideways m/s, yaw rad/s, as shown before the step
    asked: np.ndarray  # (n, 3) `command` without the steering that holds the heading
    landed_after: np.ndarray  # (n, 4) s in the air for a foot that has just landed, else 0
    penalty_factor: np.ndarray  # (n,) k_c of `penalty_curriculum`
    view: View  # what an observation term sees after the step, the ground included
    _values: dict[object, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def value_of(self, quantity: "Quantity") -> np.ndarray:
        """Each is worked out once in a step, however many terms use it."""
        if quantity not in self._values:
            self._values[quantity] = quantity(self)
        return self._values[quantity]

    @property
    def terminated(self) -> np.ndarray:
        """(n,) whether this step ends the episode early."""
        return self.after.trunk_contact | self.after.diverged

    @cached_property
    def linear_error(self) -> np.ndarray:
        """(n,) squared error of the forward and sideways velocity."""
        return squared_norm(self.command[:, :2] - self.after.linear_velocity_b[:, :2])

    @cached_property
    def yaw_error(self) -> np.ndarray:
        """(n,) squared error of the yaw rate."""
        return (self.command[:, 2] - self.after.angular_velocity_b[:, 2]) ** 2

    @cached_property
    def is_moving(self) -> np.ndarray:
        """(n,) whether each robot is asked for more than standing. It cannot escape that by turning off its heading."""
        return squared_norm(self.asked) > _STANDING_COMMAND**2

    @cached_property
    def squared_foot_speed(self) -> np.ndarray:
        """(n, 4) (m/s)², horizontal."""
        return squared_norm((self.after.foot_positions_w - self.before.foot_positions_w)[..., :2]) / CONTROL_DT**2


Quantity = Callable[[Transition], np.ndarray]  # (n,)


class Term(NamedTuple):
    weight: float  # per second
    function: Quantity
    factor: Quantity | None = None  # a schedule that several terms share


def weighted_terms(terms: Mapping[str, Term], step: Transition) -> dict[str, np.ndarray]:
    """Each term's (n,) share of this step's reward."""
    return {
        name: (weight if factor is None else weight * step.value_of(factor)) * CONTROL_DT * step.value_of(function)
        for name, (weight, function, factor) in terms.items()
    }
