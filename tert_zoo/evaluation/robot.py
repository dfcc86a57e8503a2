"""The robot test: the standard test's episodes as a real A1 would meet them, and soft ground."""

from collections.abc import Callable, Sequence
from typing import Any

from tert_gym.terrain import LEVELS, ROUGH_TERRAINS
from tert_zoo.evaluation.episodes import Predictor
from tert_zoo.evaluation.standard import STANDARD_EPISODES, Scores, evaluate, terrain_names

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
    terrains, options = terrain_names(terrains), ROBOT_OPTIONS | env_options
    firm = [name for name in terrains if name != SOFT]
    share, scores = len(firm) / max(len(terrains), 1), {}
    if SOFT in terrains:  # first, as an engine may refuse it
        soft = evaluate(policy, SOFT, episodes, levels, seeds, lambda done: progress((1 - share) * done), **options)
        scores[SOFT] = soft[SOFT]
    if firm or not scores:
        scores = (
            evaluate(policy, firm, episodes, levels, seeds, lambda done: progress(1 - share * (1 - done)), **options)
            | scores
        )
    return scores
