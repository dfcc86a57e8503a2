"""The command that a person gives by keys, sliders or sticks, kept within what the policy trained on."""

from collections.abc import Callable
from typing import Any

import numpy as np

# The axis that each key changes, and by how much.
KEYS = {"w": (0, 0.1), "s": (0, -0.1), "a": (1, 0.1), "d": (1, -0.1), "q": (2, 0.2), "e": (2, -0.2)}
STOP_KEY = "x"
KEYS_HELP = "W/S faster and slower, A/D sideways, Q/E turn, X stop"
_AXES = (("forward speed", "m/s"), ("sideways speed", "m/s"), ("turning", "rad/s"))
_DEAD_ZONE = 0.1  # of a stick's travel


class Steering:
    """`command` (3,) is forward m/s, sideways m/s and yaw rad/s. `notify` hears whenever it had to be limited."""

    def __init__(self, command_range: Any, notify: Callable[[str], None]) -> None:
        self._low, self._high = np.array(command_range, dtype=float).T
        self._notify = notify
        self.slowest = np.zeros(3).clip(self._low, self._high)
        self.command = self.slowest

    def set(self, command: Any) -> None:
        wanted = np.round(np.asarray(command, dtype=float), 6)
        self.command = wanted.clip(self._low, self._high)
        for axis in np.flatnonzero(self.command != wanted):
            (name, unit), low, high = _AXES[axis], self._low[axis], self._high[axis]
            self._notify(
                f"{name} is limited to {self.command[axis]:g} {unit}: the policy trained on {low:g} to {high:g}"
            )

    def press(self, key: str) -> None:
        """A key that does not steer is ignored."""
        if key == STOP_KEY:
            self.set(np.zeros(3))
        elif key in KEYS:
            axis, step = KEYS[key]
            self.set(self.command + step * np.eye(3)[axis])

    def with_sticks(self, sticks: np.ndarray) -> np.ndarray:
        """(3,) sticks from -1 to 1 reach the ends of the range. Moving one takes over, and clears the keys' command."""
        travel = ((np.abs(sticks) - _DEAD_ZONE) / (1 - _DEAD_ZONE)).clip(0, 1)
        if not travel.any():
            return self.command
        self.command = self.slowest
        return self.slowest + travel * (np.where(sticks > 0, self._high, self._low) - self.slowest)
