"""One turn of the 500 Hz loop: hear the robot, check it, obey the operator, consult the policy, and send."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from tert_gym.robot import CONTROL_DT, JOINT_HIGH, JOINT_LOW
from tert_zoo.deploy import wire
from tert_zoo.deploy.controller import DAMP, DAMPED, LIMP, RUN, STAND, Controller, Mode, Setpoint
from tert_zoo.deploy.guards import Guards, Limits
from tert_zoo.deploy.link import Link
from tert_zoo.deploy.pilot import Answer, PolicyFacts, Request
from tert_zoo.deploy.reading import Reading
from tert_zoo.steering import Steering

_BACKLOG = 20  # readings kept for a policy that is late
_PATIENCE = 3 * wire.PERIOD
_EARLY = wire.PERIOD / 2  # so that a step falls on the turn nearest its time


class Consultant(Protocol):
    """The policy, wherever it runs."""

    facts: PolicyFacts

    def ask(self, request: Request) -> None: ...

    def answer(self) -> Answer | str | None: ...


class Keys(Protocol):
    def read(self, now: float) -> tuple[set[str], list[str]]: ...


class Step(NamedTuple):
    """What the log and the status line show of a control step."""

    time: float  # s since the first turn
    mode: str
    reason: str  # for damping
    reading: Reading | None  # the newest
    command: np.ndarray  # (3,)
    setpoint: Setpoint  # as sent
    answer: Answer | None  # the policy's newest, which drives the motors only while it runs
    latency: float  # s from a state's arrival until the action for it was sent
    period: float  # s between the policy's last two steps
    longest_gap: float  # s between two commands, since the last step
    received: int  # states so far
    bad: int  # packets so far


def resting_packet(dry_run: bool) -> bytes:
    return wire.motor_command(*(LIMP if dry_run else DAMPED))


class Runtime:
    """`clock` gives seconds. `tell` gets notices and `record` every control step; neither may block."""

    def __init__(
        self,
        link: Link,
        policy: Consultant,
        clock: Callable[[], float],
        tell: Callable[[str], None],
        record: Callable[[Step], None],
        limits: Limits | None = None,
        keyboard: Keys | None = None,
        dry_run: bool = False,
    ) -> None:
        self._link, self._policy, self._keyboard, self._dry_run = link, policy, keyboard, dry_run
        self._clock, self._tell, self._record = clock, tell, record
        self._guards, self._resting = Guards(limits or Limits()), resting_packet(dry_run)
        self.controller = Controller(policy.facts.gains, tell)
        self._steering = Steering(policy.facts.command_range, tell)
        self._command = self._steering.slowest

        self._reading: Reading | None = None  # the newest that is sound
        self._heard: list[Reading] = []  # and not yet checked
        self._unread: deque[Reading] = deque(maxlen=_BACKLOG)  # by the policy
        self._held_on_remote, self._held_keys = frozenset(wire.BUTTONS), {STAND, RUN}
        self._robot_fault: str | None = None
        self._policy_fault: str | None = None
        self._last_error = ""

        self.asked_at: float | None = None  # None while the policy owes no answer
        self._asked_about = math.nan  # the arrival of that request's newest state
        self._asked_to_drive = False
        self._answer: Answer | None = None
        self._began = self._step_due = self._record_due = self._sent_at = clock()
        self._latency, self._period, self._longest_gap = math.nan, math.nan, 0.0
        self._setpoint = LIMP if dry_run else DAMPED

    def hear(self) -> bool:
        """Take in states between turns, as they arrive. Gives whether the policy's step has been waiting for one."""
        self._heard += self._link.receive(now := self._clock())
        return bool(self._heard) and self._is_step_due(now)

    def turn(self) -> None:
        """Sends exactly one packet, whatever goes wrong."""
        now, answered = self._clock(), False
        try:
            answered = self._think(now)
            self._setpoint = LIMP if self._dry_run else self.controller.setpoint(now)
            packet = wire.motor_command(*self._setpoint)
        except Exception as error:
            self._fail(error)
            self._setpoint, packet = LIMP if self._dry_run else DAMPED, self._resting
        self._link.send(packet)
        sent_at = self._clock()
        self._longest_gap, self._sent_at = max(self._longest_gap, sent_at - self._sent_at), sent_at
        if answered:
            self._latency = sent_at - self._asked_about
        if now >= self._record_due + _EARLY + CONTROL_DT / 2:  # half way to the next step, when the answer is in
            self._record_due = _next_step(self._record_due, now)
            self.record_step()

    def stop(self, reason: str) -> None:
        """For the last step before exiting."""
        self.controller.damp(reason)
        self._setpoint = LIMP if self._dry_run else DAMPED
        self.record_step()

    def record_step(self) -> None:
        mode = "dry run" if self._dry_run else self.controller.mode
        state = self.controller.reason, self._reading, self._command, self._setpoint, self._answer
        timing = self._latency, self._period, self._longest_gap, self._link.received, self._link.bad
        self._record(Step(self._clock() - self._began, mode, *state, *timing))
        self._latency, self._period, self._longest_gap = math.nan, math.nan, 0.0

    def _think(self, now: float) -> bool:
        """Whether the policy has just answered."""
        stalled = now - self._sent_at > self._guards.limits.silence  # what has queued up meanwhile is not fresh
        pressed, fault = self._listen(now)
        answered = self._take_answer()
        fault = (
            (f"stalled link: this computer sent nothing for {1000 * (now - self._sent_at):.0f} ms" if stalled else None)
            or fault
            or self._guards.check_link(self._link, now)
            or self._policy_fault
            or self._guards.check_policy(self.asked_at, now)
        )
        if self._reading is not None:
            self._obey(pressed, fault, self._reading, now)
        elif pressed and fault:
            self._tell(f"staying in damping: {fault}")
        # A step waits a little for a state that has only just come.
        if self._unread and self._is_step_due(now if now - self._unread[-1].time < _EARLY / 2 else now - _PATIENCE):
            self._ask(now)
        return answered

    def _listen(self, now: float) -> tuple[set[str], str | None]:
        """The buttons that have just gone down, and what is wrong with the robot. DAMP counts while it is held."""
        pressed: set[str] = set()
        faults = []
        readings, self._heard = self._heard + self._link.receive(now), []
        for reading in readings:
            self._robot_fault = self._guards.check_reading(reading)
            faults.append(self._robot_fault)
            pressed |= reading.buttons - self._held_on_remote
            self._held_on_remote = reading.buttons
            if not self._robot_fault or reading.is_sound():
                self._reading = reading
                self._unread.append(reading)
        if self._keyboard is not None:
            held, keys = self._keyboard.read(now)
            pressed, self._held_keys = pressed | (held - self._held_keys), held
            for key in keys if self.controller.mode is Mode.RUNNING or self._dry_run else ():
                self._steering.press(key)
        if self._reading is not None and DAMP in self._held_on_remote | self._held_keys:
            pressed.add(DAMP)
        return pressed, next(filter(None, faults), self._robot_fault)

    def _obey(self, pressed: set[str], fault: str | None, reading: Reading, now: float) -> None:
        controller = self.controller
        if self._dry_run:
            controller.reason = fault or ""
        elif fault or DAMP in pressed:
            if fault and controller.mode is Mode.DAMPING and pressed & {STAND, RUN}:
                self._tell(f"staying in damping: {fault}")
            controller.damp(fault or "the operator asked for it")
        else:
            controller.press(pressed, reading.joint_angles, now)
            controller.advance(reading.joint_angles, now)
        if not controller.policy_drives:
            self._asked_to_drive = False

    def _is_step_due(self, now: float) -> bool:
        return self.asked_at is None and now >= self._step_due - _EARLY

    def _ask(self, now: float) -> None:
        if self.controller.mode is Mode.RUNNING or self._dry_run:
            self._command = self._steering.with_sticks(self._unread[-1].sticks)
        else:
            self._command = self._steering.command = self._steering.slowest
        states, times = b"".join(each.state.tobytes() for each in self._unread), [each.time for each in self._unread]
        self._period = times[-1] - self._asked_about
        self._policy.ask(Request(states, times, self._command, self._asked_to_drive))
        self.asked_at, self._asked_about, self._asked_to_drive = (
            now,
            self._unread[-1].time,
            self.controller.policy_drives,
        )
        self._step_due = _next_step(self._step_due, now)
        self._unread.clear()

    def _take_answer(self) -> bool:
        if self.asked_at is None or (answer := self._policy.answer()) is None:
            return False
        self.asked_at = None
        if isinstance(answer, str):
            self._policy_fault = f"exception: {answer}"
        elif not np.isfinite(answer.targets).all():
            self._policy_fault = "non-finite value: the policy's action holds NaN or infinity"
        else:
            self._policy_fault = None
            self._answer = answer._replace(targets=answer.targets.clip(JOINT_LOW, JOINT_HIGH))
            if self._asked_to_drive:
                self.controller.follow(self._answer.targets)
        return True

    def _fail(self, error: Exception) -> None:
        reason = f"exception: {type(error).__name__}: {error}"
        if self.controller.mode is Mode.DAMPING and reason != self._last_error:
            self._tell(f"staying in damping: {reason}")
        self._last_error, self._asked_to_drive = reason, False
        self.controller.damp(reason)


def _next_step(due: float, now: float) -> float:
    """On the 50 Hz grid, less the steps that have been missed."""
    return due + CONTROL_DT * max(math.floor((now - due) / CONTROL_DT + 0.5), 1)
