"""The robot's modes, and what the motors are told in each."""

from collections.abc import Callable, Collection
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from tert_gym import robot

STAND, RUN, DAMP, LIE = "A", "Start", "B", "X"  # the remote's buttons
TUCKED_POSE = np.tile([0.0, 1.36, -2.65], 4)  # feet beneath the hips, and the belly just clear of the ground
POSE_GAINS, DAMPING_KD = (80.0, 3.0), 3.0
_TUCK_SECONDS, _RISE_SECONDS, _SETTLE_SECONDS = 1.0, 2.0, 0.5
_STOP_SECONDS = 1.0  # that the policy gets, at a zero command, to put all four feet down
_RAMP_SPEED = 1.5  # rad/s that no joint exceeds on a ramp


class Mode(StrEnum):
    DAMPING = "damping"
    STANDING_UP = "standing up"
    STANDING = "standing"
    RUNNING = "running"
    STOPPING = "stopping"
    LYING_DOWN = "lying down"


class Setpoint(NamedTuple):
    targets: np.ndarray  # (12,) rad
    kp: float
    kd: float


DAMPED, LIMP = Setpoint(robot.DEFAULT_POSE, 0.0, DAMPING_KD), Setpoint(robot.DEFAULT_POSE, 0.0, 0.0)


class Ramp:
    """From one pose through others, starting and ending each leg at rest."""

    def __init__(self, now: float, start: np.ndarray, *legs: tuple[np.ndarray, float]) -> None:
        self._poses, self._times = [start.clip(robot.JOINT_LOW, robot.JOINT_HIGH)], [now]
        for pose, seconds in legs:
            at_top_speed = np.abs(pose - self._poses[-1]).max() * np.pi / 2 / _RAMP_SPEED
            self._times.append(self._times[-1] + max(seconds, at_top_speed))
            self._poses.append(pose)
        self.end = self._times[-1]

    def at(self, now: float) -> np.ndarray:
        place = float(np.interp(now, self._times, range(len(self._times))))
        leg = min(int(place), len(self._poses) - 2)
        share = (1 - np.cos(np.pi * (place - leg))) / 2
        return self._poses[leg] + share * (self._poses[leg + 1] - self._poses[leg])


class Controller:
    """It leaves damping only when a button goes down. `tell` gets each change of mode, with its reason."""

    def __init__(self, policy_gains: tuple[float, float], tell: Callable[[str], None]) -> None:
        self.mode, self.reason = Mode.DAMPING, ""
        self._policy_gains, self._tell = policy_gains, tell
        self._ramp = Ramp(0.0, robot.DEFAULT_POSE, (robot.DEFAULT_POSE, 1.0))
        self._policy_targets: np.ndarray | None = None
        self._stop_at, self._after_stop = 0.0, Mode.STANDING_UP

    @property
    def policy_drives(self) -> bool:
        return self.mode in (Mode.RUNNING, Mode.STOPPING)

    def damp(self, reason: str) -> None:
        if self.mode is not Mode.DAMPING:
            self._enter(Mode.DAMPING, reason)

    def press(self, buttons: Collection[str], angles: np.ndarray, now: float) -> None:
        """For buttons that have just gone down, while nothing is wrong. `angles` (12,) are the measured ones."""
        if LIE in buttons or STAND in buttons:
            goal = Mode.LYING_DOWN if LIE in buttons else Mode.STANDING_UP
            if self.mode is Mode.RUNNING:
                self._stop_at, self._after_stop = now + _STOP_SECONDS, goal
                self._enter(Mode.STOPPING)
            elif self.mode is Mode.DAMPING and goal is Mode.STANDING_UP:
                legs = (TUCKED_POSE, _TUCK_SECONDS), (robot.DEFAULT_POSE, _RISE_SECONDS)
                self._ramp = Ramp(now, angles, *legs)
                self._enter(goal)
            elif self.mode in (Mode.STANDING_UP, Mode.STANDING) and goal is Mode.LYING_DOWN:
                self._move(goal, self._ramp.at(now), now)
        elif RUN in buttons and self.mode is Mode.STANDING:
            self._policy_targets = None
            self._enter(Mode.RUNNING)
        elif RUN in buttons and not self.policy_drives:
            self._tell(f"not running, as it is {self.mode}; the policy starts from standing")

    def follow(self, targets: np.ndarray) -> None:
        """The policy's newest (12,) rad."""
        self._policy_targets = targets

    def advance(self, angles: np.ndarray, now: float) -> None:
        if self.mode is Mode.STOPPING and now >= self._stop_at:
            self._move(self._after_stop, angles, now)
        elif self.mode is Mode.STANDING_UP and now >= self._ramp.end:
            self._enter(Mode.STANDING)
        elif self.mode is Mode.LYING_DOWN and now >= self._ramp.end:
            self.damp("it has lain down")

    def setpoint(self, now: float) -> Setpoint:
        if self.mode is Mode.DAMPING:
            return DAMPED
        if self.policy_drives and self._policy_targets is not None:
            return Setpoint(self._policy_targets, *self._policy_gains)
        return Setpoint(self._ramp.at(now), *POSE_GAINS)

    def _move(self, goal: Mode, start: np.ndarray, now: float) -> None:
        leg = (TUCKED_POSE, _RISE_SECONDS) if goal is Mode.LYING_DOWN else (robot.DEFAULT_POSE, _SETTLE_SECONDS)
        self._ramp = Ramp(now, start, leg)
        self._enter(goal)

    def _enter(self, mode: Mode, reason: str = "") -> None:
        self.mode, self.reason = mode, reason
        self._tell(f"{mode}: {reason}" if reason else mode)
