"""A scripted operator at the simulated robot's remote, who judges the run by what the robot truly does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tert_gym import robot
from tert_gym.checks import check_number
from tert_gym.terrain import HALF_TILE
from tert_zoo.deploy.controller import LIE, RUN, STAND
from tert_zoo.sim_robot.server import SimulatedA1

_STICK = 0.45  # of its travel forward
_CLEAR = HALF_TILE + 0.5  # m from the centre, where the hind feet have left the tile too
_STANDING, _LYING = 0.24, 0.13  # m of the base above its soles, at least and at most
_LONGEST_CROSSING = 30.0  # s


class Verdict(NamedTuple):
    stood_up: bool
    walked: bool  # off the tile, or for the whole time that was asked, and its trunk never touched the ground
    lay_down: bool
    distance: float  # m
    descent: float  # m

    @property
    def passed(self) -> bool:
        return self.stood_up and self.walked and self.lay_down

    def __str__(self) -> str:
        if not self.stood_up:
            return "it did not stand up"
        way = f"{self.distance:.1f} m along and {abs(self.descent):.2f} m {'down' if self.descent > 0 else 'up'}"
        if not self.walked:
            return f"it stood up, and fell or stopped after {way}"
        return f"it stood up, walked {way}, and {'lay down' if self.lay_down else 'did not lie down'}"


class Rehearsal:
    """Stands the robot up, walks it off the tile, and lays it down. With `seconds`, it walks in a circle that long."""

    def __init__(self, simulated: SimulatedA1, seconds: float | None = None) -> None:
        if seconds is not None:
            check_number("seconds", seconds, 1, 86_400)
        self.verdict: Verdict | None = None
        self._robot, self._seconds = simulated, seconds
        self._script = self._play()

    def act(self) -> None:
        """Call it before each tick."""
        next(self._script, None)

    def _play(self) -> Iterator[None]:
        body, remote = self._robot.body, self._robot.sensors
        while not self._robot.commands:
            yield
        yield from self._wait(0.5)
        yield from self._press(STAND, 4.0)
        start, stood_up, walked = body.state.position[0], self._height() > _STANDING and self._is_upright(), False
        if stood_up:
            yield from self._press(RUN, 1.0)
            remote.sticks = np.array([_STICK, 0, 0 if self._seconds is None else _STICK])
            until = self._robot.time + (self._seconds or _LONGEST_CROSSING)
            while not (walked or body.state.trunk_contact[0] or self._robot.time >= until):
                yield
                walked = (
                    self._robot.time >= until if self._seconds else np.abs(body.state.position[0, :2]).max() > _CLEAR
                )
            remote.sticks = np.zeros(3)
            yield from self._wait(0.5)
        walked, moved = walked and self._height() > _LYING, body.state.position[0] - start
        yield from self._press(LIE, 1.5)
        was_gentle = self._height() > _LYING  # a robot in damping would be down by now
        yield from self._wait(2.5)
        lay_down = was_gentle and self._height() < _LYING and self._is_upright()
        self.verdict = Verdict(bool(stood_up), bool(walked), bool(lay_down), np.hypot(*moved[:2]), -moved[2])

    def _press(self, button: str, seconds: float) -> Iterator[None]:
        self._robot.sensors.buttons = {button}
        yield from self._wait(0.1)
        self._robot.sensors.buttons = set()
        yield from self._wait(seconds - 0.1)

    def _wait(self, seconds: float) -> Iterator[None]:
        until = self._robot.time + seconds
        while self._robot.time < until:
            yield

    def _height(self) -> float:
        state = self._robot.body.state
        return state.position[0, 2] - state.foot_positions_w[0, :, 2].mean() + robot.FOOT_RADIUS

    def _is_upright(self) -> bool:
        return self._robot.body.state.gravity_b[0, 2] < -0.85
