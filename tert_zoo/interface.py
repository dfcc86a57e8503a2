"""What a policy's inputs and outputs mean, for those who run it without this package."""

from typing import Any, NamedTuple

import numpy as np

from tert_gym import observations, robot
from tert_gym.config import Options
from tert_gym.task import OBSERVATION_TERMS
from tert_zoo.policies import PolicyConfig

_MEANINGS = {
    "linear_velocity": "m/s, base frame (x forward, y left, z up)",
    "angular_velocity": "rad/s, base frame",
    "gravity": "unit vector, base frame; (0, 0, -1) when upright",
    "up": "unit vector, base frame; (0, 0, 1) when upright",
    "command": "forward m/s, sideways m/s, yaw rad/s",
    "joint_offsets": "rad from the default pose",
    "joint_errors": "rad, target minus measured; seven steps, oldest first",
    "joint_velocities": "rad/s",
    "last_action": "the previous action; zero at first",
    "foot_contacts": "1 for each foot on the ground",
    "height_scan": "legged_gym's 17 x 11 grid: 5 clip(base height - 0.5 m - ground height, -1, 1)",
    "contact_forces": "N on each foot, heading frame",
    "dynamics": "friction, added kg, kp, kd",
    "foot_scan": "m of each sole above nine points of the ground near it",
    "foot_timers": "s that each foot has been in the air, then on the ground",
    "limb_contacts": "1 for each thigh or calf on the ground",
}


class Span(NamedTuple):
    """Values `start` to `start + size` of an observation key, each a measurement times its scale."""

    key: str
    name: str
    start: int
    size: int
    scale: float | tuple[float, ...]
    meaning: str


def observation_layout(config: PolicyConfig) -> list[Span]:
    spans = []
    for key, shape in config.shapes().items():
        terms = OBSERVATION_TERMS[Options.parse(config.env_options).observation]
        if not (config.drives_a1 and key == "proprio" and shape == observations.scales(terms).shape):
            spans.append(Span(key, key, 0, int(np.prod(shape)), 1.0, _MEANINGS.get(key, "") * config.drives_a1))
            continue
        start = 0
        for name, term in terms.items():
            history = "; seven steps, oldest first" if name == "joint_velocities" and term.size > 12 else ""
            spans.append(Span(key, name, start, term.size, term.scale, _MEANINGS[name] + history))
            start += term.size
    return spans


def control_facts(config: PolicyConfig) -> dict[str, Any]:
    """How an A1 policy's action becomes torque. A gain that was drawn from a range is given as its middle."""
    if not config.drives_a1:
        return {}
    _, _, kp, kd = Options.parse(config.env_options).dynamics_ranges().mean(axis=1).round(6).tolist()
    return {
        "joint_names": list(robot.JOINT_NAMES),
        "default_pose": robot.DEFAULT_POSE.tolist(),
        "action_scale": robot.ACTION_SCALE,
        "kp": kp,
        "kd": kd,
        "torque_limit": robot.TORQUE_LIMIT,
        "control_hz": round(1 / robot.CONTROL_DT),
        "command_range": config.command_range,
    }
