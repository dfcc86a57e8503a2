"""The desktop window."""

import time
import warnings
from collections import deque

from tert_gym import robot


class Window:
    """A window that shows frames no faster than real time."""

    def __init__(self, width: int, height: int) -> None:
        import glfw

        self._glfw = glfw
        with warnings.catch_warnings():
            warnings.simplefilter("error", glfw.GLFWError)
            glfw.init()
            glfw.default_window_hints()
            glfw.window_hint(glfw.SAMPLES, 4)
            self._handle = glfw.create_window(width, height, "tert", None, None)
            glfw.set_input_mode(self._handle, glfw.STICKY_KEYS, True)
        self._keys: deque[str] = deque(maxlen=100)
        glfw.set_char_callback(self._handle, lambda window, code: self._keys.append(chr(code).lower()))
        self.closed = False
        self._next_frame = time.monotonic()

    def make_current(self) -> None:
        self._glfw.make_context_current(self._handle)

    def size(self) -> tuple[int, int]:
        return self._glfw.get_framebuffer_size(self._handle)

    def take_keys(self) -> list[str]:
        return [self._keys.popleft() for _ in range(len(self._keys))]

    def show(self) -> None:
        glfw = self._glfw
        time.sleep(max(self._next_frame - time.monotonic(), 0))
        self._next_frame = time.monotonic() + robot.CONTROL_DT
        glfw.swap_interval(0)
        glfw.swap_buffers(self._handle)
        glfw.poll_events()
        if glfw.window_should_close(self._handle) or glfw.get_key(self._handle, glfw.KEY_ESCAPE):
            self.closed = True
            glfw.hide_window(self._handle)

    def free(self) -> None:
        self._glfw.destroy_window(self._handle)
