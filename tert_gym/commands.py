"""The velocities that each robot is asked to follow."""

import numpy as np

from tert_gym.config import Options


class Commands:
    def __init__(self, count: int, options: Options) -> None:
        self._options = options
        self._ranges, self._standing_share = options.command_ranges(), options.standing_share()
        self.drawn = np.zeros((count, 3))
        self._held_heading = np.zeros(count)

    def start(self, robot: int, rng: np.random.Generator) -> None:
        """Robots start facing +x."""
        self.drawn[robot] = self._held_heading[robot] = 0
        self.redraw(robot, rng, heading=0.0)

    def redraw(self, robot: int, rng: np.random.Generator, heading: float) -> None:
        if self.drawn[robot, 2] != 0:
            self._held_heading[robot] = heading
        command = rng.uniform(*self._ranges.T)
        if rng.random() < self._options.straight_probability:
            command[2] = 0
        if rng.random() < self._standing_share:
            command[:] = 0
        self.drawn[robot] = command

    def current(self, robots: np.ndarray, heading: np.ndarray) -> np.ndarray:
        """(n, 3) forward and sideways m/s and yaw rad/s. A drawn yaw rate of 0 steers back to the held heading."""
        command = self.drawn[robots]
        error = (self._held_heading[robots] - heading + np.pi) % (2 * np.pi) - np.pi
        command[:, 2] = np.where(command[:, 2] == 0, np.clip(0.5 * error, -1, 1), command[:, 2])
        return command
