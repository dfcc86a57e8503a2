"""The Roll-Drop paper's 196 observation values, with their seven-step joint histories."""

from itertools import accumulate

import numpy as np

from tert_gym import robot
from tert_gym.observations import CLIP, Term, scales
from tert_gym.state import Snapshot

HISTORY = 7  # samples, one control step apart

# The scales bring a walking robot's values to about unit size, so that a network needs no running statistics.
# The two histories are kept smaller, or their 168 values would drown the rest.
TERMS = {
    "up": Term(3, (4.0, 4.0, 1.0), 0.05),
    "linear_velocity": Term(3, 2.0, 0.1),
    "angular_velocity": Term(3, 1.0, 0.2),
    "joint_errors": Term(12 * HISTORY, 1.5, 0.01),
    "joint_velocities": Term(12 * HISTORY, 0.15, 1.5),
    "last_action": Term(12, 0.7, 0.0),
    "foot_contacts": Term(4, 1.0, 0.0),
    "command": Term(3, (4.0, 5.0, 3.0), 0.0),
}
SCALE = scales(TERMS).astype(np.float32)
SLICES = {
    name: slice(end - term.size, end)
    for (name, term), end in zip(TERMS.items(), accumulate(term.size for term in TERMS.values()), strict=True)
}


class JointHistory:
    """The latest joint position errors and velocities, oldest first. Steps before the episode's first are zero."""

    def __init__(self, count: int) -> None:
        self.errors = np.zeros((count, 12 * HISTORY), dtype=np.float32)  # rad, target minus measured
        self.velocities = np.zeros((count, 12 * HISTORY), dtype=np.float32)  # rad/s

    def reset(self, robots: np.ndarray, start: Snapshot) -> None:
        self.errors[robots] = self.velocities[robots] = 0
        self.errors[robots, -12:] = robot.DEFAULT_POSE - start.joint_angles

    def advance(self, joint_targets: np.ndarray, state: Snapshot) -> None:
        for past, newest in (
            (self.errors, joint_targets - state.joint_angles),
            (self.velocities, state.joint_velocities),
        ):
            past[:, :-12] = past[:, 12:]
            past[:, -12:] = newest


def proprio(
    state: Snapshot, command: np.ndarray, last_action: np.ndarray, history: JointHistory, robots: np.ndarray
) -> np.ndarray:
    """(n, 196) in the order and scales of TERMS, for these rows of the history."""
    values = {
        "up": -state.gravity_b,
        "linear_velocity": state.linear_velocity_b,
        "angular_velocity": state.angular_velocity_b,
        "joint_errors": history.errors[robots],
        "joint_velocities": history.velocities[robots],
        "last_action": last_action,
        "foot_contacts": state.foot_contacts,
        "command": command,
    }
    scaled = np.concatenate([values[name] for name in TERMS], axis=1, dtype=np.float32)
    scaled *= SCALE
    return scaled.clip(-CLIP, CLIP, out=scaled)
