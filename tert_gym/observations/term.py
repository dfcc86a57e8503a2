"""The one record of an observation term, and what its function may look at."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from tert_gym import robot
from tert_gym.observations.mirror import Mirror, join
from tert_gym.observations.scans import scan_around_base, scan_around_feet
from tert_gym.records import Column, Records
from tert_gym.state import Snapshot

if TYPE_CHECKING:
    from tert_gym.terrain.ground import Ground

CLIP = 100.0


class View(Records):
    """Some robots at one instant. Read its arrays, and never change them."""

    joint_angles = Column(12)  # rad, as the encoders read them
    last_action = Column(12)  # after clipping
    command = Column(3)  # forward and sideways m/s, yaw rad/s
    asked = Column(3)  # `command` without the steering that holds the heading
    air_time = Column(4)  # s that each foot has been in the air
    ground_time = Column(4)  # s that each foot has been on the ground
    landed_after = Column(4)  # s in the air for a foot that has just landed, else 0
    dynamics = Column(4)  # friction, added kg, kp and kd

    def __init__(self, records: np.ndarray, state: Snapshot, ground: "Ground", robots: np.ndarray) -> None:
        self.records, self.state, self._ground, self.robots = records, state, ground, robots

    def ground_heights(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """World z (n, k) in metres at the world points x, y (n, k), each row on that robot's own tile."""
        return self._ground.heights(self.robots, x, y)

    @property
    def joint_targets(self) -> np.ndarray:
        """(n, 12) rad, as the last action asked."""
        return robot.DEFAULT_POSE + robot.ACTION_SCALE * self.last_action

    @cached_property
    def foot_heights(self) -> np.ndarray:
        """(n, 4) m of each foot's centre above the ground."""
        x, y, z = self.state.foot_positions_w.transpose(2, 0, 1)
        return z - self.ground_heights(x, y)

    @cached_property
    def height_scan(self) -> np.ndarray:
        """(n, 187) m that a point 0.5 m below the base lies above the ground around it, within ±1."""
        return scan_around_base(self.state, self._ground, self.robots)

    @cached_property
    def foot_scan(self) -> np.ndarray:
        """(n, 36) m that each sole lies above the ground near it, within ±1. The point beneath it comes first."""
        return scan_around_feet(self.state, self._ground, self.robots)


@dataclass(frozen=True)
class Term:
    """A quantity in an observation. Networks, model cards and exports all read this record.

    Attributes:
        function: gives its (n, width) values.
        meaning: its unit and frame.
        scale: what the observation multiplies it by.
        noise: the half width of `sensor_noise`, before scaling.
        mirror: what its values become when left and right are swapped, if they have such an image.
        measured: whether a real A1 has it.
        history: how many steps of it are shown, oldest first. Steps before the episode's first are zero.
        centre, gain: our networks read (scaled value - centre) * gain, which is of about unit size.
        bounds: the scaled values are clipped to these.
        binary: whether each value is 0 or 1.
    """

    function: Callable[[View], np.ndarray]
    width: int
    meaning: str
    scale: float | tuple[float, ...] = 1.0
    noise: float | tuple[float, ...] = 0.0
    mirror: Mirror | None = None
    measured: bool = True
    history: int = 1
    centre: ArrayLike = 0.0
    gain: ArrayLike = 1.0
    bounds: tuple[ArrayLike, ArrayLike] = (-CLIP, CLIP)
    binary: bool = False

    @property
    def size(self) -> int:
        return self.width * self.history

    def each(self, fact: ArrayLike) -> np.ndarray:
        """(size,) from one number, or from one for each value of a step."""
        return np.tile(np.broadcast_to(fact, self.width), self.history)

    def whole_mirror(self) -> Mirror | None:
        return None if self.mirror is None else join([self.mirror] * self.history)
