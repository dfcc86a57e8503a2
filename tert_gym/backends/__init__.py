"""Physics engines behind one small interface. An engine is imported only when it is chosen."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple, Protocol

import numpy as np

from tert_gym.robot import SUBSTEPS
from tert_gym.state import Placement, Snapshot
from tert_gym.terrain import Tile


class Backend(Protocol):
    """A batch of independent robots, made from a `Setup`. `robots` are ascending indices into it."""

    def place(self, robots: np.ndarray, placements: Sequence[Placement]) -> None:
        """Put each robot on its tile with its dynamics, forgetting all of its past."""

    def step(self, joint_targets: np.ndarray, extra_torques: np.ndarray | None = None) -> Snapshot:
        """Run PD control for one control step. The snapshot's arrays are new.

        `joint_targets` are (n, 12) radians, or (n, substeps, 12) for each physics step.
        `extra_torques` (n, substeps, 12) N·m act on the joints beside the motors: they are not limited or reported.
        """

    def push(self, robots: np.ndarray, velocities_w: np.ndarray) -> None:
        """Replace the bases' horizontal velocities with (k, 2) m/s."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Setup:
    """Under torchrun, the processes on one machine share out its cores and GPUs."""

    count: int
    threads: int | None = None
    substeps: int = SUBSTEPS
    device: str | None = None
    tiles: Sequence[Tile] = ()  # for an engine with fixed ground, those that episodes will be drawn from
    single_steps: bool = False  # MuJoCo and PyBullet: `step` runs one physics step, for control faster than 50 Hz

    def own_threads(self) -> int:
        return self.threads or own_cores()

    def own_gpu(self) -> str:
        return f"cuda:{os.environ.get('LOCAL_RANK', '0')}"


class Engine(NamedTuple):
    module: str
    class_name: str
    max_robots: int
    uses_gpu: bool = False
    fixed_ground: bool = False  # the ground is built once, and cannot change at a reset
    soft_ground: bool = True


BACKENDS = {
    "mujoco": Engine("mujoco.backend", "MujocoBackend", 16_384),
    "numba": Engine("numba.backend", "NumbaBackend", 65_536),
    "pybullet": Engine("pybullet", "PybulletBackend", 256),
    "warp": Engine("warp.backend", "WarpBackend", 16_384, uses_gpu=True),
    "isaacgym": Engine(
        "isaacgym.backend", "IsaacGymBackend", 16_384, uses_gpu=True, fixed_ground=True, soft_ground=False
    ),
}


def make_backend(name: str, count: int, **setup: Any) -> Backend:
    module = import_module(f"tert_gym.backends.{BACKENDS[name].module}")
    return getattr(module, BACKENDS[name].class_name)(Setup(count, **setup))


def usable_cores() -> int:
    """The cores that this process may run on: under a job scheduler, fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def own_cores() -> int:
    """This process's share of them."""
    return max(usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", "1")), 1)
