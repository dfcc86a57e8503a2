"""The random starting state of an episode: legged_gym's, kept inside the joint limits and above the ground."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tert_gym import robot
from tert_gym.compiling import Kernel
from tert_gym.config import Options
from tert_gym.state import Dynamics, Placement
from tert_gym.task.generators import Generators
from tert_gym.terrain import Tile
from tert_gym.terrain.ground import Ground

_DROP_HEIGHT = 0.42  # m of the base above the ground beneath it
_CLEARANCE = 0.03  # m kept around every point of the legs
_AROUND = _CLEARANCE * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])
_FRACTIONS = np.array([(0.0, 0.0), (0.5, 0.0), (1.0, 0.0), (1.0, 0.33), (1.0, 0.67), (1.0, 1.0)])  # thigh, calf
_PROBES = 2 + len(robot.LEGS) * len(_FRACTIONS) * len(_AROUND)  # the tile's centre, the base, and the legs
_UPRIGHT = np.array([1.0, 0.0, 0.0, 0.0])


class Spawner:
    """Fixed values use up their draws too, so one seed gives one friction and mass whatever the gains."""

    def __init__(self, options: Options, ground: Ground) -> None:
        ranges: list[Any] = [
            options.dynamics_ranges(),
            options.start_ranges(),
            [(-0.5, 0.5)] * 6,
            [(0.5, 1.5)] * 12,
        ]
        self._low, high = np.vstack(ranges).T
        self._span, self._ground = high - self._low, ground

    def draw(
        self, robots: np.ndarray, tiles: Sequence[Tile], flaws: Mapping[str, np.ndarray], rngs: Generators
    ) -> tuple[list[Placement], np.ndarray]:
        """Also gives the (k,) heights of the tiles' centres."""
        draws = self._low + rngs.shares(robots, len(self._low)) * self._span
        angles, probes = np.empty((len(robots), 12)), np.empty((3, len(robots), _PROBES))
        _pose(draws, angles, probes)
        heights = self._ground.heights(robots, probes[0], probes[1])
        positions = draws[:, 4:7].copy()
        positions[:, 2] = np.maximum(heights[:, 1] + _DROP_HEIGHT, (heights + _CLEARANCE - probes[2]).max(axis=1))
        rest = (flaws[name].tolist() for name in ("motor_strength", "motor_speed", "joint_friction", "com_offset"))
        return [
            Placement(
                tiles[row],
                Dynamics._make([*usual, *motors, tuple(com_offset)]),
                positions[row],
                _UPRIGHT,
                draws[row, 6:9],
                draws[row, 9:12],
                angles[row],
            )
            for row, (usual, *motors, com_offset) in enumerate(zip(draws[:, :4].tolist(), *rest, strict=True))
        ], heights[:, 0]


@Kernel
def _pose(draws: np.ndarray, angles: np.ndarray, probes: np.ndarray) -> None:
    """A probe is a world x and y, and a height above the base's origin."""
    for row, own in enumerate(draws):
        for joint in range(12):
            angle = robot.DEFAULT_POSE[joint] * own[12 + joint]
            angles[row, joint] = min(max(angle, robot.SOFT_LOW[joint]), robot.SOFT_HIGH[joint])
        for probe in range(2):
            probes[0, row, probe], probes[1, row, probe], probes[2, row, probe] = probe * own[4], probe * own[5], np.inf
        probe = 2
        for leg in range(4):
            start, thigh, calf = robot.leg_lines(leg, angles[row])
            for shares in _FRACTIONS:
                for around in _AROUND:
                    for axis in range(3):
                        point = start[axis] + shares[0] * thigh[axis] + shares[1] * calf[axis]
                        probes[axis, row, probe] = own[4 + axis] + point + around[axis] if axis < 2 else point
                    probe += 1
