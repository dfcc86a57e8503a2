"""MuJoCo: one small model per robot, stepped on all cores by `mujoco.batch`."""

import copy
from collections.abc import Sequence

import mujoco
import numpy as np
from mujoco.batch import Batch

from tert_gym import robot
from tert_gym.backends import Setup
from tert_gym.backends.mujoco.model import Blueprint, Room
from tert_gym.state import Placement, Snapshot

# Of positions, velocities and accelerations.
_DIVERGENCE_WARNINGS = slice(mujoco.mjtWarning.mjWARN_BADQPOS.value, mujoco.mjtWarning.mjWARN_BADQACC.value + 1)
_INPUTS = mujoco.mjtState.mjSTATE_CTRL.value | mujoco.mjtState.mjSTATE_QFRC_APPLIED.value


class MujocoBackend:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._substeps = setup, 1 if setup.single_steps else setup.substeps
        self._placements: dict[int, Placement] = {}
        self._motors = np.full((setup.count, 4), np.inf)  # of `Dynamics.motor`
        self._build(Room())

    def place(self, robots: np.ndarray, placements: Sequence[Placement]) -> None:
        if (room := self._blueprint.room.grown_for(p.tile for p in placements)) != self._blueprint.room:
            self._grow(room)
        for index, placement in zip(robots.tolist(), placements, strict=True):
            self._blueprint.fit(self.models[index], placement)
            self._placements[index], self._motors[index] = placement, placement.dynamics.motor
        self._has_speed_limits = np.isfinite(self._motors[:, 3]).any()
        self.batch.set_models(self.models)
        self.batch.reset(robots, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        for index, p in zip(robots.tolist(), placements, strict=True):
            self._qpos[index] = np.concatenate([p.position, p.quaternion, p.joint_angles])
            self._qvel[index, :6] = np.concatenate([p.linear_velocity_w, p.angular_velocity_b])

    def step(self, joint_targets: np.ndarray, extra_torques: np.ndarray | None = None) -> Snapshot:
        # No `stage`: poses come from qpos, so nothing that is read here trails the state.
        with _QuietLog():
            if joint_targets.ndim == 2 and extra_torques is None and not self._has_speed_limits:
                self._ctrl[:] = joint_targets
                self.batch.step(nstep=self._substeps)
            else:
                self._step_singly(joint_targets, extra_torques)
        warnings = self.batch.warning[:, _DIVERGENCE_WARNINGS, 1]
        return Snapshot.of_parts(self._measured, warnings.any(axis=1) if np.count_nonzero(warnings) else False)

    def push(self, robots: np.ndarray, velocities_w: np.ndarray) -> None:
        self._qvel[robots, :2] = velocities_w

    def close(self) -> None:
        del self.batch, self.models, self._qpos, self._qvel, self._ctrl, self._measured

    def _step_singly(self, targets: np.ndarray, extra_torques: np.ndarray | None) -> None:
        """For inputs that change from one physics step to the next."""
        inputs = np.zeros((self._setup.count, self._substeps, 12 + 18))  # targets, then the torque on each freedom
        inputs[..., :12] = targets if targets.ndim == 3 else targets[:, None]
        if extra_torques is not None:
            inputs[..., -12:] = extra_torques
        if not self._has_speed_limits:
            self.batch.rollout(self._substeps, inputs, _INPUTS, record=())
            return
        for substep in range(self._substeps):
            inputs[:, substep, :12] = self._within_reach(inputs[:, substep, :12])
            self.batch.rollout(1, inputs[:, substep, None].copy(), _INPUTS, record=())

    def _within_reach(self, targets: np.ndarray) -> np.ndarray:
        """The targets that ask of each motor only what it has at its present speed."""
        (kp, kd, limit, motor_speed), speeds = self._motors.T[..., None], self._qvel[:, 6:]
        asked = kp * (targets - self._qpos[:, 7:]) - kd * speeds
        low, high = robot.torque_range(speeds, limit, motor_speed)
        return targets + (np.minimum(np.maximum(asked, low), high) - asked) / np.maximum(kp, 1e-9)

    def _build(self, room: Room) -> None:
        count, self._blueprint = self._setup.count, Blueprint(room, self._setup.substeps)
        self.models = [copy.copy(self._blueprint.model) for _ in range(count)]
        self.batch = Batch(self._blueprint.model, count, nthread=min(count, self._setup.own_threads()))
        self._qpos, self._qvel, self._ctrl = (self.batch.bind(name) for name in ("qpos", "qvel", "ctrl"))
        qpos, qvel, torques, forces = self._qpos, self._qvel, *map(self.batch.bind, ("actuator_force", "sensordata"))
        self._measured = qpos[:, :7], qvel[:, :6], qpos[:, 7:], qvel[:, 6:], torques, forces

    def _grow(self, room: Room) -> None:
        """Robots that are under way carry on in the larger models."""
        state = {name: self.batch.bind(name).copy() for name in ("qpos", "qvel", "qacc_warmstart")}
        self._build(room)
        for index, placement in self._placements.items():
            self._blueprint.fit(self.models[index], placement)
        for name, values in state.items():
            self.batch.bind(name)[:] = values


class _QuietLog:
    """The snapshot reports divergence, so MuJoCo need not write MUJOCO_LOG.TXT into the user's folder."""

    def __enter__(self) -> None:
        self._config = config = mujoco.MjLogConfig.get()
        self._was_on, config.logto_file = config.logto_file, False
        config.set()

    def __exit__(self, *error: object) -> None:
        self._config.logto_file = self._was_on
        self._config.set()
