"""The velocities that each robot is asked to follow."""

from typing import Any

import numpy as np

from tert_gym.checks import as_numbers
from tert_gym.config import MAX_COMMAND, Options


class Commands:
    def __init__(self, count: int, options: Options) -> None:
        self._ranges, self._standing_share = options.command_ranges(), options.standing_share()
        self._straight_share = options.straight_probability
        self.asked = np.zeros((count, 3))  # as last shown, without the steering that holds the heading
        self._drawn = np.zeros((count, 3))
        self._given = np.full((count, 3), np.nan)  # by `hold`
        self._any_given = False
        self._held_heading = np.zeros(count)

    def start(self, robot: int, rng: np.random.Generator) -> None:
        """Robots start facing +x."""
        self.asked[robot] = self._held_heading[robot] = 0
        self.redraw(robot, rng)

    def redraw(self, robot: int, rng: np.random.Generator) -> None:
        command = rng.uniform(*self._ranges.T)
        if rng.random() < self._straight_share:
            command[2] = 0
        if rng.random() < self._standing_share:
            command[:] = 0
        self._drawn[robot] = command

    def hold(self, command: Any, robots: Any = None) -> None:
        """Show this in place of the drawn commands, which go on being drawn; None lets them show again."""
        count = len(self._given)
        chosen = np.arange(count) if robots is None else np.atleast_1d(robots)
        if chosen.dtype == bool and chosen.shape == (count,):
            chosen = np.flatnonzero(chosen)
        if chosen.ndim > 1 or (
            chosen.size and (chosen.dtype.kind not in "iu" or chosen.min() < 0 or chosen.max() >= count)
        ):
            raise ValueError(f"robots={robots!r} must be indices from 0 to {count - 1}, or {count} booleans")
        values = np.nan if command is None else as_numbers("command", command)
        if command is not None and (
            np.shape(values) not in ((3,), (len(chosen), 3)) or np.abs(values).max() > MAX_COMMAND
        ):
            raise ValueError(
                f"command={command!r} must be (forward, sideways, yaw rate), each within ±{MAX_COMMAND}; "
                "one such row for each robot; or None"
            )
        self._given[chosen.astype(int)] = values
        self._any_given = not np.isnan(self._given).all()

    def show(self, robots: np.ndarray | slice, heading: np.ndarray) -> np.ndarray:
        """(n, 3) forward and sideways m/s and yaw rad/s. A yaw rate of 0 steers back to where the last turn ended."""
        held = self._held_heading[robots] = np.where(self.asked[robots, 2] != 0, heading, self._held_heading[robots])
        command = self._drawn[robots].copy()
        if self._any_given:
            command = np.where(np.isnan(given := self._given[robots]), command, given)
        self.asked[robots] = command
        error = (held - heading + np.pi) % (2 * np.pi) - np.pi
        command[:, 2] = np.where(command[:, 2] == 0, np.minimum(np.maximum(0.5 * error, -1), 1), command[:, 2])
        return command
