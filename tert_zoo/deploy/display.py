"""Notices and the live status line, printed on a thread so that a stopped terminal cannot hold up the link."""

import math
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

from rich.console import Console
from rich.live import Live
from rich.text import Text

from tert_gym.robot import JOINT_NAMES
from tert_zoo.deploy.guards import WARM
from tert_zoo.deploy.runtime import Step

_REFRESH = 0.2  # s
_PLAIN_EVERY = 5.0  # s between status lines where there is no terminal


class Display:
    def __init__(self, with_sensors: bool) -> None:
        self.step: Step | None = None  # the one to show
        self._describe = sensor_table if with_sensors else status_line
        self._notices: SimpleQueue[str | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._show, daemon=True)
        self._thread.start()

    def tell(self, notice: str) -> None:
        self._notices.put(notice if self.step is None else f"{self.step.time:7.2f} s  {notice}")

    def close(self) -> None:
        self._notices.put(None)
        self._thread.join(2)

    def _show(self) -> None:
        console, plain_at = Console(markup=False, emoji=False, highlight=False), -math.inf
        # A terminal or a pipe may have gone. The loop learns of that by other ways.
        with suppress(OSError, SystemExit), Live(console=console, auto_refresh=False, transient=True) as live:
            while True:
                with suppress(Empty):
                    if (notice := self._notices.get(timeout=_REFRESH)) is None:
                        return
                    console.print(notice, soft_wrap=True)
                if (step := self.step) is None:
                    continue
                if console.is_terminal:
                    live.update(Text(self._describe(step), no_wrap=True), refresh=True)
                elif step.time >= max(plain_at + _PLAIN_EVERY, 1):
                    plain_at = step.time
                    console.print(self._describe(step), soft_wrap=True)


def status_line(step: Step) -> str:
    if (reading := step.reading) is None:
        heard = f"only {step.bad} bad packets so far" if step.bad else "is it on, wired, and out of sport mode?"
        return f"{step.mode} | waiting for the robot: {heard}"
    heat = reading.temperatures.max()
    parts = [
        f"{step.mode:11}",
        "{:+.2f} {:+.2f} {:+.2f}".format(*step.command),
        "tilt {:+.2f} {:+.2f}".format(*reading.tilt),
        f"{reading.power:3.0f} W",
        f"{heat} °C{' WARM' if heat >= WARM else ''}",
        f"policy {1000 * step.latency:.1f} ms" if math.isfinite(step.latency) else "no new action",
        f"{step.bad} bad",
    ]
    return " | ".join(parts + [step.reason] * bool(step.reason))


def sensor_table(step: Step) -> str:
    """For a dry run."""
    if (reading := step.reading) is None or step.answer is None:
        return status_line(step)
    joints = reading.joint_angles, reading.joint_velocities, reading.torques, reading.temperatures, step.answer.targets
    vectors = {
        "Gyroscope, rad/s": reading.angular_velocity_b,
        "Accelerometer, m/s²": reading.acceleration_b,
        "Sticks: forward, left, turn": reading.sticks,
    }
    return "\n".join(
        [
            "Joint         rad   rad/s     N·m    °C   The policy would ask for",
            *(
                "{:9} {:+7.2f} {:+7.2f} {:+7.2f} {:5d} {:+7.2f}".format(*row)
                for row in zip(JOINT_NAMES, *joints, strict=True)
            ),
            *("{:28} {:+6.2f} {:+6.2f} {:+6.2f}".format(name, *values) for name, values in vectors.items()),
            f"{'Buttons':29} {' '.join(sorted(reading.buttons))}",
            status_line(step),
        ]
    )
