"""The standard test: five terrains, ten levels, twenty episodes of each, with deterministic actions."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tert_gym import EPISODE_STEPS, robot
from tert_gym.checks import check_choice, check_integer
from tert_gym.config import Options
from tert_gym.terrain import HALF_TILE, LEVELS, ROUGH_TERRAINS
from tert_zoo.evaluation.episodes import (
    BATCH_SIZES,
    MAX_EPISODES,
    SEED_SETS,
    Episode,
    Predictor,
    options_for,
    simulate,
)
from tert_zoo.evaluation.results import EpisodeResult, Scores, ending_of, summarise
from tert_zoo.sb3.actor import reading_raw

STANDARD_EPISODES = 20
_LANDING_STEPS = 50


def evaluate(
    policy: Predictor,
    terrains: Sequence[str] = ROUGH_TERRAINS,
    episodes: int = STANDARD_EPISODES,
    levels: Sequence[int] = range(LEVELS),
    seeds: str = "test",
    progress: Callable[[float], None] = lambda done: None,
    **env_options: Any,
) -> dict[str, Scores]:
    """Score anything with SB3's `predict` on each terrain, and on "all" of them.

    Args:
        terrains: ours, registered ones, or height-map files.
        episodes: how many for each terrain and level.
        seeds: "validation" for choosing between policies, "test" for reporting.
        progress: is called with the share of the work done.
        env_options: override the defaults and the policy's own `env_options`.
    """
    return summarise(evaluate_episodes(policy, terrains, episodes, levels, seeds, progress, **env_options))


def evaluate_episodes(
    policy: Predictor,
    terrains: Sequence[str] = ROUGH_TERRAINS,
    episodes: int = STANDARD_EPISODES,
    levels: Sequence[int] = range(LEVELS),
    seeds: str = "test",
    progress: Callable[[float], None] = lambda done: None,
    **env_options: Any,
) -> list[EpisodeResult]:
    """As `evaluate`, but gives a row for each episode: its ground, its drawn dynamics, and how it ended."""
    check_integer("episodes", episodes, 1, MAX_EPISODES)
    check_choice("seeds", seeds, SEED_SETS)
    terrains = terrain_names(terrains)
    levels = list(dict.fromkeys(levels))
    for level in levels:
        check_integer("level", level, 0, LEVELS - 1)
    if chosen := {"terrain", "difficulty", "curriculum"} & set(env_options):
        raise ValueError(f"the test lays its own ground, so it takes terrains and levels, not {sorted(chosen)}")
    policy = reading_raw(policy, stated=env_options)
    options = Options.parse(options_for(policy, env_options))
    if options.max_episode_steps == -1:
        raise ValueError("the test's episodes must end; give max_episode_steps a number of steps, not -1")
    plan = [Episode(terrain, level, n) for terrain in terrains for level in levels for n in range(episodes)]
    if not plan:
        raise ValueError("nothing to evaluate: give at least one terrain and one level")

    size, rows = BATCH_SIZES[options.backend], []
    for start in range(0, len(plan), size):
        batch = plan[start : start + size]
        rows += _run_batch(policy, options, batch, seeds, share_of(progress, start, len(batch), len(plan)))
    return rows


def terrain_names(terrains: Any) -> list[str]:
    """Checked, and each once."""
    given = [terrains] if isinstance(terrains, str | os.PathLike) else terrains
    names = list(dict.fromkeys(os.fspath(name) if isinstance(name, os.PathLike) else name for name in given))
    return list(Options(dict.fromkeys(names, 1)).terrain_shares()) if names else []


def share_of(progress: Callable[[float], None], start: float, size: float, total: float) -> Callable[[float], None]:
    """Reports the progress of one part of some work as that of the whole."""
    return lambda done: progress((start + done * size) / total)


def _run_batch(
    policy: Predictor, options: Options, batch: Sequence[Episode], seeds: str, progress: Callable[[float], None]
) -> list[EpisodeResult]:
    tiles, rngs = zip(*(episode.ground(options, seeds) for episode in batch), strict=True)
    totals: dict[str, np.ndarray] = {}
    drawn: dict[str, np.ndarray] = {}
    ends: dict[int, dict[str, Any]] = {}
    squares, peaks = np.zeros((2, len(batch), 12))
    run = simulate(policy, options, tiles, rngs, EPISODE_STEPS, lambda task: drawn.update(task.drawn_dynamics()))
    for step, (result, running) in enumerate(run):
        info, transition = result.info, result.transition
        on_tile = (np.abs(info["position"][:, :2]) <= HALF_TILE).all(axis=1)
        values = {
            "steps": 1,
            "tile_steps": on_tile,
            "episode_return": result.reward,
            "speed": info["forward_speed"],
            "smoothness": np.abs(transition.action - transition.previous_action).sum(axis=1),
            "power": info["power"],
            "tile_power": info["power"] * on_tile,
            "beyond_limits": (transition.action != transition.action.clip(*robot.ACTION_RANGE)).any(axis=1),
        }
        squares += (own := running[:, None] * transition.after.torques**2)
        if step >= _LANDING_STEPS:
            np.maximum(peaks, own, out=peaks)
        totals = {key: totals.get(key, 0.0) + running * value for key, value in values.items()}
        for index in np.flatnonzero(running & (result.terminated | result.truncated)).tolist():
            flags = info["is_success"][index], result.terminated[index], info["diverged"][index]
            x, y = info["position"][index, :2].tolist()
            ending = ending_of(*flags, transition.after.gravity_b[index])
            ends[index] = {"ending": ending, "seconds": round((step + 1) * robot.CONTROL_DT, 2), "x": x, "y": y}
        progress((step + 1) / options.step_limit(EPISODE_STEPS))
    steps, tile_steps = totals.pop("steps"), totals.pop("tile_steps")
    totals["tile_power"] /= np.maximum(tile_steps, 1)
    totals |= {key: totals[key] / steps for key in ("speed", "smoothness", "power", "beyond_limits")}
    return [
        EpisodeResult(
            **episode._asdict(),
            **ends[slot],
            **{key: values[slot].item() for key, values in totals.items()},
            rms_torques=tuple(np.sqrt(squares[slot] / steps[slot]).tolist()),
            peak_torques=tuple(np.sqrt(peaks[slot]).tolist()),
            drawn={name: values[slot].tolist() for name, values in drawn.items()},
            batch=len(batch),
            slot=slot,
        )
        for slot, episode in enumerate(batch)
    ]
