"""Bringing older settings up to date. Each migration gives a run or a result the values that it ran with."""

from pathlib import Path
from typing import Any

FORMAT_VERSION = 2
_ALL_FIXED = {"smoothness": 0.0, "overreach": 0.0, "optimizer": "adam", "mixed_precision": False}
_TEACHER_FIXED = {"activation": "elu", "near_sighted": False}
_SHAPING_FIXED = {"height": 0.27, "haste": 0.0, "reach": 0.0, "straying": 0.0}
_STUDENT_FIXED = {"measured_only": False, "within_joint_limits": False, "action_tokens": True}
_TERRAIN_FIXED = {"staggered_starts": False, "value_weight": 1.0, "gradient_clip": 1.0, "last_rate_share": 1.0}
_ROLLDROP_FIXED: dict[str, Any] = {"staggered_starts": True, "value_weight": 0.5, "gradient_clip": 0.5}
_ROLLDROP_FIXED |= dict.fromkeys(["first_kl", "last_kl", "last_std"]) | {"running_statistics": False}


def migrated(saved: dict[str, Any], path: Path) -> dict[str, Any]:
    version = saved.get("format_version", 1)
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"{path} has format_version {version!r}, which needs a newer tert-zoo")
    if version < 2 and saved["kind"] == "rolldrop":
        _pin_standing_and_gains(saved["recipe"]["env"])
    return with_later_settings(saved)


def with_later_settings(values: Any) -> Any:
    """Every recipe within `values` gains the settings that its trainer had fixed in format 1."""
    if not isinstance(values, dict):
        return values
    values = {name: with_later_settings(value) for name, value in values.items()}
    if "halving_relief" in values:
        return _SHAPING_FIXED | values
    if "noisy_share" in values:
        return _STUDENT_FIXED | values
    if "rollout_steps" not in values:
        return values
    fixed = _ROLLDROP_FIXED if "roll_drop" in values else _TERRAIN_FIXED
    return _ALL_FIXED | fixed | (_TEACHER_FIXED if "encoder" in values else {}) | values


def _pin_standing_and_gains(env: dict[str, Any]) -> None:
    """In format 1, Roll-Drop's robots stood under any `command`, and kept their gains under any `randomize`."""
    if "command" in env:
        env.setdefault("stand_probability", 0.15)
    if "randomize" in env:
        env.setdefault("kp", 15)
        env.setdefault("kd", 1)
