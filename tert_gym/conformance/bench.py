"""What the checks are built from."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from tert_gym import robot
from tert_gym.backends import Backend, make_backend
from tert_gym.config import Options
from tert_gym.state import Dynamics, Placement, Snapshot
from tert_gym.task import Task
from tert_gym.terrain import Tile, make_tile
from tert_gym.terrain.ground import Ground
from tert_gym.terrain.tile import NODES

FLAT = make_tile("flat", 0, np.random.default_rng(0))
_NOMINAL = Dynamics(friction=1, added_mass=0, kp=55, kd=0.8)


@dataclass(frozen=True)
class Start:
    """Starts robots on the backend under test. `stack` closes them."""

    backend: str
    device: str | None
    stack: ExitStack

    def __call__(self, *placements: Placement, **setup: Any) -> Backend:
        """Keywords are fields of `Setup`."""
        engine = make_backend(self.backend, len(placements), device=self.device, **setup)
        self.stack.callback(engine.close)
        engine.place(np.arange(len(placements)), placements)
        return engine

    def task(self, count: int, **options: Any) -> Task:
        """On flat ground, with robot i seeded by i."""
        task = Task(count, Options("flat", self.backend, 0, randomize="off", sim_device=self.device, **options))
        self.stack.callback(task.close)
        for index in range(count):
            task.seed(index, np.random.default_rng(index))
        task.reset()
        return task


CHECKS: dict[str, Callable[[Start], None]] = {}


def placement(
    tile: Tile = FLAT,
    position: Any = (0, 0, 0.33),
    quaternion: Any = (1, 0, 0, 0),
    velocity: Any = (0, 0, 0),
    spin: Any = (0, 0, 0),
    angles: Any = robot.DEFAULT_POSE,
    **dynamics: Any,
) -> Placement:
    arrays = (np.array(value, dtype=float) for value in (position, quaternion, velocity, spin, angles))
    return Placement(tile, _NOMINAL._replace(**dynamics), *arrays)


def surface_tile(height: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Tile:
    """A tile whose ground is height(x, y)."""
    x, y = np.meshgrid(*[np.linspace(-4, 4, NODES)] * 2, indexing="ij")
    return Tile("custom", 0, np.empty((0, 5)), height(x, y))


def turn(axis: Sequence[float], degrees: float) -> np.ndarray:
    half = np.radians(degrees) / 2
    return np.array([np.cos(half), *(np.sin(half) * np.array(axis) / np.linalg.norm(axis))])


def run(engine: Backend, steps: int, count: int = 1, pose: np.ndarray = robot.DEFAULT_POSE) -> list[Snapshot]:
    return [engine.step(np.broadcast_to(pose, (count, 12))) for _ in range(steps)]


def ground_of(tiles: Sequence[Tile]) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    ground = Ground(len(tiles))
    for index, tile in enumerate(tiles):
        ground.lay(index, tile)
    return lambda x, y: ground.heights(np.arange(len(tiles)), np.atleast_2d(x), np.atleast_2d(y))


def check(function: Callable[[Start], None]) -> Callable[[Start], None]:
    CHECKS[function.__name__.replace("_", " ")] = function
    return function


def expect(holds: Any, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)
