"""legged_gym's 8 m terrain tiles. One `Tile` feeds every engine, the renderer and the height scan.

Coordinates are metres from the tile's centre. Robots walk outward, so a pit goes up and a mound goes down.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

HALF_TILE = 4.0
CELL, CELLS = 0.1, 80  # box edges lie on this grid
NODE_SPACING, NODES = 0.2, 41  # the grid of a sloped surface
LEVELS = 10
MAX_DIFFICULTY = 0.9
MAX_BOXES = 64
WORLD_EDGE = 100.0  # level ground reaches this far
DEPTH = 3.0  # solid ground reaches this far below the rim
_HEIGHT_UNIT = 0.005


@dataclass(frozen=True, eq=False)
class Tile:
    """The ground of one episode: either boxes or a sloped surface, inside a level rim.

    Attributes:
        boxes: (k, 5) rows of x_min, x_max, y_min, y_max, top. The ground is the highest box at each point.
        surface: (41, 41) heights indexed [x, y], or None. Each square is split from its (i, j) corner to
            its (i + 1, j + 1) corner.
        rim: the height of the level ground beyond the edge.
    """

    terrain: str
    difficulty: float
    boxes: np.ndarray
    surface: np.ndarray | None = None
    rim: float = 0.0

    @cached_property
    def solids(self) -> np.ndarray:
        """(k + 4, 2, 3) centre and half size of every box, the four of the rim first."""
        near, far = HALF_TILE, WORLD_EDGE
        sides = [
            (near, far, -far, far),
            (-far, -near, -far, far),
            (-near, near, near, far),
            (-near, near, -far, -near),
        ]
        boxes = np.vstack([[(*side, self.rim) for side in sides], self.boxes])
        low = np.column_stack([boxes[:, 0], boxes[:, 2], np.full(len(boxes), self.rim - DEPTH)])
        high = boxes[:, [1, 3, 4]]
        return np.stack([(low + high) / 2, (high - low) / 2], axis=1)

    @cached_property
    def cells(self) -> np.ndarray:
        """(80, 80) heights of the boxes, indexed [x, y]."""
        cells = np.full((CELLS, CELLS), self.rim - DEPTH, dtype=np.float32)
        boxes = self.boxes[np.argsort(self.boxes[:, 4])]
        edges = np.rint((boxes[:, :4] + HALF_TILE) / CELL).astype(int).tolist()
        for (x0, x1, y0, y1), top in zip(edges, boxes[:, 4], strict=True):
            cells[x0:x1, y0:y1] = top
        return cells


def _truncate(height: float) -> float:
    """legged_gym stores heights as whole 5 mm units."""
    return int(height / _HEIGHT_UNIT) * _HEIGHT_UNIT


def _slope(grade: float) -> np.ndarray:
    tent = 1 - np.abs(np.linspace(-1, 1, NODES))
    return grade * np.minimum(HALF_TILE * np.outer(tent, tent), 1.5625)


def _smooth_slope(difficulty: float, rng: np.random.Generator) -> Tile:
    sign = 1 if rng.random() < 0.5 else -1
    return Tile("smooth-slope", difficulty, np.empty((0, 5)), _slope(sign * 0.4 * difficulty))


def _rough_slope(difficulty: float, rng: np.random.Generator) -> Tile:
    surface = _slope(0.4 * difficulty)
    surface[1:-1, 1:-1] += _HEIGHT_UNIT * rng.integers(-10, 11, (NODES - 2, NODES - 2))
    return Tile("rough-slope", difficulty, np.empty((0, 5)), surface)


def _steps(difficulty: float) -> list[tuple[float, float]]:
    """Half width and depth of the nine concentric steps, after the outer tread at the rim's height."""
    rise = _truncate(0.05 + 0.18 * difficulty)
    return [(HALF_TILE - 0.3 * step, rise * step) for step in range(10)]


def _stair_down(difficulty: float, rng: np.random.Generator) -> Tile:
    boxes = [(-half, half, -half, half, height) for half, height in _steps(difficulty)]
    return Tile("stair-down", difficulty, np.array(boxes))


def _stair_up(difficulty: float, rng: np.random.Generator) -> Tile:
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
        for (x, y), (length, width), height in zip(
            corners.tolist(), sizes.tolist(), heights[rng.integers(4, size=20)], strict=True
        ):
            cells[x : x + length, y : y + width] = height
        cells[25:55, 25:55] = 0
        boxes = _cover(cells)
        if len(boxes) <= MAX_BOXES:
            return Tile("obstacle", difficulty, boxes)


def _cover(cells: np.ndarray) -> np.ndarray:
    """Few boxes whose tops give `cells` (in height units). A box may run on beneath higher ground."""
    xs = [0, *(np.flatnonzero((cells[1:] != cells[:-1]).any(axis=1)) + 1).tolist(), CELLS]
    strips = cells[xs[:-1]]

    def bit_rows(mask: np.ndarray) -> list[int]:
        return [int.from_bytes(row, "little") for row in np.packbits(mask, axis=1, bitorder="little")]

    boxes = []
    for height in np.unique(strips).tolist():
        allowed, bare = bit_rows(strips >= height), bit_rows(strips == height)
        for first in range(len(bare)):
            while bare[first]:
                # From the first bare cell, reach as far along y as is of use, then as far along x.
                lowest = bare[first] & -bare[first]
                reach = allowed[first] & ~(allowed[first] + lowest) & -lowest
                y0, y1 = lowest.bit_length() - 1, (reach & bare[first]).bit_length()
                span, last = (1 << y1) - lowest, first
                for strip in range(first, len(bare)):
                    if allowed[strip] & span != span:
                        break
                    if bare[strip] & span:
                        bare[strip] &= ~span
                        last = strip
                boxes.append((xs[first], xs[last + 1], y0, y1, height))
    # Neighbours in the list are neighbours on the ground, which keeps an engine's bounding volumes tight.
    boxes.sort(key=lambda box: ((box[0] + box[1]) // 40, box[2] + box[3]))
    return np.array(boxes) * [CELL, CELL, CELL, CELL, _HEIGHT_UNIT] - [*[HALF_TILE] * 4, 0]


def _flat(difficulty: float, rng: np.random.Generator) -> Tile:
    return Tile("flat", difficulty, np.array([(-HALF_TILE, HALF_TILE, -HALF_TILE, HALF_TILE, 0.0)]))


def _bumps(difficulty: float, rng: np.random.Generator) -> Tile:
    """The ground of Roll-Drop's noise test, the same at every difficulty."""
    surface = np.zeros((NODES, NODES))
    surface[1:-1, 1:-1] = rng.uniform(-0.025, 0.025, (NODES - 2, NODES - 2))
    return Tile("bumps", difficulty, np.empty((0, 5)), surface)


_BUILDERS: dict[str, Callable[[float, np.random.Generator], Tile]] = {
    "smooth-slope": _smooth_slope,
    "rough-slope": _rough_slope,
    "stair-up": _stair_up,
    "stair-down": _stair_down,
    "obstacle": _obstacle,
    "flat": _flat,
    "bumps": _bumps,
}
TERRAINS = tuple(_BUILDERS)
ROUGH_TERRAINS = tuple(name for name in TERRAINS if name not in ("flat", "bumps"))


def make_tile(terrain: str, difficulty: float, rng: np.random.Generator) -> Tile:
    return _BUILDERS[terrain](difficulty, rng)
