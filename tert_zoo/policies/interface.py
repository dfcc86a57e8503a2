"""What a policy's inputs and outputs mean, for those who run it without this package."""

import math
from typing import Any, NamedTuple

from tert_gym import robot
from tert_gym.config import Options
from tert_gym.observations.named import REGISTRY
from tert_zoo.policies.config import PolicyConfig


class Span(NamedTuple):
    """Values `start` to `start + size` of an observation key, each a measurement times its scale."""

    key: str
    name: str
    start: int
    size: int
    scale: float | tuple[float, ...]
    meaning: str
    measured: bool = True  # by a real A1


def observation_layout(config: PolicyConfig) -> list[Span]:
    spans, layouts = [], config.layouts() if config.drives_a1 else {}
    for key, shape in config.shapes().items():
        if key not in layouts or shape != (layouts[key].size,):
            spans.append(Span(key, key, 0, math.prod(shape), 1.0, ""))
            continue
        for name, term in layouts[key].items():
            meaning = f"{term.meaning}; {term.history} steps, oldest first" if term.history > 1 else term.meaning
            spans.append(
                Span(key, name, layouts[key].slices[name].start, term.size, term.scale, meaning, term.measured)
            )
    return spans


def plugin_terms(config: PolicyConfig) -> list[str]:
    """The users' own observation terms that must be registered before this policy loads."""
    return list(filter(REGISTRY.is_added, Options.parse(config.env_options).observation_terms()))


def control_facts(config: PolicyConfig) -> dict[str, Any]:
    """How an A1 policy's action becomes torque. A gain that was drawn from a range is given as its middle."""
    if not config.drives_a1:
        return {}
    _, _, kp, kd = (options := Options.parse(config.env_options)).dynamics_ranges().mean(axis=1).round(6).tolist()
    return {
        "joint_names": list(robot.JOINT_NAMES),
        "default_pose": robot.DEFAULT_POSE.tolist(),
        "action_scale": robot.ACTION_SCALE,
        "kp": kp,
        "kd": kd,
        "torque_limit": robot.TORQUE_LIMIT,
        "control_hz": round(1 / robot.CONTROL_DT),
        "command_range": config.command_range,
        **{name: True for name in ("measured_only", "clamp_targets") if getattr(options, name)},
    }
