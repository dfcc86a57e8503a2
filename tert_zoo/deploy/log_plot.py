"""A deployment's log as one picture."""

from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tert_gym.robot import JOINT_NAMES, LEGS
from tert_zoo.deploy.controller import Mode
from tert_zoo.deploy.log import read_log

_SHADES = {Mode.DAMPING: "#f3d9d6", Mode.RUNNING: "#ffffff"}
_OTHER_SHADE = "#e8ecf2"
_AXES = {"x": "forward m/s", "y": "sideways m/s", "yaw": "yaw rad/s"}


def plot_log(path: Path, out: Path) -> None:
    log = read_log(path)
    time, figure = log["time"], Figure(figsize=(15, 11), layout="constrained")
    grid = figure.subplots(5, 2, sharex=True)
    (motion, tilt, torque, heat, timing), (*parts, power, packets) = grid.T

    for index, (axis, label) in enumerate(_AXES.items()):
        motion.plot(time, log["gyro_z" if axis == "yaw" else f"velocity_{axis}"], f"C{index}", lw=0.7, label=label)
        motion.plot(time, log[f"command_{axis}"], f"C{index}--", lw=1.2)
    motion.set_title("Estimated motion, and the command (dashed)", loc="left")
    _draw(tilt, time, "Tilt, rad", {name: log[name] for name in ("roll", "pitch")})
    for axes, part in zip(parts, ("hip", "thigh", "calf"), strict=True):
        _draw(
            axes,
            time,
            f"The {part} angles and targets (dotted), rad",
            {leg: log[f"angle_{leg}_{part}"] for leg in LEGS},
        )
        for index, leg in enumerate(LEGS):
            axes.plot(time, log[f"target_{leg}_{part}"], f"C{index}:", lw=0.7)
    _draw(torque, time, "The largest torque of each kind of joint, N·m", _largest(log, "torque"))
    _draw(heat, time, "The hottest motor of each kind, °C", _largest(log, "heat"))
    _draw(power, time, "Power, W", {"Σ|τ·q̇|": log["power"]})
    _draw(timing, time, "Timing, ms", {"state to action": log["latency_ms"], "longest gap": log["gap_ms"]})
    counts = {"states": log["states"], "bad": log["bad_packets"]}
    _draw(packets, time, "Packets in each step", {name: np.diff(total, prepend=0) for name, total in counts.items()})

    start = 0
    for (mode, reason), steps in groupby(zip(log["mode"], log["reason"], strict=True)):
        end = start + len(list(steps))
        for axes in grid.flat:
            axes.axvspan(time[start], time[min(end, len(time) - 1)], color=_SHADES.get(mode, _OTHER_SHADE), zorder=0)
        note = f"{mode}: {reason}"[:44] if reason else mode
        style = {"rotation": 90, "va": "top", "fontsize": 7, "parse_math": False, "clip_on": True}
        tilt.text(time[start], 0.98, note, transform=tilt.get_xaxis_transform(), **style)
        start = end
    for axes in grid.flat:
        axes.legend(loc="lower left", ncols=4, fontsize=8)
    figure.supxlabel("Seconds")
    figure.savefig(out, dpi=100)


def _draw(axes: Axes, time: np.ndarray, title: str, lines: dict[str, np.ndarray]) -> None:
    for label, values in lines.items():
        axes.plot(time, values, lw=0.8, label=label)
    axes.set_title(title, loc="left")


def _largest(log: dict[str, np.ndarray], quantity: str) -> dict[str, np.ndarray]:
    values = np.abs([log[f"{quantity}_{joint}"] for joint in JOINT_NAMES]).reshape(4, 3, -1).max(axis=0)
    return dict(zip(("hip", "thigh", "calf"), values, strict=True))
