"""The `state` that `predict` returns for a policy with a memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from tert_zoo.policies.networks.base import Memory


@dataclass(repr=False, eq=False)
class History:
    """`predict` updates it in place. To branch from one moment, use `copy.deepcopy`."""

    owner: str  # the policy that made it
    ages: Tensor  # (n,) steps since each episode began
    previous_action: Tensor  # (n, actions)
    memory: Memory


def check_state(state: Any, owner: str, count: int) -> None:
    if state is None:
        return
    if not isinstance(state, History) or state.owner != owner:
        raise ValueError(
            f"this state, a {type(state).__name__}, did not come from this policy; "
            "pass None at first, and then the state that its predict returned"
        )
    if len(state.ages) != count:
        raise ValueError(
            f"this state holds the history of {len(state.ages)} environments, and the observation is of {count}; "
            "pass state=None to start another batch"
        )


def check_starts(episode_start: Any, count: int) -> np.ndarray:
    """(count,) flags."""
    if episode_start is None:
        return np.zeros(count, dtype=bool)
    starts = np.array(episode_start, dtype=bool, ndmin=1)
    if starts.shape != (count,):
        raise ValueError(f"episode_start has shape {starts.shape}; it must be {(count,)}, one flag per environment")
    return starts
