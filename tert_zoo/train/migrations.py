"""Bringing an older run.json up to date. Each migration gives the run the values that it ran with."""

from pathlib import Path
from typing import Any

FORMAT_VERSION = 2


def migrated(saved: dict[str, Any], path: Path) -> dict[str, Any]:
    version = saved.get("format_version", 1)
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"{path} has format_version {version!r}, which needs a newer tert-zoo")
    if version < 2 and saved["kind"] == "rolldrop":
        _pin_standing_and_gains(saved["recipe"]["env"])
    return saved


def _pin_standing_and_gains(env: dict[str, Any]) -> None:
    """In format 1, Roll-Drop's robots stood under any `command`, and kept their gains under any `randomize`."""
    if "command" in env:
        env.setdefault("stand_probability", 0.15)
    if "randomize" in env:
        env.setdefault("kp", 15)
        env.setdefault("kd", 1)
