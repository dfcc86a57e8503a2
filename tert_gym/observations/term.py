"""The one record of an observation term, and what its function may look at."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from tert_gym import robot
from tert_gym.observations.mirror import Mirror, join
from tert_gym.observations.scans import ground_scans
from tert_gym.state import Snapshot

if TYPE_CHECKING:
    from tert_gym.terrain.ground import Ground

CLIP = 100.0


@dataclass(frozen=True)
class View:
    """Some robots at one instant. Read its arrays, and never change them."""

    state: Snapshot  # the truth
    joint_angles: np.ndarray  # (n, 12) rad, as the encoders read them
    command: np.ndarray  # (n, 3) forward and sideways m/s, yaw rad/s
    last_action: np.ndarray  # (n, 12) after clipping
    air_time: np.ndarray  # (n, 4) s that each foot has been in the air
    ground_time: np.ndarray  # (n, 4) s that each foot has been on the ground
    dynamics: np.ndarray  # (n, 4) friction, added kg, kp and kd
    _ground: "Ground"
    _robots: np.ndarray

    def ground_heights(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """World z (n, k) in metres at the world points x, y (n, k), each row on that robot's own tile."""
        return self._ground.heights(self._robots, x, y)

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
    def scans(self) -> tuple[np.ndarray, np.ndarray]:
        """The (n, 187) of `height_scan` and the (n, 36) of `foot_scan`, in metres."""
        return ground_scans(self.state, self._ground, self._robots)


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
