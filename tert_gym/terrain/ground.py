"""Exact ground heights under a batch of robots, each on its own tile."""

import numba
import numpy as np

from tert_gym.terrain.tile import CELL, CELLS, DEPTH, HALF_TILE, NODES, Tile

_WIDTH = CELLS + 2  # a border of one cell stands for all the ground beyond the edge
_CELL_GRID, _SURFACE, _BOX_LIST = range(3)  # what a table holds; its last entry is always the rim


class Ground:
    """Robots on one tile share one table of heights, so that a large batch's look-ups mostly hit the cache."""

    def __init__(self, count: int) -> None:
        self._table = np.zeros((count, _WIDTH, _WIDTH), dtype=np.float32)
        self._forms = np.zeros((count, 2), dtype=np.int32)  # of each table: what it holds, and its nodes or boxes
        self._slots = np.zeros(count, dtype=int)  # which table each robot reads
        self._free = list(range(count))[::-1]
        self._tiles: dict[int, Tile] = {}  # each robot's
        self._shared: dict[Tile, tuple[int, set[int]]] = {}  # each tile's slot, and the robots on it

    def lay(self, robot: int, tile: Tile) -> None:
        self._leave(robot)
        self._tiles[robot] = tile
        if tile not in self._shared:
            self._shared[tile] = self._fill(self._free.pop(), tile), set()
        self._slots[robot], robots = self._shared[tile]
        robots.add(robot)

    def _leave(self, robot: int) -> None:
        if (tile := self._tiles.pop(robot, None)) is not None:
            slot, robots = self._shared[tile]
            robots.remove(robot)
            if not robots:
                del self._shared[tile]
                self._free.append(slot)

    def _fill(self, slot: int, tile: Tile) -> int:
        self._table[slot] = tile.rim
        if tile.surface is not None:
            self._forms[slot] = _SURFACE, (nodes := len(tile.surface))
            self._table[slot, :nodes, :nodes] = tile.surface
        elif (cells := tile.cells) is not None:
            self._forms[slot] = _CELL_GRID, 0
            self._table[slot, 1:-1, 1:-1] = cells
        else:
            self._forms[slot] = _BOX_LIST, len(tile.boxes)
            self._table[slot].flat[: tile.boxes.size] = tile.boxes.ravel()
        return slot

    def heights(self, robots: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """World z (n, k) in metres at the world points x, y (n, k), row i on the tile of `robots[i]`."""
        both = (x, y) if np.shape(x) == np.shape(y) else np.broadcast_arrays(x, y)
        x, y = np.array(both, dtype=np.float32, order="C")
        return _at_points(self._table, self._forms, self._slots[robots], x, y)

    def scan(
        self, robots: np.ndarray, origins: np.ndarray, drop: float, headings: np.ndarray, offsets: np.ndarray
    ) -> np.ndarray:
        """How far points `drop` below `origins` (n, o, 3) lie above the ground at `offsets` (k, 2) from them.

        Gives (n, o × k) float32 metres, within ±1. Each robot's offsets are turned by its heading.
        """
        given = origins.astype(np.float32, order="C"), np.float32(drop), np.ascontiguousarray(headings), offsets
        return _above_offsets(self._table, self._forms, self._slots[robots], *given)


# The look-ups are the task's hottest code, so they are compiled. Every number in them is a float32.
_PER_CELL, _CENTRE_CELL, _LAST_CELL = np.array([1 / CELL, HALF_TILE / CELL + 1, _WIDTH - 1], np.float32)


@numba.njit(cache=True)
def _at_points(tables: np.ndarray, forms: np.ndarray, slots: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    heights, corners = np.empty_like(x), np.empty(x.shape[1], dtype=np.uint32)
    for row, index in enumerate(slots):
        _look_up(tables[index].ravel(), forms[index, 0], forms[index, 1], x[row], y[row], corners, heights[row])
    return heights


@numba.njit(cache=True)
def _above_offsets(
    tables: np.ndarray,
    forms: np.ndarray,
    slots: np.ndarray,
    origins: np.ndarray,
    drop: np.float32,
    headings: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    count, size = origins.shape[1], len(offsets)
    above, corners = np.empty((len(slots), count * size), dtype=np.float32), np.empty(count * size, dtype=np.uint32)
    ahead, left = offsets[:, 0].copy(), offsets[:, 1].copy()
    x, y, heights = np.empty_like(above[0]), np.empty_like(above[0]), np.empty_like(above[0])
    for row, index in enumerate(slots):
        cos, sin = np.float32(np.cos(headings[row])), np.float32(np.sin(headings[row]))
        for origin in range(count):
            start = np.uint64(origin * size)
            for point in range(np.uint64(size)):
                x[start + point] = origins[row, origin, 0] + (cos * ahead[point] - sin * left[point])
                y[start + point] = origins[row, origin, 1] + (sin * ahead[point] + cos * left[point])
        _look_up(tables[index].ravel(), forms[index, 0], forms[index, 1], x, y, corners, heights)
        for origin in range(count):
            start, z = np.uint64(origin * size), origins[row, origin, 2] - drop
            for point in range(np.uint64(size)):
                above[row, start + point] = min(max(z - heights[start + point], np.float32(-1)), np.float32(1))
    return above


@numba.njit(cache=True)
def _look_up(
    table: np.ndarray, form: int, size: int, x: np.ndarray, y: np.ndarray, corners: np.ndarray, heights: np.ndarray
) -> None:
    """Overwrites all the arrays but `table`."""
    if form == _CELL_GRID:
        _at_corners(table, _PER_CELL, _CENTRE_CELL, _LAST_CELL, x, y, corners, heights)
    elif form == _BOX_LIST:
        _on_boxes(table[: 5 * size].reshape(size, 5), table[-1], x, y, heights)
    elif size == NODES:  # our own surfaces meet the rim
        _on_surface(table, size, x, y, corners, heights)
    else:
        beyond = np.maximum(np.abs(x), np.abs(y)) > HALF_TILE
        _on_surface(table, size, x, y, corners, heights)
        for point in range(len(x)):
            if beyond[point]:
                heights[point] = table[-1]


@numba.njit(cache=True)
def _on_boxes(boxes: np.ndarray, rim: np.float32, x: np.ndarray, y: np.ndarray, heights: np.ndarray) -> None:
    for point in range(len(x)):
        heights[point] = -np.inf if max(abs(x[point]), abs(y[point])) <= HALF_TILE else rim
    for box in range(len(boxes)):
        x0, x1, y0, y1, top = boxes[box, 0], boxes[box, 1], boxes[box, 2], boxes[box, 3], boxes[box, 4]
        for point in range(len(x)):
            is_over = (x[point] >= x0) & (x[point] <= x1) & (y[point] >= y0) & (y[point] <= y1)
            heights[point] = top if is_over & (top > heights[point]) else heights[point]
    for point in range(len(x)):
        if heights[point] == -np.inf:
            heights[point] = rim - DEPTH


@numba.njit(cache=True)
def _at_corners(
    table: np.ndarray,
    scale: np.float32,
    centre: np.float32,
    last: np.float32,
    x: np.ndarray,
    y: np.ndarray,
    corners: np.ndarray,
    heights: np.ndarray,
) -> None:
    """Leaves each point's place in its square in `x` and `y`. Arithmetic has its own loop, which is vectorised."""
    for point in range(len(x)):
        along, across = _clip(x[point] * scale + centre, last), _clip(y[point] * scale + centre, last)
        i, j = np.floor(along), np.floor(across)
        x[point], y[point], corners[point] = along - i, across - j, np.int32(i * np.float32(_WIDTH) + j)
    for point in range(len(x)):
        heights[point] = table[corners[point]]


@numba.njit(cache=True)
def _on_surface(
    table: np.ndarray, nodes: int, x: np.ndarray, y: np.ndarray, corners: np.ndarray, heights: np.ndarray
) -> None:
    last = nodes - 1
    _at_corners(
        table, np.float32(last / (2 * HALF_TILE)), np.float32(last / 2), np.float32(last), x, y, corners, heights
    )
    middle, far = np.empty_like(x), np.empty_like(x)
    for point in range(len(x)):
        far[point] = table[np.uint32(corners[point] + _WIDTH + 1)]
    for point in range(len(x)):
        corners[point] += _WIDTH if x[point] > y[point] else 1
    for point in range(len(x)):
        middle[point] = table[corners[point]]
    for point in range(len(x)):
        more, less = (x[point], y[point]) if x[point] > y[point] else (y[point], x[point])
        heights[point] = heights[point] + more * (middle[point] - heights[point]) + less * (far[point] - middle[point])


@numba.njit(cache=True)
def _clip(value: np.float32, highest: np.float32) -> np.float32:
    """NaN becomes 0, since compiled code does not check its indices."""
    return min(value, highest) if value > 0 else np.float32(0)
