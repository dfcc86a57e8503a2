"""Tiles as one triangle mesh, for an engine that holds all robots in one world."""

import math
from collections.abc import Sequence

import numpy as np

from tert_gym.terrain.tile import CELL, CELLS, DEPTH, HALF_TILE, Tile

REACH = 28.0  # m of ground around each tile's centre: more than 20 s of walking
_RIM_LINES = np.arange(-REACH, REACH + 1, 2 * HALF_TILE)  # engines handle huge triangles badly


def world_mesh(tiles: Sequence[Tile]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Float32 vertices (v, 3), uint32 triangles (t, 3), and origins (tiles, 3).

    Triangles run anticlockwise seen from outside. Every rim is at height 0.
    A point of a tile lies at its own coordinates plus that tile's origin.
    """
    side = math.ceil(math.sqrt(len(tiles)))
    places = np.array([divmod(index, side) for index in range(len(tiles))]) - side // 2
    origins = np.column_stack([2 * REACH * places, [-tile.rim for tile in tiles]])
    vertices, triangles, used = [], [], 0
    for tile, origin in zip(tiles, origins, strict=True):
        points, corners = np.unique(_quads(tile).reshape(-1, 3).round(6), axis=0, return_inverse=True)
        quads = corners.reshape(-1, 4) + used
        vertices.append(points + origin)
        triangles += [quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]]
        used += len(points)
    return np.vstack(vertices).astype(np.float32), np.vstack(triangles).astype(np.uint32), origins


def _quads(tile: Tile) -> np.ndarray:
    """(k, 4, 3) corners. Each is split from its first corner to its third."""
    rim = _sheet(_RIM_LINES, _RIM_LINES, tile.rim)
    rim = rim[np.abs(rim.mean(axis=1)[:, :2]).max(axis=1) > HALF_TILE]
    if tile.surface is not None:
        lines, s = np.linspace(-HALF_TILE, HALF_TILE, len(tile.surface)), tile.surface
        corners = np.stack([s[:-1, :-1], s[1:, :-1], s[1:, 1:], s[:-1, 1:]], axis=2)
        facing_y = _skirts(lines, s.T, tile.rim)[:, ::-1][..., [1, 0, 2]]
        return np.vstack([rim, _sheet(lines, lines, corners), _skirts(lines, s, tile.rim), facing_y])
    x, y, tops = _patches(tile)
    facing_y = _risers(y, x, tops.T, tile.rim)[:, ::-1][..., [1, 0, 2]]  # swapping two axes turns a face round
    return np.vstack([rim, _sheet(x, y, tops[..., None]), _risers(x, y, tops, tile.rim), facing_y])


def _patches(tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lines of x and of y at which the boxes' height changes, and the heights between them."""
    if tile.cells is not None:
        x = y = np.arange(CELLS + 1) * CELL - HALF_TILE
        cells = tile.cells.astype(float)
    else:
        x, y = (np.unique([-HALF_TILE, HALF_TILE, *tile.boxes[:, axis : axis + 2].ravel()]) for axis in (0, 2))
        cells = np.full((len(x) - 1, len(y) - 1), tile.rim - DEPTH)
        for box in tile.boxes[np.argsort(tile.boxes[:, 4])]:
            cells[slice(*x.searchsorted(box[:2])), slice(*y.searchsorted(box[2:4]))] = box[4]
    xs, ys = (np.flatnonzero(np.r_[True, (np.diff(c, axis=0) != 0).any(axis=1)]) for c in (cells, cells.T))
    return x[[*xs, -1]], y[[*ys, -1]], cells[np.ix_(xs, ys)]


def _skirts(lines: np.ndarray, surface: np.ndarray, rim: float) -> np.ndarray:
    """The walls between a surface's two edges of constant x and the rim."""
    level, walls = np.full(len(lines), rim), []
    for x, before, after in ((-HALF_TILE, level, surface[0]), (HALF_TILE, surface[-1], level)):
        is_apart = np.abs(before - after) > 1e-5
        j = np.flatnonzero(is_apart[:-1] | is_apart[1:])
        corners = [
            (lines[j], after[j]),
            (lines[j + 1], after[j + 1]),
            (lines[j + 1], before[j + 1]),
            (lines[j], before[j]),
        ]
        walls.append(np.stack([np.column_stack([np.full(len(j), x), *corner]) for corner in corners], axis=1))
    return np.vstack(walls)


def _sheet(x: np.ndarray, y: np.ndarray, heights: np.ndarray | float) -> np.ndarray:
    """The squares between these lines. `heights` broadcast to (x squares, y squares, 4 corners)."""
    xs, ys = np.stack([x[:-1], x[1:], x[1:], x[:-1]], axis=1), np.stack([y[:-1], y[:-1], y[1:], y[1:]], axis=1)
    return np.stack(np.broadcast_arrays(xs[:, None], ys[None], heights), axis=3).reshape(-1, 4, 3)


def _risers(x: np.ndarray, y: np.ndarray, tops: np.ndarray, rim: float) -> np.ndarray:
    """The walls on the lines of constant x, each facing its lower side."""
    padded = np.pad(tops, ((1, 1), (0, 0)), constant_values=rim)
    i, j = np.nonzero(np.abs(np.diff(padded, axis=0)) > 1e-5)
    before, after = padded[i, j], padded[i + 1, j]
    corners = [(y[j], after), (y[j + 1], after), (y[j + 1], before), (y[j], before)]
    return np.stack([np.column_stack([x[i], *corner]) for corner in corners], axis=1)
