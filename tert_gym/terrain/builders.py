"""Our own terrains, most of them legged_gym's. Robots walk outward, so a pit goes up and a mound goes down."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from tert_gym.terrain.cover import cover, paint
from tert_gym.terrain.tile import CELL, CELLS, HALF_TILE, NODES, Tile

LEVELS = 10
MAX_DIFFICULTY = 0.9
MOST_BOXES = 64  # on any of these tiles
_HEIGHT_UNIT = 0.005
_remembered = lru_cache(4 * LEVELS)  # episodes share a tile that draws nothing


def _truncate(height: float) -> float:
    """legged_gym stores heights as whole 5 mm units."""
    return int(height / _HEIGHT_UNIT) * _HEIGHT_UNIT


@_remembered
def _slope(grade: float) -> np.ndarray:
    tent = 1 - np.abs(np.linspace(-1, 1, NODES))
    return grade * np.minimum(HALF_TILE * np.outer(tent, tent), 1.5625)


def _smooth_slope(difficulty: float, rng: np.random.Generator) -> Tile:
    return _signed_slope(difficulty, 1 if rng.random() < 0.5 else -1)


@_remembered
def _signed_slope(difficulty: float, sign: int) -> Tile:
    return Tile("smooth-slope", difficulty, np.empty((0, 5)), _slope(sign * 0.4 * difficulty))


def _rough_slope(difficulty: float, rng: np.random.Generator) -> Tile:
    surface = _slope(0.4 * difficulty).copy()
    surface[1:-1, 1:-1] += _HEIGHT_UNIT * rng.integers(-10, 11, (NODES - 2, NODES - 2))
    return Tile("rough-slope", difficulty, np.empty((0, 5)), surface)


def _steps(difficulty: float) -> list[tuple[float, float]]:
    """Half width and depth of the nine concentric steps, after the outer tread at the rim's height."""
    rise = _truncate(0.05 + 0.18 * difficulty)
    return [(HALF_TILE - 0.3 * step, rise * step) for step in range(10)]


@_remembered
def _stair_down(difficulty: float) -> Tile:
    boxes = [(-half, half, -half, half, height) for half, height in _steps(difficulty)]
    return Tile("stair-down", difficulty, np.array(boxes))


@_remembered
def _stair_up(difficulty: float) -> Tile:
    *steps, (platform, bottom) = _steps(difficulty)
    treads = [(half - 0.3, half, -depth) for half, depth in steps]
    boxes = [(inner, outer, -outer, outer, top) for inner, outer, top in treads]
    boxes += [(-outer, -inner, -outer, outer, top) for inner, outer, top in treads]
    boxes += [(-inner, inner, inner, outer, top) for inner, outer, top in treads]
    boxes += [(-inner, inner, -outer, -inner, top) for inner, outer, top in treads]
    return Tile("stair-up", difficulty, np.array([*boxes, (-platform, platform, -platform, platform, -bottom)]))


def _obstacle(difficulty: float, rng: np.random.Generator) -> Tile:
    tallest = round(_truncate(0.05 + 0.2 * difficulty) / _HEIGHT_UNIT)
    heights = np.array([-tallest, -tallest // 2, tallest // 2, tallest])
    while True:
        cells = np.zeros((CELLS, CELLS), dtype=np.int8)
        sizes = 10 + 4 * rng.integers(3, size=(20, 2))
        corners = 4 * rng.integers((CELLS - sizes + 3) // 4)
        paint(np.stack([corners, corners + sizes], axis=2).reshape(-1, 4), heights[rng.integers(4, size=20)], cells)
        cells[25:55, 25:55] = 0
        if len(boxes := cover(cells)) <= MOST_BOXES:
            return Tile("obstacle", difficulty, boxes * [*[CELL] * 4, _HEIGHT_UNIT] - [*[HALF_TILE] * 4, 0])


@_remembered
def _flat(difficulty: float) -> Tile:
    return Tile("flat", difficulty, np.array([(-HALF_TILE, HALF_TILE, -HALF_TILE, HALF_TILE, 0.0)]))


def _bumps(difficulty: float, rng: np.random.Generator) -> Tile:
    """The ground of Roll-Drop's noise test, the same at every difficulty."""
    surface = np.zeros((NODES, NODES))
    surface[1:-1, 1:-1] = rng.uniform(-0.025, 0.025, (NODES - 2, NODES - 2))
    return Tile("bumps", difficulty, np.empty((0, 5)), surface)


@_remembered
def _soft(difficulty: float) -> Tile:
    return replace(_flat(difficulty), terrain="soft", sinkage=0.01 + 0.05 * difficulty / MAX_DIFFICULTY)


# Seeds depend on a terrain's place here, so a new one goes last.
BUILDERS: dict[str, Callable[[float, np.random.Generator], Tile]] = {
    "smooth-slope": _smooth_slope,
    "rough-slope": _rough_slope,
    "stair-up": lambda difficulty, rng: _stair_up(difficulty),
    "stair-down": lambda difficulty, rng: _stair_down(difficulty),
    "obstacle": _obstacle,
    "flat": lambda difficulty, rng: _flat(difficulty),
    "bumps": _bumps,
    "soft": lambda difficulty, rng: _soft(difficulty),
}
TERRAINS = tuple(BUILDERS)
ROUGH_TERRAINS = TERRAINS[:5]
