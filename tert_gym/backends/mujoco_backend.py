"""MuJoCo: one small model per robot, stepped on all cores by `mujoco.batch`."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import mujoco
import numpy as np
from mujoco.batch import Batch

from tert_gym import robot
from tert_gym.backends import Setup
from tert_gym.backends.mujoco_model import build_spec, set_dynamics, set_tile
from tert_gym.state import Placement, Snapshot

_DIVERGENCE_WARNINGS = [
    mujoco.mjtWarning.mjWARN_BADQPOS.value,
    mujoco.mjtWarning.mjWARN_BADQVEL.value,
    mujoco.mjtWarning.mjWARN_BADQACC.value,
]


class MujocoBackend:
    def __init__(self, setup: Setup) -> None:
        count, substeps = setup.count, setup.substeps
        template = build_spec().compile()
        template.opt.timestep = robot.CONTROL_DT / substeps
        self._substeps = substeps
        self.models = [copy.copy(template) for _ in range(count)]
        self.batch = Batch(template, count, nthread=min(count, setup.own_threads()))
        self._scratch = mujoco.MjData(template)
        self._qpos, self._qvel, self._ctrl = (self.batch.bind(name) for name in ("qpos", "qvel", "ctrl"))
        self._torques, self._forces = self.batch.bind("actuator_force"), self.batch.bind("sensordata")

    def place(self, robots: np.ndarray, placements: Sequence[Placement]) -> None:
        for index, placement in zip(robots, placements, strict=True):
            set_tile(self.models[index], placement.tile)
            set_dynamics(self.models[index], placement.dynamics)
            mujoco.mj_setConst(self.models[index], self._scratch)
        self.batch.set_models(self.models)
        self.batch.reset(robots, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        for index, p in zip(robots, placements, strict=True):
            self._qpos[index] = np.concatenate([p.position, p.quaternion, p.joint_angles])
            self._qvel[index, :6] = np.concatenate([p.linear_velocity_w, p.angular_velocity_b])

    def step(self, joint_targets: np.ndarray, extra_torques: np.ndarray | None = None) -> Snapshot:
        self._ctrl[:] = joint_targets
        # No `stage`: poses come from qpos, so nothing that is read here trails the state.
        with _quiet_log():
            if extra_torques is None:
                self.batch.step(nstep=self._substeps)
            else:
                forces = np.pad(extra_torques, ((0, 0), (0, 0), (6, 0)))  # none on the base's six freedoms
                self.batch.rollout(self._substeps, forces, mujoco.mjtState.mjSTATE_QFRC_APPLIED.value, record=())
        qpos, qvel = self._qpos, self._qvel
        restarted = self.batch.warning[:, _DIVERGENCE_WARNINGS, 1].any(axis=1)
        return Snapshot(
            position=qpos[:, :3].copy(),
            quaternion=qpos[:, 3:7].copy(),
            linear_velocity_w=qvel[:, :3].copy(),
            angular_velocity_b=qvel[:, 3:6].copy(),
            joint_angles=qpos[:, 7:].copy(),
            joint_velocities=qvel[:, 6:].copy(),
            torques=self._torques.copy(),
            contact_forces_w=self._forces.reshape(len(qpos), -1, 3).copy(),
            diverged=restarted,
        )

    def push(self, robots: np.ndarray, velocities_w: np.ndarray) -> None:
        self._qvel[robots, :2] = velocities_w

    def close(self) -> None:
        del self.batch, self.models, self._qpos, self._qvel, self._ctrl, self._torques, self._forces


@contextmanager
def _quiet_log() -> Iterator[None]:
    """The snapshot reports divergence, so MuJoCo need not write MUJOCO_LOG.TXT into the user's folder."""
    saved, quiet = mujoco.MjLogConfig.get(), mujoco.MjLogConfig.get()
    quiet.logto_file = False
    quiet.set()
    try:
        yield
    finally:
        saved.set()
