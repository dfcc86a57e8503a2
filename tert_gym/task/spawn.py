"""The random starting state of an episode: legged_gym's, kept inside the joint limits and above the ground."""

from collections.abc import Mapping, Sequence

import numpy as np

from tert_gym import robot
from tert_gym.config import Options
from tert_gym.state import Dynamics, Placement
from tert_gym.terrain import Tile
from tert_gym.terrain.ground import Ground

_DROP_HEIGHT = 0.42  # m of the base above the ground beneath it
_CLEARANCE = 0.03  # m kept around every point of the legs
_AROUND = _CLEARANCE * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])
_FRACTIONS = np.array([(0.0, 0.0), (0.5, 0.0), (1.0, 0.0), (1.0, 0.33), (1.0, 0.67), (1.0, 1.0)])


def draw_placements(
    robots: np.ndarray,
    tiles: Sequence[Tile],
    ground: Ground,
    options: Options,
    flaws: Mapping[str, np.ndarray],
    rngs: Sequence[np.random.Generator],
) -> list[Placement]:
    """Fixed values use up their draws too, so one seed gives one friction and mass whatever the gains."""
    ranges = np.vstack(
        [options.dynamics_ranges(), options.start_range(), (-1, 1), [(-0.5, 0.5)] * 6, [(0.5, 1.5)] * 12]
    )
    draws = ranges[:, 0] + np.array([rng.random(len(ranges)) for rng in rngs]) * (ranges[:, 1] - ranges[:, 0])
    dynamics, xy, velocities, pose_factors = np.split(draws, [4, 6, 12], axis=1)
    angles = (robot.DEFAULT_POSE * pose_factors).clip(robot.SOFT_LOW, robot.SOFT_HIGH)
    positions = np.column_stack([xy, _start_heights(robots, xy, angles, ground)])
    motors = np.column_stack([flaws["motor_strength"], flaws["motor_speed"], flaws["joint_friction"]])
    numbers, com_offsets = np.hstack([dynamics, motors]).tolist(), flaws["com_offset"].tolist()
    return [
        Placement(
            tile=tile,
            dynamics=Dynamics._make([*numbers[row], tuple(com_offsets[row])]),
            position=positions[row],
            quaternion=np.array([1.0, 0.0, 0.0, 0.0]),
            linear_velocity_w=velocities[row, :3],
            angular_velocity_b=velocities[row, 3:],
            joint_angles=angles[row],
        )
        for row, tile in enumerate(tiles)
    ]


def _start_heights(robots: np.ndarray, xy: np.ndarray, angles: np.ndarray, ground: Ground) -> np.ndarray:
    n = len(robots)
    thigh, calf = np.tile(_FRACTIONS, (n, 1)).T[..., None]
    points = robot.point_on_legs(np.repeat(angles, len(_FRACTIONS), axis=0), thigh, calf).reshape(n, -1, 1, 3)
    around = (xy[:, None, None] + points[..., :2] + _AROUND).reshape(n, -1, 2)
    probes = np.concatenate([xy[:, None], around], axis=1)
    heights = ground.heights(robots, probes[..., 0], probes[..., 1])
    needed = heights[:, 1:] + _CLEARANCE - np.repeat(points[..., 0, 2], len(_AROUND), axis=1)
    return np.maximum(heights[:, 0] + _DROP_HEIGHT, needed.max(axis=1))
