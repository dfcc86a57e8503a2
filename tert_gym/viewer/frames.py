"""What a large batch's `render` returns."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

DRAWN_AT_ONCE = 16


class Frames(Sequence[Any]):
    """An image of each robot. Those past the first 16 are drawn when they are read, which is seldom."""

    def __init__(self, count: int, draw: Callable[[int], Any]) -> None:
        self._robots, self._draw = range(count), cache(draw)
        for robot in self._robots[:DRAWN_AT_ONCE]:
            self._draw(robot)

    def __len__(self) -> int:
        return len(self._robots)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._robots[index]
        return tuple(map(self._draw, chosen)) if isinstance(chosen, range) else self._draw(chosen)
