"""The robot test: the standard test's episodes as a real A1 would meet them, and soft ground."""

from collections.abc import Callable, Sequence
from typing import Any

from tert_gym.terrain import LEVELS, ROUGH_TERRAINS
from tert_zoo.evaluation.episodes import Predictor
from tert_zoo.evaluation.results import EpisodeResult, Scores, summarise
from tert_zoo.evaluation.standard import STANDARD_EPISODES, evaluate_episodes, share_of, terrain_names

SOFT = "soft"
ROBOT_TERRAINS = (*ROUGH_TERRAINS, SOFT)
ROBOT_OPTIONS: dict[str, Any] = {
    "randomize": "robot",
    "sensor_noise": True,
    "measured_only": True,
    "clamp_targets": True,
}


def robot_test(
    policy: Predictor,
    terrains: Sequence[str] = ROBOT_TERRAINS,
    episodes: int = STANDARD_EPISODES,
    levels: Sequence[int] = range(LEVELS),
    seeds: str = "test",
    progress: Callable[[float], None] = lambda done: None,
    **env_options: Any,
) -> dict[str, Scores]:
    """`evaluate` with a real robot's flaws and noise, zeros for what it does not measure, and clamped targets.

    Soft ground is a row of its own, which is not part of "all".
    """
    return summarise(robot_episodes(policy, terrains, episodes, levels, seeds, progress, **env_options), [SOFT])


def robot_episodes(
    policy: Predictor,
    terrains: Sequence[str] = ROBOT_TERRAINS,
    episodes: int = STANDARD_EPISODES,
    levels: Sequence[int] = range(LEVELS),
    seeds: str = "test",
    progress: Callable[[float], None] = lambda done: None,
    **env_options: Any,
) -> list[EpisodeResult]:
    terrains = terrain_names(terrains)
    firm = [name for name in terrains if name != SOFT]

    def run(names: list[str], done: int) -> list[EpisodeResult]:
        part = share_of(progress, done, len(names), len(terrains))
        return evaluate_episodes(policy, names, episodes, levels, seeds, part, **ROBOT_OPTIONS | env_options)

    if SOFT not in terrains:
        return run(firm, 0)
    soft = run([SOFT], 0)  # first, as an engine may refuse it
    return (run(firm, 1) if firm else []) + soft
