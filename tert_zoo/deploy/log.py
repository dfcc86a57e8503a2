"""The log of a deployment: a CSV row for each control step, handed to the system as soon as it is made."""

import csv
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from tert_gym.robot import JOINT_NAMES
from tert_zoo.deploy.runtime import Step

TEXT_COLUMNS = ("mode", "reason")
_PER_JOINT = ("angle", "speed", "torque", "heat", "target", "policy")
COLUMNS = (
    *TEXT_COLUMNS,
    *("time", "states", "bad_packets", "latency_ms", "period_ms", "gap_ms", "kp", "kd"),
    *(f"command_{axis}" for axis in ("x", "y", "yaw")),
    *(f"velocity_{axis}" for axis in "xyz"),
    *("roll", "pitch", "power"),
    *(f"{sensor}_{axis}" for sensor in ("gyro", "acceleration") for axis in "xyz"),
    *(f"{quantity}_{joint}" for quantity in _PER_JOINT for joint in JOINT_NAMES),
)


class LogWriter:
    """Writes on a thread, so that a slow disk cannot hold up the link. It never replaces a file."""

    def __init__(self, path: Path, tell: Callable[[str], None]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._file = path.open("x", newline="", encoding="utf-8", buffering=1)
        except FileExistsError:
            raise FileExistsError(f"{path} already exists, and a log is never replaced; choose another --log") from None
        self._tell = tell
        self._steps: SimpleQueue[Step | None] = SimpleQueue()
        self._is_writing = True
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def add(self, step: Step) -> None:
        if self._is_writing:
            self._steps.put(step)

    def close(self) -> None:
        self._steps.put(None)
        self._thread.join(5)

    def _write(self) -> None:
        try:
            (writer := csv.writer(self._file)).writerow(COLUMNS)
            for step in iter(self._steps.get, None):
                writer.writerow(_row(step))
        except OSError as error:  # a full disk is no reason to drop the robot
            self._is_writing = False
            self._tell(f"the log has stopped: {error}")
        with suppress(OSError):
            self._file.close()


def read_log(path: Path) -> dict[str, np.ndarray]:
    """Each column, with NaN for what was not yet known. A last row that a crash cut short is left out."""
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        if tuple(file.readline(10_000).strip().split(",")) != COLUMNS:
            raise ValueError(f"{path} is not a log of `tert deploy`: its first line does not name that log's columns")
        rows = [row for row in csv.reader(line for line in file if line.endswith("\n")) if len(row) == len(COLUMNS)]
    if not rows:
        raise ValueError(f"{path} holds no control step")
    columns = zip(COLUMNS, zip(*rows, strict=True), strict=True)
    try:
        return {name: np.array(cells, dtype=str if name in TEXT_COLUMNS else float) for name, cells in columns}
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def _row(step: Step) -> list[str]:
    seen, answer, (targets, kp, kd) = step.reading, step.answer, step.setpoint
    body, joints = np.full(9, math.nan), np.full(48, math.nan)
    if seen is not None:
        body = np.concatenate([seen.tilt, [seen.power], seen.angular_velocity_b, seen.acceleration_b])
        joints = np.concatenate([seen.joint_angles, seen.joint_velocities, seen.torques, seen.temperatures])
    velocity, wanted = np.full(3, math.nan), np.full(12, math.nan)
    if answer is not None:
        velocity, wanted = answer.velocity_b, answer.targets
    numbers = (
        np.multiply(1000, [step.latency, step.period, step.longest_gap]),
        [kp, kd],
        step.command,
        velocity,
        body,
        joints,
    )
    sent = targets if kp else np.full(12, math.nan)
    cells = [f"{value:.5g}" for value in np.concatenate([*numbers, sent, wanted]).tolist()]
    counts = str(step.received), str(step.bad)
    return [step.mode, " ".join(step.reason.split()), f"{step.time:.4f}", *counts, *cells]
