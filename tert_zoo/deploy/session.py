"""A deployment in real time, from the first packet to the damping that ends it."""

import gc
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from tert_zoo.deploy import wire
from tert_zoo.deploy.display import Display
from tert_zoo.deploy.guards import Limits
from tert_zoo.deploy.keyboard import Keyboard, is_ours
from tert_zoo.deploy.link import Address, Link
from tert_zoo.deploy.log import LogWriter
from tert_zoo.deploy.pilot import PolicyFacts
from tert_zoo.deploy.pilot_process import PARTING_PACKETS, PilotProcess
from tert_zoo.deploy.runtime import Runtime, Step, resting_packet
from tert_zoo.steering import KEYS_HELP

# Ctrl-Z ends it too: a suspended process would leave the last command on the motors.
_SIGNALS = {
    signal.SIGINT: "Ctrl-C",
    signal.SIGTERM: "SIGTERM",
    signal.SIGHUP: "the terminal was closed",
    signal.SIGQUIT: "SIGQUIT",
    signal.SIGTSTP: "Ctrl-Z",
}
_SWITCH_INTERVAL = 0.0002  # s for which the log's and the display's threads may keep the loop waiting


def deploy(
    onnx: bytes,
    address: Address,
    log: Path,
    limits: Limits | None = None,
    dry_run: bool = False,
    local_port: int | None = None,
    ended: Callable[[], str | None] = lambda: None,
    quiet: bool = False,
) -> None:
    """Runs until a signal comes, or `ended` gives a reason. Call it on the main thread."""
    resting = resting_packet(dry_run)
    with ExitStack() as stack:
        link = stack.enter_context(closing(Link(address, local_port)))
        policy = stack.enter_context(closing(PilotProcess(onnx, link.socket, resting)))
        stops = stack.enter_context(_catching_signals())
        keyboard = stack.enter_context(closing(Keyboard(0))) if is_ours(0) and not quiet else None
        display = None if quiet else stack.enter_context(closing(Display(with_sensors=dry_run)))
        tell = (lambda notice: None) if display is None else display.tell
        writer = stack.enter_context(closing(LogWriter(log, tell)))
        stack.enter_context(_undisturbed())

        def record(step: Step) -> None:
            writer.add(step)
            if display is not None:
                display.step = step
            if reason := ended():
                stops.append(reason)

        tell(_greeting(policy.facts, address, log, dry_run, keyboard is not None))
        runtime = Runtime(link, policy, time.monotonic, tell, record, limits, keyboard, dry_run)
        try:
            due = time.monotonic()
            while not stops and not (keyboard and keyboard.hung_up):
                runtime.turn()
                if (now := time.monotonic()) >= due:
                    due = max(due + wire.PERIOD, now)
                _wait(runtime, link, policy, due)
        finally:
            for _ in range(PARTING_PACKETS):
                link.send(resting)
                time.sleep(wire.PERIOD)
        runtime.stop(reason := stops[0] if stops else _SIGNALS[signal.SIGHUP])
        tell(f"ended {'with zero gains' if dry_run else 'in damping'}: {reason}")


def _wait(runtime: Runtime, link: Link, policy: PilotProcess, until: float) -> None:
    """For the next regular turn, or less if an action is ready to go out or a state to go to the policy."""
    sources: list[Any] = [link.socket] if runtime.asked_at is None else [link.socket, policy]
    while (seconds := until - time.monotonic()) > 0:
        ready, _, _ = select.select(sources, [], [], seconds)
        if policy in ready or (ready and runtime.hear()):
            return


def _greeting(facts: PolicyFacts, address: Address, log: Path, dry_run: bool, has_keyboard: bool) -> str:
    kp, kd = (wire.nearest_gain(name, gain) for name, gain in zip(("kp", "kd"), facts.gains, strict=True))
    ranges = ", ".join(f"{low:g} to {high:g}" for low, high in facts.command_range)
    lines = [f"Robot {address[0]}:{address[1]}; log {log}", f"Policy: kp {kp:g}, kd {kd:g}; commands {ranges}"]
    if facts.needs_velocity:
        lines.append("It reads the base's velocity, and gets an estimate.")
    if not all(low <= 0 <= high for low, high in facts.command_range):
        lines.append("It never trained on a zero command, so it WALKS as soon as it runs.")
    if dry_run:
        return "\n".join([*lines, "Dry run: every gain is zero, so the legs are limp. Ctrl-C ends it."])
    lines.append("Remote: A stands up, Start runs the policy, X lies down, B damps at once. Ctrl-C damps and ends.")
    if has_keyboard:
        lines.append(f"Keys: U stands up, R runs, L lies down, Space damps; {KEYS_HELP}.")
    return "\n".join(lines)


@contextmanager
def _catching_signals() -> Iterator[list[str]]:
    """Gives the list of those that have come. None interrupts anything."""
    stops: list[str] = []
    before = {
        number: signal.signal(number, lambda caught, frame: stops.append(_SIGNALS[signal.Signals(caught)]))
        for number in _SIGNALS
    }
    try:
        yield stops
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """By other threads, and by the collector's walks through all that has been imported."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(interval)
