"""Isaac Gym, in a worker process under its own Python. Resets and pushes travel with the next step."""

import math
import mmap
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tert_gym import robot
from tert_gym.backends import Setup
from tert_gym.backends.isaacgym.mesh import REACH, world_mesh
from tert_gym.backends.isaacgym.process import WorkerProcess, find_python
from tert_gym.backends.isaacgym.worker import shared_arrays
from tert_gym.backends.urdf import robot_urdf
from tert_gym.state import Dynamics, Placement, Snapshot, rotation_matrices
from tert_gym.terrain import Tile

_MAX_SPEED = 900.0  # m/s or rad/s; near the engine's own limit, the simulation has blown up


class IsaacGymBackend:
    """With `idle`, the worker runs under this Python and has no engine."""

    def __init__(self, setup: Setup, idle: bool = False) -> None:
        _refuse_soft_ground(setup.tiles)
        self._python = sys.executable if idle else find_python()
        self._setup, self._idle, n = setup, idle, setup.count
        inputs: dict[str, tuple[int, ...]] = {
            "targets": (n, setup.substeps, 12),
            "extra_torques": (n, setup.substeps, 12),
        }
        inputs |= {"motors": (n, 4), "joint_friction": (n, 1), "bodies": (n, 5)}
        changes = {"placed": (n,), "start_roots": (n, 13), "start_angles": (n, 12), "pushed": (n,), "pushes": (n, 2)}
        outputs = {
            "roots": (n, 13),
            "joints": (n, 12, 2),
            "torques": (n, 12),
            "forces": (n, len(robot.CONTACT_NAMES), 3),
        }
        self._layout = list((inputs | changes | outputs).items())
        self._tile_origins: dict[Tile, np.ndarray] = {}
        self._origins, self._centres = np.zeros((2, n, 3))  # of the tiles, and of the trunks' mass
        # This memory has no name, so it ends with the last process that holds it.
        self._memory = os.fdopen(os.memfd_create("tert-isaacgym"), "r+b")
        try:
            self._memory.truncate(4 * sum(math.prod(shape) for _, shape in self._layout))
            self.worker = WorkerProcess(self._python, self._memory.fileno(), idle)
        except BaseException:
            self._memory.close()
            raise
        self._shared = shared_arrays(mmap.mmap(self._memory.fileno(), 0), self._layout)

    def place(self, robots: np.ndarray, placements: Sequence[Placement]) -> None:
        for each in (dynamics := [placement.dynamics for placement in placements]):
            self._check_gains(each)
        tiles, mesh = [placement.tile for placement in placements], None
        _refuse_soft_ground(tiles)
        if not all(tile in self._tile_origins for tile in tiles):
            if len(robots) < self._setup.count:
                raise ValueError("Isaac Gym's ground is fixed; a new tile can be laid only when all robots are reset")
            mesh = self._lay(tiles)
        shared, start = self._shared, Snapshot.of_placements(list(placements))
        self._origins[robots] = [self._tile_origins[tile] for tile in tiles]
        spin = np.einsum("nij,nj->ni", start.rotation, start.angular_velocity_b)
        centres = self._centres[robots] = [each.centre_of_mass for each in dynamics]
        velocity = start.linear_velocity_w + np.cross(spin, np.einsum("nij,nj->ni", start.rotation, centres))
        pose = start.position + self._origins[robots], start.quaternion[:, [1, 2, 3, 0]]  # its order is x, y, z, w
        shared["start_roots"][robots] = np.hstack([*pose, velocity, spin])
        shared["start_angles"][robots] = start.joint_angles
        shared["motors"][robots] = [each.motor for each in dynamics]
        shared["joint_friction"][robots, 0] = [each.joint_friction for each in dynamics]
        shared["bodies"][robots] = np.hstack([[(each.friction, each.added_mass) for each in dynamics], centres])
        shared["placed"][robots], shared["pushed"][robots] = 1, 0
        if mesh is not None:
            self._build(*mesh)

    def step(self, joint_targets: np.ndarray, extra_torques: np.ndarray | None = None) -> Snapshot:
        shared = self._shared
        shared["targets"][:] = joint_targets if joint_targets.ndim == 3 else joint_targets[:, None]
        if extra_torques is not None:
            shared["extra_torques"][:] = extra_torques
        self.worker.ask("step", has_extra_torques=extra_torques is not None)
        shared["placed"][:] = shared["pushed"][:] = 0
        roots = shared["roots"].astype(float)
        position, quaternion, spin = roots[:, :3] - self._origins, roots[:, [6, 3, 4, 5]], roots[:, 10:]
        rotation, speeds = rotation_matrices(quaternion), shared["joints"][..., 1].astype(float)
        lever = np.einsum("nij,nj->ni", rotation, self._centres)  # its velocity is the centre of mass's
        sound = (np.abs(np.hstack([roots[:, 7:], speeds])) < _MAX_SPEED).all(axis=1)
        return Snapshot.of(
            position=position,
            quaternion=quaternion,
            linear_velocity_w=roots[:, 7:10] - np.cross(spin, lever),
            angular_velocity_b=np.einsum("nij,ni->nj", rotation, spin),
            joint_angles=shared["joints"][..., 0].astype(float),
            joint_velocities=speeds,
            torques=shared["torques"].astype(float),
            contact_forces_w=shared["forces"].astype(float),
            diverged=~(sound & (np.abs(position[:, 0]) < REACH) & (np.abs(position[:, 1]) < REACH)),
        )

    def push(self, robots: np.ndarray, velocities_w: np.ndarray) -> None:
        self._shared["pushes"][robots], self._shared["pushed"][robots] = velocities_w, 1

    def close(self) -> None:
        self.worker.close()
        self._memory.close()
        self._shared.clear()  # the last views of the memory

    def _lay(self, tiles: Sequence[Tile]) -> tuple[np.ndarray, np.ndarray]:
        if self._tile_origins:  # a process can hold only one simulation, ever
            self.worker.close()
            self.worker = WorkerProcess(self._python, self._memory.fileno(), self._idle)
        every = list(dict.fromkeys([*self._setup.tiles, *tiles]))
        vertices, triangles, origins = world_mesh(every)
        self._tile_origins = dict(zip(every, origins, strict=True))
        return vertices, triangles

    def _build(self, vertices: np.ndarray, triangles: np.ndarray) -> None:
        xx, yy, zz, xy, xz, yz = robot.TRUNK.inertia
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "vertices.npy"), vertices)
            np.save(Path(folder, "triangles.npy"), triangles)
            Path(folder, "a1.urdf").write_text(robot_urdf(capsule_tag="cylinder"), encoding="utf-8")
            settings = {
                "folder": folder,
                "device": self._setup.device or self._setup.own_gpu(),
                "threads": self._setup.own_threads(),
                "substeps": self._setup.substeps,
                "physics_dt": robot.CONTROL_DT / self._setup.substeps,
                "gravity": robot.GRAVITY,
                "joint_names": robot.JOINT_NAMES,
                "contact_names": robot.CONTACT_NAMES,  # the feet come first
                "foot_names": robot.FOOT_NAMES,
                "torque_limit": robot.TORQUE_LIMIT,
                "armature": robot.ARMATURE,
                "trunk_mass": robot.TRUNK.mass,
                "trunk_inertia": [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]],
            }
            self.worker.ask("build", layout=self._layout, settings=settings)

    def _check_gains(self, dynamics: Dynamics) -> None:
        """Explicit PD control rings once a step's damping nears twice the joint's inertia."""
        dt = robot.CONTROL_DT / self._setup.substeps
        kp, kd, *_ = dynamics.motor
        if (kd + kp * dt / 2) * dt > 1.25 * robot.ARMATURE:
            raise ValueError(
                f"kp={kp:g} with kd={kd:g} is unstable on Isaac Gym at physics_dt={dt:g}; lower the gains or physics_dt"
            )


def _refuse_soft_ground(tiles: Sequence[Tile]) -> None:
    if soft := [tile.terrain for tile in tiles if tile.sinkage]:
        raise ValueError(
            f"backend 'isaacgym' cannot do the terrain {soft[0]!r}, as it cannot set a contact's stiffness; "
            "choose 'mujoco', 'pybullet' or 'warp'"
        )
