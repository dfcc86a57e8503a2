"""The ground around the base, and around each foot."""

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
_BASE_DROP = 0.5  # m


def scan_around_base(state: Snapshot, ground: "Ground", robots: np.ndarray) -> np.ndarray:
    return ground.scan(robots, state.position[:, None], _BASE_DROP, state.heading, SCAN_POINTS)


def scan_around_feet(state: Snapshot, ground: "Ground", robots: np.ndarray) -> np.ndarray:
    return ground.scan(robots, state.foot_positions_w, robot.FOOT_RADIUS, state.heading, FOOT_SCAN_POINTS)
