"""Whether our own code would hold back a GPU engine."""

import importlib.util
import sys
from contextlib import closing
from statistics import median
from typing import Any

import numpy as np

from tert_gym import robot
from tert_gym.backends import Setup, make_backend
from tert_gym.conformance.bench import placement
from tert_zoo.benchmark.figure import Figure
from tert_zoo.benchmark.load import Load, seconds

_THREADS, _STEPS_PER_TURN = 2, 3


def benchmark_task_code(robots: int = 4096, rounds: int = 20) -> list[Figure]:
    """The task's time is that of the vector environment's step, resets included, less the backend's calls."""
    with closing(Load(robots, privileged=True, threads=_THREADS)) as load:
        whole, physics_times, other = robots * np.array([load.time_parts(_STEPS_PER_TURN) for _ in range(rounds)]).T
    task_times = whole - physics_times - other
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


def benchmark_warp(rounds: int = 20) -> list[Figure]:
    """Nothing, unless its extra is installed. The whole environment, with many robots if there is a GPU."""
    if not importlib.util.find_spec("mujoco_warp"):
        return []
    backend: Any
    with closing(make_backend("warp", 1)) as backend:
        robots, hardware = 4096 if backend.device.is_cuda else 16, backend.device.name
    with closing(Load(robots, backend="warp")) as load:
        step = median(load.time(10) for _ in range(rounds))
    return [Figure(f"Warp, {robots} robots on {hardware}", 1 / step, "steps/s")]


def _round_trip(robots: int, rounds: int) -> float:
    """Seconds for the backend's whole step, to a real worker process that has no engine."""
    from tert_gym.backends.isaacgym.backend import IsaacGymBackend

    with closing(IsaacGymBackend(Setup(robots), idle=True)) as backend:
        backend.place(np.arange(robots), [placement()] * robots)
        targets = np.tile(robot.DEFAULT_POSE, (robots, 1))
        return median(seconds(lambda: backend.step(targets)) for _ in range(rounds))
