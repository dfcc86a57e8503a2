"""The standard test: five terrains, ten levels, twenty episodes of each, with deterministic actions."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tert_gym import EPISODE_STEPS, robot
from tert_gym.checks import check_choice, check_integer
from tert_gym.config import Options
from tert_gym.terrain import HALF_TILE, LEVELS, ROUGH_TERRAINS, Tile
from tert_zoo.evaluation.episodes import (
    BATCH_SIZES,
    MAX_EPISODES,
    SEED_SETS,
    Episode,
    Predictor,
    options_for,
    simulate,
    wilson_interval,
)
from tert_zoo.sb3.actor import reading_raw

STANDARD_EPISODES = 20
_LANDING_STEPS = 50


@dataclass(frozen=True)
class Scores:
    """Means over episodes, each episode counted up to its end."""

    episodes: int
    crossed: float  # share that left the tile and never fell
    crossed_interval: tuple[float, float]  # 95%, Wilson
    falls: float  # share that terminated
    speed: float  # m/s, forward in the base frame
    episode_return: float
    smoothness: float  # Σ|aₜ − aₜ₋₁| per step
    power: float  # W
    tile_power: float  # W, over the steps on the tile
    beyond_limits: float  # share of the steps in which an action puts a target beyond its joint's limits
    rms_torques: tuple[float, ...]  # (12,) N·m
    peak_torques: tuple[float, ...]  # (12,) N·m; the mean of the episodes' peaks, after the first second's landing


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

    size, parts = BATCH_SIZES[options.backend], []
    for start in range(0, len(plan), size):
        batch = plan[start : start + size]
        rngs = [episode.generator(seeds) for episode in batch]
        tiles = [options.make_tile(e.terrain, e.level / LEVELS, rng) for e, rng in zip(batch, rngs, strict=True)]
        parts.append(run_episodes(policy, options, tiles, rngs, _scaled(progress, start, len(batch), len(plan))))
    results = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    names = np.array([episode.terrain for episode in plan])
    groups = {terrain: names == terrain for terrain in terrains} | {"all": np.ones(len(plan), dtype=bool)}
    return {name: _summarise({key: value[rows] for key, value in results.items()}) for name, rows in groups.items()}


def terrain_names(terrains: Any) -> list[str]:
    """Checked, and each once."""
    given = [terrains] if isinstance(terrains, str | os.PathLike) else terrains
    names = list(dict.fromkeys(os.fspath(name) if isinstance(name, os.PathLike) else name for name in given))
    return list(Options(dict.fromkeys(names, 1)).terrain_shares()) if names else []


def run_episodes(
    policy: Predictor,
    options: Options,
    tiles: Sequence[Tile],
    rngs: Sequence[np.random.Generator],
    progress: Callable[[float], None] = lambda done: None,
) -> dict[str, np.ndarray]:
    """One episode on each tile, and each episode's own results."""
    totals: dict[str, np.ndarray] = {}
    squares, peaks = np.zeros((2, len(tiles), 12))
    for step, (result, running) in enumerate(simulate(policy, options, tiles, rngs, EPISODE_STEPS)):
        info, transition = result.info, result.transition
        on_tile = (np.abs(info["position"][:, :2]) <= HALF_TILE).all(axis=1)
        values = {
            "steps": 1,
            "tile_steps": on_tile,
            "falls": result.terminated,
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
        progress((step + 1) / options.step_limit(EPISODE_STEPS))
    steps, tile_steps = totals.pop("steps"), totals.pop("tile_steps")
    return totals | {
        "crossed": info["is_success"],
        "tile_power": totals["tile_power"] / np.maximum(tile_steps, 1),
        **{key: totals[key] / steps for key in ("speed", "smoothness", "power", "beyond_limits")},
        "rms_torques": np.sqrt(squares / steps[:, None]),
        "peak_torques": np.sqrt(peaks),
    }


def _scaled(progress: Callable[[float], None], start: int, size: int, total: int) -> Callable[[float], None]:
    return lambda done: progress((start + done * size) / total)


def _summarise(results: dict[str, np.ndarray]) -> Scores:
    means = {key: value.mean(axis=0).tolist() for key, value in results.items()}
    means |= {key: tuple(means[key]) for key in ("rms_torques", "peak_torques")}
    count = len(results["crossed"])
    return Scores(episodes=count, crossed_interval=wilson_interval(means["crossed"], count), **means)
