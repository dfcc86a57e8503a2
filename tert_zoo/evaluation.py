"""The standard test: five terrains, ten levels, twenty episodes of each, with deterministic actions."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from tert_gym import EPISODE_STEPS
from tert_gym.config import Options, check_choice, check_integer
from tert_gym.task import StepResult, Task
from tert_gym.terrain import HALF_TILE, LEVELS, ROUGH_TERRAINS, TERRAINS, Tile, make_tile
from tert_zoo.sb3.actor import reading_raw
from tert_zoo.threads import single_torch_thread

STANDARD_EPISODES = 20
MAX_EPISODES = 10_000
SEED_SETS = ("test", "validation")
BATCH_SIZES = {"mujoco": 500, "pybullet": 50, "warp": 1000, "isaacgym": 250}


class Predictor(Protocol):
    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[np.ndarray, Any]: ...


class Episode(NamedTuple):
    terrain: str
    level: int
    number: int

    def generator(self, seeds: str) -> np.random.Generator:
        """No integer seed, as training uses, gives this generator."""
        key = (SEED_SETS.index(seeds), TERRAINS.index(self.terrain), self.level, self.number)
        return np.random.default_rng(np.random.SeedSequence(0, spawn_key=key))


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
        episodes: how many for each terrain and level.
        seeds: "validation" for choosing between policies, "test" for reporting.
        progress: is called with the share of the work done.
        env_options: override the defaults and the policy's own `env_options`.
    """
    check_integer("episodes", episodes, 1, MAX_EPISODES)
    check_choice("seeds", seeds, SEED_SETS)
    terrains = [terrains] if isinstance(terrains, str) else list(dict.fromkeys(terrains))
    for terrain in terrains:
        check_choice("terrain", terrain, TERRAINS)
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
        tiles = [make_tile(e.terrain, e.level / LEVELS, rng) for e, rng in zip(batch, rngs, strict=True)]
        parts.append(run_episodes(policy, options, tiles, rngs, _scaled(progress, start, len(batch), len(plan))))
    results = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    names = np.array([episode.terrain for episode in plan])
    groups = {terrain: names == terrain for terrain in terrains} | {"all": np.ones(len(plan), dtype=bool)}
    return {name: _summarise({key: value[rows] for key, value in results.items()}) for name, rows in groups.items()}


def options_for(policy: Predictor, given: Mapping[str, Any]) -> dict[str, Any]:
    """The policy's own options, overridden by those given. `randomize="test"` widens any gains of its own."""
    own = dict(getattr(policy, "env_options", {}))
    if given.get("randomize") == "test" and "nominal_gains" not in given:
        trained = Options.parse(own).dynamics_ranges()[2:]
        tested = Options(randomize="test", nominal_gains=trained.mean(axis=1)).dynamics_ranges()[2:]
        for name, ends in zip(("kp", "kd"), np.hstack([trained, tested]).tolist(), strict=True):
            if own.get(name) is not None:
                own[name] = min(ends), max(ends)
    return own | dict(given)


def run_episodes(
    policy: Predictor,
    options: Options,
    tiles: Sequence[Tile],
    rngs: Sequence[np.random.Generator],
    progress: Callable[[float], None] = lambda done: None,
) -> dict[str, np.ndarray]:
    """One episode on each tile, and each episode's own results."""
    totals: dict[str, np.ndarray] = {}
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
        }
        totals = {key: totals.get(key, 0.0) + running * value for key, value in values.items()}
        progress((step + 1) / options.step_limit(EPISODE_STEPS))
    steps, tile_steps = totals.pop("steps"), totals.pop("tile_steps")
    return totals | {
        "crossed": info["is_success"],
        "tile_power": totals["tile_power"] / np.maximum(tile_steps, 1),
        **{key: totals[key] / steps for key in ("speed", "smoothness", "power")},
    }


def simulate(
    policy: Predictor, options: Options, tiles: Sequence[Tile], rngs: Sequence[np.random.Generator], steps: int
) -> Iterator[tuple[StepResult, np.ndarray]]:
    """One episode on each tile, with deterministic actions. Yields each step, and whose episode it belongs to (n,)."""
    count = len(tiles)
    running, state = np.ones(count, dtype=bool), None
    with closing(Task(count, options, steps)) as task, single_torch_thread():
        for index, rng in enumerate(rngs):
            task.seed(index, rng)
        observation, _ = task.reset(tiles=tiles)
        starts = running
        while running.any():
            action, state = policy.predict(observation, state, starts, deterministic=True)
            result = task.step(action)
            yield result, running
            observation, starts = result.observation, np.zeros(count, dtype=bool)
            running = running & ~(result.terminated | result.truncated)


def _scaled(progress: Callable[[float], None], start: int, size: int, total: int) -> Callable[[float], None]:
    return lambda done: progress((start + done * size) / total)


def _summarise(results: dict[str, np.ndarray]) -> Scores:
    means = {key: float(value.mean()) for key, value in results.items()}
    count = len(results["crossed"])
    return Scores(episodes=count, crossed_interval=wilson_interval(means["crossed"], count), **means)


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """The 95% confidence interval of a share seen in `count` trials."""
    spread = 1.96**2 / count
    centre = (share + spread / 2) / (1 + spread)
    half_width = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return max(centre - half_width, 0.0), min(centre + half_width, 1.0)
