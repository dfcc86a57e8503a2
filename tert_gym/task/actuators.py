"""What happens to a joint target on its way to the motors, and the torques that disturb them."""

import math

import numpy as np

from tert_gym import robot
from tert_gym.compiling import Kernel
from tert_gym.config import Options
from tert_gym.observations import View
from tert_gym.task.generators import Generators


class Targets:
    """Clamps them if asked, delays them, and shifts them by the encoders' errors, on which the motors' loops close."""

    def __init__(self, count: int, options: Options) -> None:
        self._substeps, self._dt = options.substeps(), options.physics_dt
        self._limit, self._clamp = float(options.action_limit), bool(options.clamp_targets)
        past_steps = math.ceil(round(options.flaw_ranges()["latency"][1] / self._dt) / self._substeps)
        self._recent = np.zeros((count, past_steps + 1, 12))  # newest first
        # In control steps, of the target in force. Without latency, one serves every physics step.
        self._ages = np.zeros((count, self._substeps if past_steps else 1), dtype=int)
        self._offsets = np.zeros((count, 12))

    def start(self, robots: np.ndarray, latency: np.ndarray, joint_offsets: np.ndarray) -> None:
        """Until the first target arrives, the motors hold the default pose."""
        self._offsets[robots] = joint_offsets
        if self._recent.shape[1] > 1:
            delay = np.rint(latency / self._dt)[:, None]
            self._ages[robots] = np.ceil((delay - np.arange(self._substeps)) / self._substeps)
            self._recent[robots] = robot.DEFAULT_POSE

    def send(self, actions: np.ndarray, views: np.ndarray) -> np.ndarray:
        """The true angles that the motors seek: (n, 12), or (n, substeps, 12) under latency.

        These `View` records get the clipped actions.
        """
        targets = np.empty((*self._ages.shape, 12))
        _send(actions, self._limit, self._clamp, self._recent, self._ages, self._offsets, views, targets)
        return targets if targets.shape[1] > 1 else targets[:, 0]

    def read_encoders(self, view: View) -> None:
        _read_encoders(view.records, view.state.records, view.robots, self._offsets)


@Kernel
def _send(
    actions: np.ndarray,
    limit: float,
    clamp: bool,
    recent: np.ndarray,
    ages: np.ndarray,
    offsets: np.ndarray,
    views: np.ndarray,
    targets: np.ndarray,
) -> None:
    for index, view in enumerate(views):
        for age in range(recent.shape[1] - 1, 0, -1):
            for joint in range(12):
                recent[index, age, joint] = recent[index, age - 1, joint]
        for joint in range(12):
            view.last_action[joint] = action = min(max(actions[index, joint], -limit), limit)
            target = robot.DEFAULT_POSE[joint] + robot.ACTION_SCALE * action
            clamped = min(max(target, robot.JOINT_LOW[joint]), robot.JOINT_HIGH[joint])
            recent[index, 0, joint] = clamped if clamp else target
        for substep, age in enumerate(ages[index]):
            for joint in range(12):
                targets[index, substep, joint] = recent[index, age, joint] - offsets[index, joint]


@Kernel
def _read_encoders(views: np.ndarray, states: np.ndarray, robots: np.ndarray, offsets: np.ndarray) -> None:
    for row, view in enumerate(views):
        for joint in range(12):
            view.joint_angles[joint] = states[row].joint_angles[joint] + offsets[robots[row], joint]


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

    def draw(self, rngs: Generators) -> np.ndarray:
        """(n, substeps, 12) N·m for the next control step, valid until the next call."""
        robots, shape = np.flatnonzero(self._redrawn), self._torques.shape[1:]
        shares = rngs.shares(robots, math.prod(shape)).reshape(-1, *shape)
        self._torques[robots] = 2 * self._limit * shares - self._limit
        return self._torques
