"""From a grid of heights to a few boxes."""

import numba
import numpy as np


def cover(cells: np.ndarray) -> np.ndarray:
    """(k, 5) boxes, in the grid's own units, whose tops give `cells`. One may run on beneath higher ground."""
    boxes = _boxes(cells, np.unique(cells))
    # Neighbours in the list are neighbours on the ground, which keeps an engine's bounding volumes tight.
    boxes.sort(key=lambda box: ((box[0] + box[1]) // 40, box[2] + box[3]))
    return np.array(boxes)


@numba.njit(cache=True)
def _boxes(cells: np.ndarray, heights: np.ndarray) -> list[tuple]:
    boxes = []
    for height in heights:
        uncovered = cells == height
        for x0 in range(cells.shape[0]):
            for y0 in range(cells.shape[1]):
                if uncovered[x0, y0]:
                    y1 = _reach_along_y(cells[x0], uncovered[x0], y0, height)
                    x1 = _reach_along_x(cells[:, y0:y1], uncovered[:, y0:y1], x0, height)
                    uncovered[x0:x1, y0:y1] = False
                    boxes.append((x0, x1, y0, y1, np.int64(height)))
    return boxes


@numba.njit(cache=True)
def _reach_along_y(cells: np.ndarray, uncovered: np.ndarray, start: int, height: int) -> int:
    """Just past the last uncovered cell that comes before any lower one."""
    end = start
    for y in range(start, len(cells)):
        if cells[y] < height:
            break
        if uncovered[y]:
            end = y + 1
    return end


@numba.njit(cache=True)
def _reach_along_x(rows: np.ndarray, uncovered: np.ndarray, start: int, height: int) -> int:
    """The same for whole rows."""
    end = start
    for x in range(start, len(rows)):
        if rows[x].min() < height:
            break
        if uncovered[x].any():
            end = x + 1
    return end
