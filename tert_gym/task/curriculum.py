"""legged_gym's curriculum of terrain, and Roll-Drop's of penalties."""

import math
from collections.abc import Sequence

import numpy as np

from tert_gym.compiling import Kernel
from tert_gym.rewards import Transition
from tert_gym.robot import CONTROL_DT
from tert_gym.state import dot, squares
from tert_gym.terrain import LEVELS

_START_LEVELS = 6
CURRICULUM_STEPS = 200  # of a robot in one of Roll-Drop's iterations


def penalty_factor(curriculum: Sequence[float] | None, steps: np.ndarray) -> np.ndarray:
    """k_c after each robot's steps. It starts at the first number, and each iteration raises it to the second."""
    if curriculum is None:
        return np.ones(len(steps))
    first, decay = curriculum
    return first ** (decay ** (steps // CURRICULUM_STEPS))


class Curriculum:
    """Robots are judged by their progress along the command, so that curves are not punished."""

    def __init__(self, count: int, start_difficulty: float | None) -> None:
        self.levels = np.zeros(count, dtype=int)
        self._start_difficulty = start_difficulty
        self._asked = np.zeros(count)  # m
        self._covered = np.zeros(count)  # m

    def record(self, step: Transition, ended: np.ndarray) -> None:
        _record(step.records, step.after.records, ended, self._asked, self._covered)

    def restart(self, robot: int, rng: np.random.Generator) -> None:
        start = self._start_difficulty
        self.levels[robot] = rng.integers(_START_LEVELS) if start is None else round(start * LEVELS)
        self._asked[robot] = self._covered[robot] = 0

    def judge(self, robot: int, rng: np.random.Generator, crossed: bool, fell: bool) -> None:
        """Move a robot whose episode is over up or down a level. Past the top it gets a random one."""
        if fell or (not crossed and self._covered[robot] < 0.5 * self._asked[robot]):
            self.levels[robot] = max(self.levels[robot] - 1, 0)
        elif crossed:
            promoted = self.levels[robot] + 1
            self.levels[robot] = promoted if promoted < LEVELS else rng.integers(LEVELS)
        self._asked[robot] = self._covered[robot] = 0


@Kernel
def _record(steps: np.ndarray, afters: np.ndarray, ended: np.ndarray, asked: np.ndarray, covered: np.ndarray) -> None:
    for index, step in enumerate(steps):
        if not ended[index]:
            speed = math.sqrt(squares(step.command, 2))
            asked[index] += CONTROL_DT * speed
            covered[index] += CONTROL_DT * dot(step.command, afters[index].linear_velocity_b, 2) / max(speed, 1e-9)
