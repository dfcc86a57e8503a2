"""Robots that tread at random, for the benchmarks to time."""

import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from tert_gym import ENV_IDS, EPISODE_STEPS

_WARM_UP_STEPS = 25  # robots have landed by then


class Load:
    """Time-outs are spread evenly, as they are in a long run, and the times include resets."""

    def __init__(
        self, robots: int, env_id: str = ENV_IDS["mixed"], interface: str = "make_vec", **options: Any
    ) -> None:
        """`interface` is "make_vec", "SB3", or "gym.make" for one robot of any Gymnasium task."""
        self.robots, self._rng, self._is_single = robots, np.random.default_rng(0), interface == "gym.make"
        self.env: Any
        if interface == "SB3":
            from tert_zoo.sb3.vec_env import make_vec_env

            self.env = make_vec_env(env_id, robots, 0, **options)
            self.env.reset()
        else:
            batch: dict[str, Any] = {"num_envs": robots, "autoreset_mode": "SameStep"}
            self.env = (
                gymnasium.make(env_id, **options) if self._is_single else gymnasium.make_vec(env_id, **batch, **options)
            )
            self.env.reset(seed=0)
        if not self._is_single:
            self.task = self.env.task
            self.task.steps[:] = np.arange(robots) * min(self.task.max_steps, EPISODE_STEPS) // robots
        self.seconds_per_step(self.draw_actions(_WARM_UP_STEPS))

    def draw_actions(self, steps: int) -> np.ndarray:
        shape = self.env.action_space.shape if self._is_single else (self.robots, 12)
        return self._rng.normal(0, 0.5, (steps, *shape))

    def seconds_per_step(self, actions: np.ndarray) -> float:
        """For each robot."""
        start = time.perf_counter()
        for action in actions:
            outcome = self.env.step(action)
            if self._is_single and any(outcome[2:4]):
                self.env.reset()
        return (time.perf_counter() - start) / (len(actions) * self.robots)

    def time(self, steps: int) -> float:
        return self.seconds_per_step(self.draw_actions(steps))

    def time_parts(self, steps: int) -> tuple[float, float, float]:
        """Seconds per robot-step: of the whole, of the backend's step, and of its other calls."""
        backend = self.task.backend
        self.task.backend = timed = _Timed(backend)
        whole, self.task.backend = self.time(steps), backend
        return whole, timed.step_seconds / (steps * self.robots), timed.other_seconds / (steps * self.robots)

    def close(self) -> None:
        self.env.close()


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class _Timed:
    """A backend that adds up the time of its own calls."""

    def __init__(self, backend: Any) -> None:
        self._backend, self.step_seconds, self.other_seconds = backend, 0.0, 0.0

    def step(self, *arguments: Any) -> Any:
        start = time.perf_counter()
        state = self._backend.step(*arguments)
        self.step_seconds += time.perf_counter() - start
        return state

    def __getattr__(self, name: str) -> Callable[..., None]:
        def call(*arguments: Any) -> None:
            self.other_seconds += seconds(lambda: getattr(self._backend, name)(*arguments))

        return call
