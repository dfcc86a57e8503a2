"""A recipe's own reward, as a table of reward terms, and the terms that both papers' recipes use."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from tert_gym import robot
from tert_gym.rewards import Term, Transition, weighted_terms


@dataclass(frozen=True)
class ShapedReward:
    """What a recipe pays in place of the environment's reward."""

    terms: Mapping[str, Term]
    fall: Term  # beyond the floor
    floor: float = math.inf  # the most that the terms can lose, per second
    scale: float = 1.0
    forget: Callable[[np.ndarray], None] = lambda ended: None  # for a term with a memory

    def __call__(self, step: Transition) -> np.ndarray:
        earned = np.maximum(sum(weighted_terms(self.terms, step).values()), -self.floor * robot.CONTROL_DT)
        return self.scale * (earned + weighted_terms({"fall": self.fall}, step)["fall"])


def falls(step: Transition) -> np.ndarray:
    """Per second, so that its weight is paid once."""
    return step.terminated / robot.CONTROL_DT


def trots(step: Transition, longest_swing: float) -> np.ndarray:
    """(n,) whether one diagonal pair alone is up, and has been for less than so many seconds."""
    fl, fr, rl, rr = step.view.air_time.T > 0
    return (fl == rr) & (fr == rl) & (fl != fr) & (step.view.air_time < longest_swing).all(axis=1)


def stands(step: Transition) -> np.ndarray:
    return step.view.air_time.max(axis=1) == 0


def user_share(name: str, chosen: Mapping[str, Term], preset: Mapping[str, Term]) -> float:
    """The factor by which `reward_weights` has changed one of a preset's terms."""
    return chosen[name].weight / preset[name].weight
