"""How fast the environments step."""

import importlib.util
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from statistics import median
from typing import Any

import gymnasium
import numpy as np
import psutil

from tert_gym import ENV_IDS, EPISODE_STEPS, robot
from tert_gym.backends import usable_cores
from tert_gym.backends.mujoco.backend import MujocoBackend
from tert_gym.checks import check_integer
from tert_gym.vector_env import A1VectorEnv
from tert_zoo.benchmark.figure import Figure

_WARM_UP_STEPS = 25  # robots have landed by then
_PYBULLET_ROBOTS = 20


def benchmark_environments(
    robots: int = 384,
    scale: tuple[int, int] = (400, 4000),
    rounds: int = 20,
    progress: Callable[[float], None] = lambda done: None,
) -> list[Figure]:
    """Each time is the median of its `rounds`."""
    check_integer("rounds", rounds, 1, 1000)
    # Memory comes first, as a process does not hand back all that it has used.
    (few, many), memory = _interleaved(rounds, 3, *({"robots": count, "privileged": True} for count in scale))
    figures = [
        Figure(f"{scale[0]} robots, privileged observation", 1e6 * median(few), "µs/step"),
        Figure(f"{scale[1]} robots, privileged observation", 1e6 * median(many), "µs/step"),
        Figure("Growth per robot-step", 100 * (median(many / few) - 1), "%"),
        Figure("Memory of the process, holding both", memory / 1e9, "GB"),
    ]
    progress(0.6)
    for label, options in (("default", {}), ("privileged", {"privileged": True})):
        with closing(Load(robots, **options)) as load:
            whole, bare = np.array([load.against_bare_physics(10) for _ in range(rounds)]).T
        figures += [
            Figure(f"{robots} robots, {label} observation", 1 / median(whole), "steps/s"),
            Figure(f"Bare Batch.step, {label} run", 1 / median(bare), "steps/s"),
            Figure(f"Share of the bare rate, {label}", 100 * median(bare / whole), "%"),
        ]
        progress(0.6 + len(figures) / 30)

    if importlib.util.find_spec("pybullet"):
        ours, bullet = _interleaved(rounds, 5, {"robots": robots}, {"robots": _PYBULLET_ROBOTS, "backend": "pybullet"})[
            0
        ]
        cores = min(robots, usable_cores())
        figures += [
            Figure("PyBullet, one core", 1 / median(bullet), "steps/s"),
            Figure(f"MuJoCo per core, on {cores}", median(bullet / ours) / cores, "× PyBullet"),
        ]
    progress(1)
    return figures


def _interleaved(rounds: int, steps: int, *settings: dict[str, Any]) -> tuple[np.ndarray, int]:
    """Seconds per robot-step (loads, rounds), and the resident bytes while all the loads exist."""
    with ExitStack() as stack:
        loads = [stack.enter_context(closing(Load(**options))) for options in settings]
        times = [[load.seconds_per_step(load.draw_actions(steps)) for load in loads] for _ in range(rounds)]
        return np.array(times).T, psutil.Process().memory_info().rss


class Load:
    """Robots on mixed terrain that tread at random, with time-outs spread evenly as they are in a long run."""

    def __init__(self, robots: int, **options: Any) -> None:
        env = gymnasium.make_vec(ENV_IDS["mixed"], robots, autoreset_mode="SameStep", **options)
        assert isinstance(env, A1VectorEnv)
        self._env, self.task, self._rng = env, env.task, np.random.default_rng(0)
        env.reset(seed=0)
        env.task.steps[:] = np.arange(robots) * EPISODE_STEPS // robots
        self.seconds_per_step(self.draw_actions(_WARM_UP_STEPS))

    def draw_actions(self, steps: int) -> np.ndarray:
        return self._rng.normal(0, 0.5, (steps, self._env.num_envs, 12))

    def seconds_per_step(self, actions: np.ndarray) -> float:
        start = time.perf_counter()
        for action in actions:
            self._env.step(action)
        return (time.perf_counter() - start) / (len(actions) * self._env.num_envs)

    def against_bare_physics(self, steps: int) -> tuple[float, float]:
        """Seconds per robot-step of the environment, and of `Batch.step` alone from the same start."""
        backend, actions = self._env.task.backend, self.draw_actions(steps)
        assert isinstance(backend, MujocoBackend)
        batch, targets = backend.batch, robot.DEFAULT_POSE + robot.ACTION_SCALE * actions
        saved, controls = batch.state.copy(), batch.bind("ctrl")
        start = time.perf_counter()
        for target in targets:
            controls[:] = target
            batch.step(nstep=robot.SUBSTEPS)
        bare = (time.perf_counter() - start) / (steps * self._env.num_envs)
        batch.state[:] = saved
        return self.seconds_per_step(actions), bare

    def close(self) -> None:
        self._env.close()
