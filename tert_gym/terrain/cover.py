"""From a grid of heights to a few boxes, and back."""

import numpy as np

from tert_gym.compiling import Kernel, inlined


def cover(cells: np.ndarray) -> np.ndarray:
    """(k, 5) boxes, in the grid's own whole units, whose tops give `cells`. One may run on beneath higher ground."""
    boxes = np.empty((cells.size, 5), dtype=int)
    lowest = int(cells.min())
    heights = np.flatnonzero(np.bincount(cells.ravel().astype(int) - lowest)) + lowest  # faster than `unique`
    boxes = boxes[: _cover(cells, heights, np.ones(cells.shape, dtype=bool), boxes)]
    # Neighbours in the list are neighbours on the ground, which keeps an engine's bounding volumes tight.
    return boxes[np.lexsort((boxes[:, 2] + boxes[:, 3], (boxes[:, 0] + boxes[:, 1]) // 40))]


@Kernel
def paint(edges: np.ndarray, tops: np.ndarray, cells: np.ndarray) -> None:
    """Sets each rectangle of (k, 4) `edges` to its top, one after another."""
    for index, top in enumerate(tops):
        for x in range(edges[index, 0], edges[index, 1]):
            row = cells[x, edges[index, 2] : edges[index, 3]]
            for y in range(len(row)):
                row[y] = top


@Kernel
def _cover(cells: np.ndarray, heights: np.ndarray, uncovered: np.ndarray, boxes: np.ndarray) -> int:
    count = 0
    for height in heights:
        for x0 in range(cells.shape[0]):
            for y0 in range(cells.shape[1]):
                if cells[x0, y0] == height and uncovered[x0, y0]:
                    y1 = _reach_along_y(cells[x0], uncovered[x0], y0, height)
                    x1 = _reach_along_x(cells[:, y0:y1], uncovered[:, y0:y1], x0, height)
                    for x in range(x0, x1):
                        row, flags = cells[x, y0:y1], uncovered[x, y0:y1]
                        for y in range(len(row)):
                            flags[y] &= row[y] > height
                    for column, value in enumerate((x0, x1, y0, y1, height)):
                        boxes[count, column] = value
                    count += 1
    return count


@inlined
def _reach_along_y(cells: np.ndarray, uncovered: np.ndarray, start: int, height: int) -> int:
    """Just past the last uncovered cell of this height that comes before any lower one."""
    end = start
    for y in range(start, len(cells)):
        if cells[y] < height:
            break
        if cells[y] == height and uncovered[y]:
            end = y + 1
    return end


@inlined
def _reach_along_x(rows: np.ndarray, uncovered: np.ndarray, start: int, height: int) -> int:
    """The same for whole rows."""
    end = start
    for x in range(start, len(rows)):
        gains = False
        for y in range(rows.shape[1]):
            if rows[x, y] < height:
                return end
            gains |= rows[x, y] == height and uncovered[x, y]
        if gains:
            end = x + 1
    return end
