"""How far a trotting foot sinks into soft ground."""

import numpy as np

from tert_gym import robot
from tert_gym.config import Options
from tert_gym.terrain import MAX_DIFFICULTY, make_tile
from tert_zoo.benchmark.figure import Figure
from tert_zoo.evaluation.episodes import Predictor, simulate
from tert_zoo.zoo import load

_SETTLING_STEPS = 40


def benchmark_sinkage() -> list[Figure]:
    """On each engine that is installed."""
    figures = []
    for backend in ("mujoco", "numba", "pybullet", "warp"):
        try:
            depths = trotting_sinkage(load("tert-a1"), backend)
        except ModuleNotFoundError:
            continue
        figures += [
            Figure(f"{backend}, level {level}", 100 * depth, "cm") for level, depth in zip((0, 9), depths, strict=True)
        ]
    return figures


def trotting_sinkage(policy: Predictor, backend: str, robots: int = 8, steps: int = 300) -> list[float]:
    """Metres at levels 0 and 9: the mean depth of the soles while one diagonal pair alone bears the robot."""
    rngs = [np.random.default_rng(seed) for seed in range(2 * robots)]
    tiles = [make_tile("soft", difficulty, rngs[0]) for difficulty in (0, MAX_DIFFICULTY) for _ in range(robots)]
    sums, counts = np.zeros((2, 2 * robots))
    for step, (result, running) in enumerate(
        simulate(policy, Options(backend=backend, randomize="off"), tiles, rngs, steps)
    ):
        state = result.transition.after
        fl, fr, rl, rr = state.foot_contacts.T
        trotting = running & (step >= _SETTLING_STEPS) & (fl == rr) & (fr == rl) & (fl != fr)
        bearing = state.foot_contacts & trotting[:, None]
        sums += (bearing * (robot.FOOT_RADIUS - state.foot_positions_w[..., 2])).sum(axis=1)
        counts += bearing.sum(axis=1)
    return (sums.reshape(2, -1).sum(axis=1) / counts.reshape(2, -1).sum(axis=1)).tolist()
