"""What happens to a joint target on its way to the motors, and the torques that disturb them."""

import math
from collections.abc import Mapping

import numpy as np

from tert_gym import robot
from tert_gym.config import Options


class Targets:
    """Clamps them if asked, delays them, and shifts them by the encoders' errors, on which the motors' loops close."""

    def __init__(self, count: int, options: Options) -> None:
        self._clamp, self._substeps, self._dt = options.clamp_targets, options.substeps(), options.physics_dt
        flaws = options.flaw_ranges()
        past_steps = math.ceil(round(flaws["latency"][1] / self._dt) / self._substeps)
        self._recent = np.zeros((count, past_steps + 1, 12))  # newest first
        self._ages = np.zeros((count, self._substeps), dtype=int)  # in control steps, of the target in force
        self._offsets = np.zeros((count, 12)) if any(flaws["joint_offset"]) else None

    def start(self, robots: np.ndarray, latency: np.ndarray, joint_offsets: np.ndarray) -> None:
        """Until the first target arrives, the motors hold the default pose."""
        delay = np.rint(latency / self._dt)[:, None]
        self._ages[robots] = np.ceil((delay - np.arange(self._substeps)) / self._substeps)
        self._recent[robots] = robot.DEFAULT_POSE
        if self._offsets is not None:
            self._offsets[robots] = joint_offsets

    def send(self, action: np.ndarray) -> np.ndarray:
        """The true angles that the motors seek: (n, 12), or (n, substeps, 12) under latency."""
        targets = robot.DEFAULT_POSE + robot.ACTION_SCALE * action
        if self._clamp:
            targets = targets.clip(robot.JOINT_LOW, robot.JOINT_HIGH)
        if self._recent.shape[1] > 1:
            self._recent = np.concatenate([targets[:, None], self._recent[:, :-1]], axis=1)
            targets = np.take_along_axis(self._recent, self._ages[..., None], axis=1)
        if self._offsets is not None:
            targets = targets - (self._offsets if targets.ndim == 2 else self._offsets[:, None])
        return targets

    def read_encoders(self, robots: np.ndarray | slice, angles: np.ndarray) -> np.ndarray:
        return angles if self._offsets is None else angles + self._offsets[robots]


class Erfi:
    """Extended Random Force Injection (Campanaro et al. 2022), as ERFI-50.

    In half of the episodes the torques are redrawn at every physics step; in the rest they are held.
    """

    def __init__(self, count: int, limit: float, substeps: int) -> None:
        self._limit = limit
        self._redrawn = np.zeros(count, dtype=bool)
        self._torques = np.zeros((count, substeps, 12))

    def start(self, index: int, rng: np.random.Generator) -> None:
        self._redrawn[index] = rng.random() < 0.5
        self._torques[index] = rng.uniform(-self._limit, self._limit, 12)

    def draw(self, rngs: Mapping[int, np.random.Generator]) -> np.ndarray:
        """(n, substeps, 12) N·m for the next control step, valid until the next call."""
        for index in np.flatnonzero(self._redrawn).tolist():
            self._torques[index] = rngs[index].uniform(-self._limit, self._limit, self._torques.shape[1:])
        return self._torques
