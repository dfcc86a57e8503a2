"""What every test is made of: seeded episodes, run with deterministic actions."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple, Protocol

import numpy as np

from tert_gym.config import Options
from tert_gym.task import StepResult, Task
from tert_gym.terrain import LEVELS, Tile, terrain_number
from tert_zoo.threads import torch_beside

MAX_EPISODES = 10_000
SEED_SETS = ("test", "validation")
BATCH_SIZES = {"mujoco": 500, "numba": 500, "pybullet": 50, "warp": 1000, "isaacgym": 250}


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
        key = (SEED_SETS.index(seeds), terrain_number(self.terrain), self.level, self.number)
        return np.random.default_rng(np.random.SeedSequence(0, spawn_key=key))

    def ground(self, options: Options, seeds: str) -> tuple[Tile, np.random.Generator]:
        """Its tile, and the generator for all else that it draws."""
        rng = self.generator(seeds)
        return options.make_tile(self.terrain, self.level / LEVELS, rng), rng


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


def simulate(
    policy: Predictor,
    options: Options,
    tiles: Sequence[Tile],
    rngs: Sequence[np.random.Generator],
    steps: int,
    started: Callable[[Task], None] = lambda task: None,
) -> Iterator[tuple[StepResult, np.ndarray]]:
    """One episode on each tile, with deterministic actions. Yields each step, and whose episode it belongs to (n,)."""
    count = len(tiles)
    running, state = np.ones(count, dtype=bool), None
    with closing(Task(count, options, steps)) as task, torch_beside(options):
        for index, rng in enumerate(rngs):
            task.seed(index, rng)
        observation, _ = task.reset(tiles=tiles)
        started(task)
        starts = running
        while running.any():
            action, state = policy.predict(observation, state, starts, deterministic=True)
            result = task.step(action)
            yield result, running
            observation, starts = result.observation, np.zeros(count, dtype=bool)
            running = running & ~(result.terminated | result.truncated)


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """The 95% confidence interval of a share seen in `count` trials."""
    spread = 1.96**2 / count
    centre = (share + spread / 2) / (1 + spread)
    half_width = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return max(centre - half_width, 0.0), min(centre + half_width, 1.0)
