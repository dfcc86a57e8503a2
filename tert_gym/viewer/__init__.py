"""Pictures of a task. OpenGL and MuJoCo load only when the first is drawn."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.error import ClosedEnvironmentError

from tert_gym.state import Snapshot
from tert_gym.task import Task
from tert_gym.terrain import Tile
from tert_gym.viewer.frames import DRAWN_AT_ONCE, Frames

if TYPE_CHECKING:
    from tert_gym.viewer.camera import Camera


class Viewer:
    """Draws as the task's `render_mode` says: into (height, width, 3) images, into a window, or not at all."""

    def __init__(self, task: Task) -> None:
        self._task, self._mode = task, task.options.render_mode
        self._camera: Camera | None = None
        self._closed = False

    def render(self, index: int = 0) -> np.ndarray | None:
        if self._mode is None:
            return None
        self._task.check_started()
        return self._draw(self._task.tiles[index], self._task.state, index)

    def render_batch(self) -> Sequence[Any] | None:
        """An image of each robot. A window shows the first robot."""
        if self._mode != "rgb_array":
            self.render()
            return None
        self._task.check_started()
        tiles, state = dict(self._task.tiles), self._task.state
        frames = Frames(self._task.count, lambda index: self._draw(tiles[index], state, index))
        return frames if len(frames) > DRAWN_AT_ONCE else tuple(frames)

    def update_window(self) -> None:
        if self._mode == "human":
            self.render()

    @property
    def window_closed(self) -> bool:
        """Whether the user has closed the window."""
        return self._camera is not None and self._camera.closed

    def take_keys(self) -> list[str]:
        """The characters typed into the window since the last call."""
        return [] if self._camera is None else self._camera.take_keys()

    def close(self) -> None:
        if self._camera is not None and not self._closed:
            self._camera.close()
        self._closed = True

    def _draw(self, tile: Tile, state: Snapshot, index: int) -> np.ndarray | None:
        if self._closed:
            raise ClosedEnvironmentError("this environment is closed, so it draws no more frames")
        if self._camera is None:
            from tert_gym.viewer.camera import Camera

            self._camera = Camera(self._task.options)
        return self._camera.draw(tile, state.rows(np.array([index])), index)
