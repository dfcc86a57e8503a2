"""Random actions on our engine, with every option at one of its extremes."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil

from tert_gym import robot
from tert_gym.config import FLAWS, Options
from tert_gym.state import DYNAMICS_LIMITS
from tert_gym.task import Task
from tert_gym.terrain import MAX_DIFFICULTY, TERRAINS, Tile, make_tile
from tert_gym.terrain.tile import MAX_BOXES, WORLD_EDGE
from tert_zoo.benchmark.figure import Figure

_EXTREMES: dict[str, Any] = {
    **DYNAMICS_LIMITS,
    **{name: limits for name, (_, limits) in FLAWS.items()},
    "physics_dt": (robot.PHYSICS_DT,) * 7 + (0.0005,),  # the shortest costs ten times as much
    "erfi": (0, robot.TORQUE_LIMIT),
    "action_limit": (1, 100),
    "clamp_targets": (False, True),
}


@dataclass
class Findings:
    steps: int = 0
    not_finite: int = 0  # robot-steps, like the next two
    buried: int = 0
    diverged: int = 0
    memory_growth: int = 0  # bytes, from a fifth of the way to the end


def benchmark_soak(progress: Callable[[float], None] = lambda done: None) -> list[Figure]:
    found = soak(100_000_000, progress=progress)
    return [
        Figure("Random steps at the options' extremes", found.steps, "steps"),
        Figure("With an output that is not finite", found.not_finite, "steps"),
        Figure("With the base under the ground", found.buried, "steps"),
        Figure("Episodes that ended as diverged", found.diverged, "episodes"),
        Figure("Growth of memory", found.memory_growth / 1e6, "MB"),
    ]


def soak(
    steps: int, robots: int = 500, steps_per_draw: int = 500, progress: Callable[[float], None] = lambda done: None
) -> Findings:
    """Robots lie where they fall, and carry on until the next draw of the options."""
    rng, found, memory = np.random.default_rng(0), Findings(), []
    while found.steps < steps:
        options = {name: values[rng.integers(len(values))] for name, values in _EXTREMES.items()}
        with closing(Task(robots, Options(backend="numba", pushes=True, start_x=(-4, 4), **options))) as task:
            for index in range(robots):
                task.seed(index, rng)
            grounds = _grounds(rng)
            task.reset(tiles=[grounds[index % len(grounds)] for index in range(robots)])
            sizes = rng.choice([0.3, 3, 100], (robots, 1))
            for _ in range(steps_per_draw):
                _step(task, sizes * rng.uniform(-1, 1, (robots, 12)), found)
        memory.append(psutil.Process().memory_info().rss)
        progress(found.steps / steps)
    found.memory_growth = memory[-1] - memory[len(memory) // 5]
    return found


def _grounds(rng: np.random.Generator) -> list[Tile]:
    """Ours at their hardest, and a user's boxes and surface."""
    corners, sizes = rng.uniform(-4, 4, (2, MAX_BOXES)), rng.uniform(0.02, 1, (2, MAX_BOXES))
    tops = rng.uniform(0, 0.4, MAX_BOXES)
    boxes = np.column_stack([corners[0], corners[0] + sizes[0], corners[1], corners[1] + sizes[1], tops])
    own = Tile.from_boxes(boxes), Tile.from_heights(np.kron(rng.uniform(0, 0.4, (9, 9)), np.ones((9, 9))))
    return [*(make_tile(terrain, MAX_DIFFICULTY, rng) for terrain in TERRAINS), *own]


def _step(task: Task, actions: np.ndarray, found: Findings) -> None:
    result = task.step(actions)
    x, y, z = result.transition.after.position.T[..., None]
    outputs = np.column_stack([np.asarray(result.observation), result.reward, *result.info.values()])
    found.steps += task.count
    found.not_finite += int((~np.isfinite(outputs).all(axis=1)).sum())
    has_ground = np.maximum(abs(x), abs(y)) < WORLD_EDGE - 1  # on ice, a push can take a robot off the world
    found.buried += int((has_ground & (z < result.transition.view.ground_heights(x, y))).sum())
    if len(lost := np.flatnonzero(result.info["diverged"])):
        found.diverged += len(lost)
        task.reset(lost, [task.tiles[index] for index in lost.tolist()])
