"""Roll-Drop's Figure 5: the states and actions that a policy meets while it trains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tert_gym.config import Options
from tert_gym.terrain import make_tile
from tert_zoo.evaluation.episodes import Episode, simulate
from tert_zoo.policies import Policy

QUANTITIES = {
    "angle": "Rear right knee's angle, rad",
    "speed": "Rear left knee's speed, rad/s",
    "action": "Rear right hip's action",
}
SHARES = (np.arange(100) + 0.5) / 100  # of the quantiles that stand for a distribution
_RIGHT_KNEE, _LEFT_KNEE, _RIGHT_HIP = 11, 8, 9


@dataclass(frozen=True)
class _Exploring:
    policy: Policy

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> Any:
        return self.policy.predict(observation, state, episode_start, deterministic=False)


def visited(snapshots: Sequence[Policy], options: Options, episodes: int, steps: int) -> dict[str, Any]:
    """For each quantity, its `means` by snapshot and its `quantiles` over them all, with the exploration noise."""
    values = []
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        for index, policy in enumerate(snapshots):
            rngs = [Episode("flat", 0, index * episodes + n).generator("validation") for n in range(episodes)]
            tiles, rows = [make_tile("flat", 0, rng) for rng in rngs], []
            for result, running in simulate(_Exploring(policy), options, tiles, rngs, steps):
                after, action = result.transition.after, result.transition.action
                columns = (
                    after.joint_angles[:, _RIGHT_KNEE],
                    after.joint_velocities[:, _LEFT_KNEE],
                    action[:, _RIGHT_HIP],
                )
                rows.append(np.column_stack(columns)[running])
            values.append(np.concatenate(rows))
    means, quantiles = np.array([rows.mean(axis=0) for rows in values]), np.quantile(np.vstack(values), SHARES, axis=0)
    return {
        name: {"means": means[:, column].round(3).tolist(), "quantiles": quantiles[:, column].round(3).tolist()}
        for column, name in enumerate(QUANTITIES)
    }


def distance(first: dict[str, Any], second: dict[str, Any]) -> float:
    """Between two of `visited`'s results: Wasserstein's, in the second's standard deviations, over the quantities."""
    pairs = [(np.array(first[name]["quantiles"]), np.array(second[name]["quantiles"])) for name in QUANTITIES]
    return float(np.mean([np.abs(own - other).mean() / other.std() for own, other in pairs]))
