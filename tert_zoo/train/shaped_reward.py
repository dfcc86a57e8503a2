"""A recipe's own reward, as a table of reward terms, and the terms that both papers' recipes use."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tert_gym import robot
from tert_gym.compiling import inlined
from tert_gym.rewards import Reward, Term, Transition


class ShapedReward:
    """What a recipe pays in place of the environment's reward."""

    def __init__(
        self,
        terms: Mapping[str, Term],
        fall: Term,
        floor: float = math.inf,
        scale: float = 1.0,
        forget: Callable[[np.ndarray], None] = lambda ended: None,
    ) -> None:
        """`floor` is the most that the terms can lose per second, and `fall` goes beyond it.

        `forget` hears which episodes have ended, for a term with a memory.
        """
        self.terms, self._floor, self._scale, self.forget = terms, floor, scale, forget
        self._reward = Reward({**terms, "fall": fall})

    def __call__(self, step: Transition) -> np.ndarray:
        shares, total = self._reward(step)
        return self._scale * np.maximum(total, shares[-1] - self._floor * robot.CONTROL_DT)


@inlined
def falls(step: Any) -> float:
    """Of one robot's record, like the two below. Per second, so that its weight is paid once."""
    return step.terminated / robot.CONTROL_DT


@inlined
def trots(view: Any, longest_swing: float) -> bool:
    """Whether one diagonal pair alone is up, and has been for less than so many seconds."""
    air = view.air_time
    fl, fr, rl, rr = air[0] > 0, air[1] > 0, air[2] > 0, air[3] > 0
    return fl == rr and fr == rl and fl != fr and _longest(air) < longest_swing


@inlined
def stands(view: Any) -> bool:
    return _longest(view.air_time) == 0


@inlined
def _longest(times: np.ndarray) -> float:
    return max(times[0], times[1], times[2], times[3])


def user_share(name: str, chosen: Mapping[str, Term], preset: Mapping[str, Term]) -> float:
    """The factor by which `reward_weights` has changed one of a preset's terms."""
    return chosen[name].weight / preset[name].weight
