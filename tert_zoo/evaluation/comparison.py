"""Several policies on the same episodes."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tert_gym.checks import check_choice
from tert_zoo.evaluation import report
from tert_zoo.evaluation.differences import Difference, paired_differences
from tert_zoo.evaluation.episode_table import csv_bytes
from tert_zoo.evaluation.episodes import Predictor
from tert_zoo.evaluation.results import EpisodeResult, Scores, grouped, summarise
from tert_zoo.evaluation.robot import ROBOT_OPTIONS, SOFT, robot_episodes
from tert_zoo.evaluation.standard import evaluate_episodes, share_of
from tert_zoo.files import write_atomically

_TESTS: dict[str, Callable[..., list[EpisodeResult]]] = {"standard": evaluate_episodes, "robot": robot_episodes}
_TRIAL: dict[str, Any] = {"max_episode_steps": 1, "backend": "mujoco", "sim_device": None}
_PLAN = ("terrains", "episodes", "levels")


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. A notebook shows it as tables.

    Attributes:
        episodes: each policy's rows, in the same order for all.
    """

    policies: Mapping[str, Predictor]
    test: str
    seeds: str
    options: dict[str, Any]
    episodes: dict[str, list[EpisodeResult]]

    @cached_property
    def scores(self) -> dict[str, dict[str, Scores]]:
        """By policy, and then as `evaluate` gives them."""
        return {name: summarise(rows, self._apart) for name, rows in self.episodes.items()}

    @cached_property
    def differences(self) -> dict[str, dict[str, dict[str, Difference]]]:
        """Each later policy less the first: by policy, terrain and measure."""
        groups = {name: grouped(rows, self._apart) for name, rows in self.episodes.items()}
        first = groups.pop(next(iter(groups)))
        return {
            name: {terrain: paired_differences(first[terrain], rows) for terrain, rows in own.items()}
            for name, own in groups.items()
        }

    def write_csv(self, path: str | os.PathLike[str]) -> None:
        """A row for each policy and episode, which `tert play --replay` can run again."""
        write_atomically(Path(path).expanduser(), csv_bytes(self.episodes, self.seeds, self.options))

    def write_report(self, path: str | os.PathLike[str], command: str = "") -> None:
        """One HTML page that needs no other file. It shows `command` as what made it."""
        write_atomically(Path(path).expanduser(), report.page(self, command).encode())

    def _repr_html_(self) -> str:
        return report.tables(self)

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(self.episodes)} in the {self.test} test>"

    @property
    def _apart(self) -> list[str]:
        return [SOFT] if self.test == "robot" else []


def compare(
    policies: Mapping[str, Predictor],
    test: str = "standard",
    seeds: str = "test",
    progress: Callable[[float], None] = lambda done: None,
    **arguments: Any,
) -> Comparison:
    """Score policies on the same episodes. The first is the baseline.

    Args:
        policies: by name. A row can be replayed without naming its policy again if `load` takes that name.
        test: "standard" or "robot".
        arguments: as for `evaluate`: `terrains`, `episodes`, `levels`, and environment options.
    """
    check_choice("test", test, _TESTS)
    if not isinstance(policies, Mapping) or not policies or not all(isinstance(name, str) for name in policies):
        raise ValueError('compare takes policies by name, such as {"ours": policy, "zoo": tert_zoo.load("tert-a1")}')
    options = (ROBOT_OPTIONS if test == "robot" else {}) | {k: v for k, v in arguments.items() if k not in _PLAN}
    for name, policy in list(policies.items())[1:]:  # so that one which does not fit fails before the long wait
        try:
            evaluate_episodes(policy, "flat", 1, [0], **options | _TRIAL)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    episodes = {
        name: _TESTS[test](policy, seeds=seeds, progress=share_of(progress, index, 1, len(policies)), **arguments)
        for index, (name, policy) in enumerate(policies.items())
    }
    return Comparison(dict(policies), test, seeds, options, episodes)
