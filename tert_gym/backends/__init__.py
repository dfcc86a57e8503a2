"""Physics engines behind one small interface. An engine is imported only when it is chosen."""

from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple, Protocol

import numpy as np

from tert_gym.robot import SUBSTEPS
from tert_gym.state import Placement, Snapshot


class Backend(Protocol):
    """A batch of independent robots. `robots` are ascending indices into it."""

    def place(self, robots: np.ndarray, placements: Sequence[Placement]) -> None:
        """Put each robot on its tile with its dynamics, forgetting all of its past."""

    def step(self, joint_targets: np.ndarray, extra_torques: np.ndarray | None = None) -> Snapshot:
        """Run PD control towards (n, 12) radians for one control step. The snapshot's arrays are new.

        `extra_torques` (n, substeps, 12) N·m act on the joints beside the motors: they are not limited or reported.
        """

    def push(self, robots: np.ndarray, velocities_w: np.ndarray) -> None:
        """Replace the bases' horizontal velocities with (k, 2) m/s."""

    def close(self) -> None: ...


class Engine(NamedTuple):
    class_name: str
    max_robots: int


BACKENDS = {"mujoco": Engine("MujocoBackend", 16_384), "pybullet": Engine("PybulletBackend", 256)}


def make_backend(name: str, count: int, threads: int | None = None, substeps: int = SUBSTEPS) -> Backend:
    module = import_module(f"tert_gym.backends.{name}_backend")
    return getattr(module, BACKENDS[name].class_name)(count, threads, substeps)
