"""The base's velocity, which an A1 does not measure: the accelerometer's integral, corrected by leg odometry."""

import numpy as np

from tert_gym import robot
from tert_gym.state import Snapshot
from tert_zoo.deploy.reading import Reading

_BEARING = 25.0  # N from which a foot counts as planted
_CORRECTION_SECONDS = 0.08  # in which odometry removes most of the integral's drift
_LONGEST_GAP = 0.02  # s over which one acceleration is trusted
_NUDGE = 1e-5  # rad
_NUDGES = np.vstack([np.zeros(12), _NUDGE * np.tile(np.eye(3), 4)])  # none, then every hip, thigh and calf
_UP = np.array([0.0, 0.0, 1.0])


class VelocityEstimator:
    """Loads come from the motors' torques, as the feet's own pressure sensors drift."""

    def __init__(self) -> None:
        self.velocity_w = np.zeros(3)  # m/s
        self.foot_forces_w = np.zeros((4, 3))  # N, and zero for a foot that is not planted
        self._time: float | None = None

    def update(self, every: Reading) -> None:
        """With the array of all states since the last call, in order."""
        rotations, feet_w, jacobians_w = _kinematics(every)
        torques, speeds = every.torques.reshape(-1, 4, 3, 1), every.joint_velocities.reshape(-1, 4, 3)
        gram = jacobians_w @ jacobians_w.mT + 1e-6 * np.eye(3)  # solvable for a straight leg too
        forces = -np.linalg.solve(gram, jacobians_w @ torques)[..., 0]
        loads = np.where(forces[..., 2] > _BEARING, forces[..., 2], 0)

        # A planted foot is a ball that rolls without slipping.
        spin_w = np.einsum("nij,nj->ni", rotations, every.angular_velocity_b)[:, None]
        calf_spin_w = spin_w + _leg_spins(every.joint_angles[:, ::3], speeds) @ rotations.mT
        relative = np.cross(spin_w, feet_w) + np.einsum("nlij,nlj->nli", jacobians_w, speeds)
        by_foot = np.cross(calf_spin_w, robot.FOOT_RADIUS * _UP) - relative
        borne = loads.sum(axis=1)
        odometry = np.einsum("nl,nli->ni", loads, by_foot) / np.maximum(borne, _BEARING)[:, None]
        accelerations = np.einsum("nij,nj->ni", rotations, every.acceleration_b) - robot.GRAVITY * _UP

        # Packets that arrive together were not measured together, so they share out the time.
        elapsed = 0.0 if self._time is None else every.time[-1] - self._time
        seconds, self._time = min(elapsed / len(every.time), _LONGEST_GAP), every.time[-1]
        for acceleration, measured, load in zip(accelerations, odometry, borne, strict=True):
            self.velocity_w = self.velocity_w + seconds * acceleration
            if load:
                self.velocity_w += seconds / _CORRECTION_SECONDS * (measured - self.velocity_w)
        self.foot_forces_w = forces[-1] * (loads[-1, :, None] > 0)


def _kinematics(every: Reading) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The base's rotation (n, 3, 3), the feet from its origin (n, 4, 3), and their Jacobians (n, 4, 3, joint)."""
    angles = (every.joint_angles[:, None] + _NUDGES).reshape(-1, 12)
    quaternions = every.quaternion.repeat(len(_NUDGES), axis=0)
    poses = Snapshot.of(position=np.zeros((len(angles), 3)), quaternion=quaternions, joint_angles=angles)
    feet = poses.foot_positions_w.reshape(-1, len(_NUDGES), 4, 3)
    return poses.rotation[:: len(_NUDGES)], feet[:, 0], np.moveaxis(feet[:, 1:] - feet[:, :1], 1, -1) / _NUDGE


def _leg_spins(hip_angles: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    """(n, 4, 3) rad/s of each calf against the base, in the base's frame."""
    pitching = speeds[..., 1] + speeds[..., 2]
    return np.stack([speeds[..., 0], pitching * np.cos(hip_angles), pitching * np.sin(hip_angles)], axis=-1)
