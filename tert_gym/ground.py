"""Exact ground heights under a batch of robots, each on its own tile."""

import numpy as np

from tert_gym.terrain import CELL, CELLS, HALF_TILE, NODE_SPACING, NODES, Tile

_WIDTH = CELLS + 2  # a border of one cell stands for all the ground beyond the edge


class Ground:
    def __init__(self, count: int) -> None:
        self._table = np.zeros((count, _WIDTH, _WIDTH), dtype=np.float32)
        self._sloped = np.zeros(count, dtype=bool)

    def lay(self, robot: int, tile: Tile) -> None:
        self._table[robot] = tile.rim
        self._sloped[robot] = tile.surface is not None
        if tile.surface is None:
            self._table[robot, 1:-1, 1:-1] = tile.cells
        else:
            self._table[robot, :NODES, :NODES] = tile.surface

    def heights(self, robots: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """World z (n, k) in metres at the world points x, y (n, k), row i on the tile of `robots[i]`."""
        x, y = x.astype(np.float32, copy=False), y.astype(np.float32, copy=False)
        starts = robots.astype(np.int32)[:, None] * _WIDTH**2
        sloped = self._sloped[robots]
        heights = np.empty(x.shape, dtype=np.float32)
        for rows, look_up in ((sloped, self._on_surface), (~sloped, self._on_boxes)):
            if rows.any():
                heights[rows] = look_up(starts[rows], x[rows], y[rows])
        return heights

    # The two look-ups own their x and y, and work in place: they are the task's hottest code.

    def _on_boxes(self, starts: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        for values in (x, y):
            values *= 1 / CELL
            values += HALF_TILE / CELL + 1
            values.clip(0, _WIDTH - 1, out=values)
        return self._table.take(_flat_index(starts, x, y))

    def _on_surface(self, starts: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        for values in (x, y):
            values *= 1 / NODE_SPACING
            values += HALF_TILE / NODE_SPACING
            values.clip(0, NODES - 1, out=values)
        corner = _flat_index(starts, x, y)
        x -= np.floor(x)
        y -= np.floor(y)
        first = self._table.take(corner)
        middle = self._table.take(corner + (x > y) * np.int32(_WIDTH - 1) + 1)
        last = self._table.take(corner + (_WIDTH + 1))
        return first + np.maximum(x, y) * (middle - first) + np.minimum(x, y) * (last - middle)


def _flat_index(starts: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    index = x.astype(np.int32)
    index *= _WIDTH
    index += y.astype(np.int32)
    index += starts
    return index
