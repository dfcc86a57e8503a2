"""The velocities that each robot is asked to follow."""

import math
from typing import Any

import numpy as np

from tert_gym.checks import as_numbers
from tert_gym.compiling import Kernel
from tert_gym.config import MAX_COMMAND, Options
from tert_gym.observations import View


class Commands:
    def __init__(self, count: int, options: Options) -> None:
        self._ranges, self._standing_share = options.command_ranges().tolist(), options.standing_share()
        self._straight_share, self._turn_share = options.straight_probability, options.turn_probability
        self._ahead_share = options.ahead_probability * (1 - self._standing_share)
        self._drawn = np.zeros((count, 3))
        self._given = np.full((count, 3), np.nan)  # by `hold`
        self._held_heading = np.zeros(count)

    def start(self, robot: int, rng: np.random.Generator) -> None:
        """Robots start facing +x."""
        self.face(robot, 0.0)
        self.redraw(robot, rng)

    def face(self, robot: int, heading: float) -> None:
        """The heading in rad that it holds until it is asked to turn."""
        self._held_heading[robot] = heading

    def redraw(self, robot: int, rng: np.random.Generator) -> None:
        *shares, straight, standing = rng.random(5).tolist()
        command = [low + (high - low) * share for (low, high), share in zip(self._ranges, shares, strict=True)]
        if standing >= 1 - self._ahead_share:
            command[:2] = abs(command[0]), 0
        if straight < self._straight_share:
            command[2] = 0
        elif straight >= 1 - self._turn_share:
            command[:2] = 0, 0
        self._drawn[robot] = 0 if standing < self._standing_share else command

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

    def show(self, view: View) -> None:
        """Brings its `asked` and `command` up to date. A yaw rate of 0 steers back to where the last turn ended."""
        _show(view.records, view.state.records, view.robots, self._drawn, self._given, self._held_heading)


@Kernel
def _show(
    views: np.ndarray, states: np.ndarray, robots: np.ndarray, drawn: np.ndarray, given: np.ndarray, held: np.ndarray
) -> None:
    for row, robot in enumerate(robots):
        view, heading = views[row], states[row].heading
        if view.asked[2] != 0:
            held[robot] = heading
        for axis in range(3):
            value = drawn[robot, axis] if math.isnan(given[robot, axis]) else given[robot, axis]
            view.asked[axis] = view.command[axis] = value
        if view.asked[2] == 0:
            error = (held[robot] - heading + math.pi) % (2 * math.pi) - math.pi
            view.command[2] = min(max(0.5 * error, -1.0), 1.0)
