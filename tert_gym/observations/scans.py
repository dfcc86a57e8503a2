"""The ground around the base and around each foot, found in one pass."""

from typing import TYPE_CHECKING

import numpy as np

from tert_gym import robot
from tert_gym.state import Snapshot

if TYPE_CHECKING:
    from tert_gym.terrain.ground import Ground

# Offsets in metres, in the heading frame: the world frame turned by the robot's yaw.
SCAN_POINTS = np.array([(x / 10, y / 10) for x in range(-8, 9) for y in range(-5, 6)], dtype=np.float32)
FOOT_SCAN_POINTS = np.array(
    [(0, 0), (0.05, 0), (0.1, 0), (0.15, 0), (0.2, 0), (0.3, 0), (-0.06, 0), (0, 0.08), (0, -0.08)],
    dtype=np.float32,
)
_OFFSETS = np.vstack([SCAN_POINTS, *[FOOT_SCAN_POINTS] * 4])
_POINTS_PER_ORIGIN = np.array([len(SCAN_POINTS), *[len(FOOT_SCAN_POINTS)] * 4])
_ORIGIN_DROPS = np.array([0.5, *[robot.FOOT_RADIUS] * 4], dtype=np.float32)  # m below the base, and each foot's centre


def ground_scans(state: Snapshot, ground: "Ground", robots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far a point 0.5 m below the base, and each sole, lie above the ground at their offsets: metres, within ±1."""
    facing = np.column_stack([np.cos(state.heading), np.sin(state.heading)]).astype(np.float32)
    origins = np.concatenate([state.position[:, None], state.foot_positions_w], axis=1, dtype=np.float32)
    origins[..., 2] -= _ORIGIN_DROPS
    above = ground.scan(robots, origins, facing, _OFFSETS, _POINTS_PER_ORIGIN)
    above.clip(-1, 1, out=above)
    return above[:, : len(SCAN_POINTS)], above[:, len(SCAN_POINTS) :]
