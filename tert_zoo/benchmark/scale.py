"""Whether our own code would hold back a GPU engine, and how we compare with a peer."""

import importlib.util
import sys
import time
from collections.abc import Callable
from contextlib import closing
from statistics import median
from typing import Any

import numpy as np

from tert_gym import robot
from tert_gym.backends import Backend, Setup, make_backend, usable_cores
from tert_gym.conformance.bench import placement
from tert_zoo.benchmark.environments import Load
from tert_zoo.benchmark.figure import Figure

PEER_TASK = "Go1JoystickRoughTerrain-v1"
_THREADS, _STEPS_PER_TURN = 2, 3


def benchmark_task_code(robots: int = 4096, rounds: int = 20) -> list[Figure]:
    """The task's time is that of the vector environment's step, resets included, less the backend's calls."""
    with closing(Load(robots, privileged=True, threads=_THREADS)) as load:
        load.task.backend = timed = _Timed(load.task.backend)
        times = []
        for _ in range(rounds):
            timed.seconds.update(step=0.0, other=0.0)
            whole = load.seconds_per_step(load.draw_actions(_STEPS_PER_TURN)) * robots
            physics, other = (seconds / _STEPS_PER_TURN for seconds in timed.seconds.values())
            times.append((physics, whole - physics - other))
    physics_times, task_times = np.array(times).T
    figures = [
        Figure(f"{robots} robots: MuJoCo's physics on {_THREADS} threads", 1e3 * median(physics_times), "ms"),
        Figure(f"{robots} robots: task code, privileged", 1e3 * median(task_times), "ms"),
        Figure("Task code's speed", median(physics_times / task_times), "× physics"),
    ]
    if sys.platform == "linux":
        trip = _round_trip(robots, 5 * rounds)
        figures += [
            Figure(f"{robots} robots: Isaac Gym worker's round trip", 1e3 * trip, "ms"),
            Figure("Round trip's share of the task code", 100 * trip / median(task_times), "%"),
        ]
    return figures


def benchmark_peer(robots: int = 384, rounds: int = 20) -> list[Figure]:
    """Nothing, unless EnvPool is installed. Both tread at random, as far as each joint's target goes."""
    if not importlib.util.find_spec("envpool"):
        return []
    import envpool

    threads, rng = usable_cores(), np.random.default_rng(0)
    peer = envpool.make_gymnasium(PEER_TASK, num_envs=robots, num_threads=threads, seed=0)
    peer.reset()
    spread = 0.5 * robot.ACTION_SCALE / peer.config["action_scale"]

    def peer_seconds(steps: int) -> float:
        actions = rng.normal(0, spread, (steps, robots, 12))
        return _seconds(lambda: [peer.step(action) for action in actions]) / (steps * robots)

    peer_seconds(25)
    with closing(Load(robots, terrain="rough-slope", threads=threads)) as load:
        ours, theirs = np.array(
            [(load.seconds_per_step(load.draw_actions(10)), peer_seconds(10)) for _ in range(rounds)]
        ).T
    return [
        Figure(f"Rough slope, {robots} robots on {threads} threads", 1 / median(ours), "steps/s"),
        Figure(f"EnvPool's {PEER_TASK}, the same", 1 / median(theirs), "steps/s"),
        Figure("Rough slope's speed", median(theirs / ours), "× EnvPool"),
    ]


def benchmark_warp(rounds: int = 20) -> list[Figure]:
    """Nothing, unless its extra is installed. The whole environment, with many robots if there is a GPU."""
    if not importlib.util.find_spec("mujoco_warp"):
        return []
    backend: Any
    with closing(make_backend("warp", 1)) as backend:
        robots, hardware = 4096 if backend.device.is_cuda else 16, backend.device.name
    with closing(Load(robots, backend="warp")) as load:
        seconds = median(load.seconds_per_step(load.draw_actions(10)) for _ in range(rounds))
    return [Figure(f"Warp, {robots} robots on {hardware}", 1 / seconds, "steps/s")]


def _round_trip(robots: int, rounds: int) -> float:
    """Seconds for the backend's whole step, to a real worker process that has no engine."""
    from tert_gym.backends.isaacgym.backend import IsaacGymBackend

    with closing(IsaacGymBackend(Setup(robots), idle=True)) as backend:
        backend.place(np.arange(robots), [placement()] * robots)
        targets = np.tile(robot.DEFAULT_POSE, (robots, 1))
        return median(_seconds(lambda: backend.step(targets)) for _ in range(rounds))


def _seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class _Timed:
    """A backend that adds up the time of its own calls."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self.seconds = backend, {"step": 0.0, "other": 0.0}

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = getattr(self._backend, name)(*arguments)
            self.seconds["step" if name == "step" else "other"] += time.perf_counter() - start
            return result

        return call
