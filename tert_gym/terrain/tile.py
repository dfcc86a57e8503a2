"""One `Tile` feeds every engine, the viewer and the height scan. Coordinates are metres from its centre."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from tert_gym.checks import as_numbers, check_number
from tert_gym.terrain.cover import paint

HALF_TILE = 4.0
CELL, CELLS = 0.1, 80  # the edges of our own boxes lie on this grid
NODES, FINE_NODES = 41, 81  # along a side of our own surfaces, and of a user's
MAX_SAMPLES, MAX_BOXES = 2048, 256
MAX_RELIEF, MAX_HEIGHT = 8.0, 100.0  # m from the lowest point to the highest, and from zero
WORLD_EDGE = 100.0  # level ground reaches this far
DEPTH = 3.0  # solid ground reaches at least this far below the rim
TROTTING_LOAD = 61.0  # N on a foot: half of the robot's weight
_DAMPING_RATIO = 0.3  # of soft ground under that load; more would keep a foot from sinking within its stance
_MAX_PIECES = 1024  # boxes, with the floor that lies between a user's holes
_CENTRE_AND_HALF = np.array([(0.5, 0.5), (-0.5, 0.5)])
_WHOLE_WORLD = np.array([(-WORLD_EDGE, WORLD_EDGE, -WORLD_EDGE, WORLD_EDGE, 0)])
_RIM = np.array(
    [
        (HALF_TILE, WORLD_EDGE, -WORLD_EDGE, WORLD_EDGE, 0),
        (-WORLD_EDGE, -HALF_TILE, -WORLD_EDGE, WORLD_EDGE, 0),
        (-HALF_TILE, HALF_TILE, HALF_TILE, WORLD_EDGE, 0),
        (-HALF_TILE, HALF_TILE, -WORLD_EDGE, -HALF_TILE, 0),
    ]
)


@dataclass(frozen=True, eq=False)
class Tile:
    """The ground of one episode: either boxes or a surface, inside a level rim.

    Attributes:
        boxes: (k, 5) rows of x_min, x_max, y_min, y_max, top. The ground is the highest box at each point.
        surface: (41, 41) or (81, 81) heights indexed [x, y], or None. Each square is split from its (i, j) corner to
            its (i + 1, j + 1) corner.
        rim: the height of the level ground beyond the edge.
        sinkage: how far a trotting foot sinks into it, in metres. Only level ground can be soft.
    """

    terrain: str
    difficulty: float
    boxes: np.ndarray
    surface: np.ndarray | None = None
    rim: float = 0.0
    sinkage: float = 0.0

    @classmethod
    def from_heights(cls, heights: Any, rim: float | None = None) -> Self:
        """A surface through evenly spaced samples, resampled to 10 cm.

        Args:
            heights: metres, indexed [x, y] from -4 m to 4 m, with up to 2,048 samples a side. Robots walk towards +x.
            rim: the height of the level ground beyond the edge. By default the median of the +x edge.
        """
        check_map_shape("heights", np.shape(heights))
        samples = as_numbers("heights", heights)
        _check_heights(samples)
        surface = _resampled(_resampled(samples).T).T
        return cls(
            "custom", 0.0, np.empty((0, 5)), surface, _checked_rim(np.median(surface[-1]) if rim is None else rim)
        )

    @classmethod
    def from_boxes(cls, boxes: Any, rim: float = 0.0) -> Self:
        """Ground with vertical sides. Its height is that of the highest box at each point, and `rim` where none is.

        Args:
            boxes: up to 256 rows of x_min, x_max, y_min, y_max and top, in metres. A top below `rim` makes a hole.
                What lies beyond 4 m from the centre is cut off.
            rim: the height of the level ground around the boxes, and beyond the edge.
        """
        if len(shape := np.shape(boxes)) and shape[0] > MAX_BOXES:
            raise ValueError(f"a tile takes up to {MAX_BOXES} boxes, not {shape[0]:,}")
        rows, rim = as_numbers("boxes", boxes).copy(), _checked_rim(rim)
        if rows.size and shape[1:] != (5,):
            raise ValueError(f"boxes has shape {shape}; it must be (k, 5), as x_min, x_max, y_min, y_max and top")
        rows = rows.reshape(-1, 5)
        if len(reversed_rows := np.flatnonzero((rows[:, 0] >= rows[:, 1]) | (rows[:, 2] >= rows[:, 3]))):
            box = rows[reversed_rows[0]].tolist()
            raise ValueError(f"the box {box} has no area; write it as x_min, x_max, y_min, y_max and top")
        _check_heights(np.append(rows[:, 4], rim))
        rows[:, :4] = rows[:, :4].round(6).clip(-HALF_TILE, HALF_TILE)
        rows = rows[(rows[:, 0] < rows[:, 1]) & (rows[:, 2] < rows[:, 3])]
        floor = [(*piece, rim) for piece in _around(rows[rows[:, 4] < rim])]
        if len(floor) + len(rows) > _MAX_PIECES:
            raise ValueError(f"these holes cut the floor into {len(floor):,} pieces; use fewer, or Tile.from_heights")
        return cls("custom", 0.0, np.vstack([np.reshape(floor, (-1, 5)), rows]), rim=rim)

    @cached_property
    def bounds(self) -> np.ndarray:
        """(k + 4, 2, 3) lowest and highest corner of every box, the four of the rim first. Soft ground is one box."""
        # A sunken foot would strike the seams.
        outside = _WHOLE_WORLD if self.sinkage else _RIM
        boxes = np.concatenate([outside, self.boxes[: 0 if self.sinkage else None]])
        boxes[: len(outside), 4] = self.rim
        lowest = boxes[:, 4].min() if self.surface is None else self.surface.min()
        corners = boxes[:, [[0, 2, 4], [1, 3, 4]]]
        corners[:, 0, 2] = min(self.rim - DEPTH, lowest - 1)
        return np.ascontiguousarray(corners)

    @cached_property
    def solids(self) -> np.ndarray:
        """(k + 4, 2, 3) centre and half size of the same boxes."""
        return _CENTRE_AND_HALF @ self.bounds

    @property
    def spring(self) -> tuple[float, float]:
        """Soft ground's N/m and N·s/m under one foot."""
        stiffness = TROTTING_LOAD / self.sinkage
        return stiffness, 2 * _DAMPING_RATIO * np.sqrt(stiffness * TROTTING_LOAD / 9.81)

    @property
    def cells(self) -> np.ndarray | None:
        """(80, 80) heights of the boxes, indexed [x, y]. None for a surface, or if an edge is off that grid."""
        if self._on_grid is None:
            return None
        paint(*self._on_grid, cells := np.full((CELLS, CELLS), self.rim - DEPTH, dtype=np.float32))
        return cells

    @cached_property
    def _on_grid(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The boxes' edges in cells, and their tops, from the lowest up."""
        if self.surface is not None:
            return None
        boxes = self.boxes[self.boxes[:, 4].argsort()]
        whole = np.rint(edges := (boxes[:, :4] + HALF_TILE) / CELL)
        if np.abs(edges - whole).max(initial=0) > 1e-4:
            return None
        return np.minimum(np.maximum(whole, 0), CELLS).astype(int), boxes[:, 4].copy()


def check_map_shape(name: object, shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or not 1 <= min(shape) <= max(shape) <= MAX_SAMPLES:
        raise ValueError(f"{name} has shape {shape}; a height map has two sides, each of 1 to {MAX_SAMPLES:,} samples")


def _check_heights(heights: np.ndarray) -> None:
    low, high = heights.min(), heights.max()
    if high - low > MAX_RELIEF or max(-low, high) > MAX_HEIGHT:
        raise ValueError(
            f"the heights run from {low:g} to {high:g}, so they cannot be metres: a tile may rise by {MAX_RELIEF:g} m, "
            f"within {MAX_HEIGHT:g} m of zero. Scale them, if they are grey levels or millimetres"
        )


def _checked_rim(rim: Any) -> float:
    check_number("rim", rim, -MAX_HEIGHT, MAX_HEIGHT)
    return float(rim)


def _resampled(samples: np.ndarray) -> np.ndarray:
    """Along the first axis, in straight lines between the samples."""
    places = np.linspace(0, len(samples) - 1, FINE_NODES)
    before = np.floor(places).astype(int)
    after, share = np.minimum(before + 1, len(samples) - 1), (places - before)[:, None]
    return samples[before] + share * (samples[after] - samples[before])


def _around(holes: np.ndarray) -> list[tuple[float, float, float, float]]:
    """Rectangles that cover the tile but for the holes. A sweep along x lets each run on while its gap lasts."""
    pieces: list[tuple[float, float, float, float]] = []
    began: dict[tuple[float, float], float] = {}  # the x at which each open stretch of y began
    for x, next_x in pairwise([*np.unique([-HALF_TILE, HALF_TILE, *holes[:, :2].ravel()]).tolist(), np.inf]):
        gaps, y = [], -HALF_TILE
        if x < HALF_TILE:
            cut = sorted(holes[(holes[:, 0] <= x) & (holes[:, 1] >= next_x), 2:4].tolist())
            for low, high in [*cut, (HALF_TILE, HALF_TILE)]:
                if low > y:
                    gaps.append((y, low))
                y = max(y, high)
        pieces += [(start, x, *gap) for gap, start in began.items() if gap not in gaps]
        began = {gap: began.get(gap, x) for gap in gaps}
    return pieces
