"""What a person can do to walkers, and the keys for it. The window and the browser share both."""

from collections.abc import Callable, Sequence

import numpy as np

from tert_gym.config import MAX_COMMAND
from tert_zoo import steering
from tert_zoo.watching.walker import Walker

SPEEDS = (1.0, 0.5, 0.25, 0.1)  # shares of real time
KEYS_HELP = f"{steering.KEYS_HELP}, P push, Space pause, N next step, M slow motion, R reset"
KEY_NAMES = {"w": "Faster", "s": "Slower", "a": "Step left", "d": "Step right", "q": "Turn left", "e": "Turn right"}
KEY_NAMES |= {"x": "Stop", "p": "Push", " ": "Pause", "n": "Next step", "m": "Slow motion", "r": "Reset"}


class Controls:
    """The walkers follow their options' commands until a person steers, and then all follow that person's."""

    def __init__(self, walkers: Sequence[Walker], notify: Callable[[str], None]) -> None:
        self.walkers, self.is_paused, self.speed = walkers, False, SPEEDS[0]
        self.is_steered = False
        self.resets = self._owed_steps = 0
        self._side = 1
        ranges = np.array([each.policy.config.command_range or [[-MAX_COMMAND, MAX_COMMAND]] * 3 for each in walkers])
        low = ranges[..., 0].max(axis=0)  # what all of them trained on
        self._steering = steering.Steering(np.column_stack([low, np.maximum(ranges[..., 1].min(axis=0), low)]), notify)

    @property
    def command(self) -> np.ndarray:
        """(3,) forward m/s, sideways m/s and yaw rad/s."""
        return self._steering.command if self.is_steered else self.walkers[0].task.check_started().asked[0]

    def steer(self, command: Sequence[float] | np.ndarray) -> None:
        self._steering.set(command)
        self._hold()

    def press(self, key: str) -> None:
        if key in (*steering.KEYS, steering.STOP_KEY):
            self._steering.command = self.command
            self._steering.press(key)
            self._hold()
        elif key == "p":
            for walker in self.walkers:
                walker.push(self._side)
            self._side = -self._side
        elif key == " ":
            self.is_paused = not self.is_paused
        elif key == "n":
            self.is_paused, self._owed_steps = True, self._owed_steps + 1
        elif key == "m":
            self.speed = SPEEDS[(SPEEDS.index(self.speed) + 1) % len(SPEEDS)]
        elif key == "r":
            self.reset()

    def reset(self) -> None:
        self.resets += 1
        for walker in self.walkers:
            walker.reset()

    def may_step(self) -> bool:
        """Ask once before each step."""
        owed, self._owed_steps = self._owed_steps > 0, max(self._owed_steps - 1, 0)
        return owed or not self.is_paused

    def _hold(self) -> None:
        self.is_steered = True
        for walker in self.walkers:
            walker.task.commands.hold(self._steering.command)
