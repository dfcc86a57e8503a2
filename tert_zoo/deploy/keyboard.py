"""A terminal's keys, as the remote's buttons and as steps of the command."""

import os
import re
import select
import termios
import tty

from tert_zoo.deploy.controller import DAMP, LIE, RUN, STAND

BUTTON_KEYS = {"u": STAND, "r": RUN, "l": LIE, " ": DAMP, "b": DAMP}
_ARROWS = {"A": "w", "B": "s", "C": "e", "D": "q"}
_KEY = re.compile(r"\x1b[\[O][0-9;]*([A-Za-z~])|(.)", re.DOTALL)
_HELD_FOR = 0.2  # s after its last repeat. A terminal does not say when a key comes up


class Keyboard:
    """Reads a terminal without waiting for Enter, until it is closed."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._settings = descriptor, termios.tcgetattr(descriptor)
        tty.setcbreak(descriptor)  # which also discards what was typed ahead
        self._seen_at: dict[str, float] = {}
        self.hung_up = False

    def read(self, now: float) -> tuple[set[str], list[str]]:
        """The buttons that are held, and the other keys that were typed. At first, all but DAMP count as held."""
        if not self._seen_at:
            self._seen_at = dict.fromkeys((STAND, RUN, LIE), now)
        keys = [_ARROWS.get(arrow, plain.lower()) for arrow, plain in _KEY.findall(self._typed())]
        self._seen_at |= {BUTTON_KEYS[key]: now for key in keys if key in BUTTON_KEYS}
        held = {button for button, seen_at in self._seen_at.items() if now - seen_at < _HELD_FOR}
        return held, [key for key in keys if key not in BUTTON_KEYS]

    def close(self) -> None:
        if not self.hung_up and os.isatty(self._descriptor):
            termios.tcsetattr(self._descriptor, termios.TCSAFLUSH, self._settings)

    def _typed(self) -> str:
        if not select.select([self._descriptor], [], [], 0)[0]:
            return ""
        try:
            typed = os.read(self._descriptor, 1024)
        except OSError:
            typed = b""
        self.hung_up = not typed
        return typed.decode(errors="replace")


def is_ours(descriptor: int) -> bool:
    """Whether it is a terminal with us in its foreground. A job in the background that read it would be stopped."""
    try:
        return os.tcgetpgrp(descriptor) == os.getpgrp()
    except OSError:
        return False
