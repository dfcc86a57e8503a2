"""PyBullet: one world per robot, rebuilt at each reset so that nothing of an episode survives it."""

import math
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tert_gym import robot
from tert_gym.backends import Setup
from tert_gym.backends.urdf import robot_urdf
from tert_gym.state import Dynamics, Placement, Snapshot, rotation_matrices
from tert_gym.terrain import HALF_TILE, Tile

try:
    import pybullet
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "backend 'pybullet' needs the extra of that name; in your clone of tert-zoo, run: pip install \".[pybullet]\""
    ) from error

_MAX_SPEED = 1000.0  # m/s or rad/s; Bullet clamps here, so reaching it means that the simulation blew up


class PybulletBackend:
    """PyBullet holds Python's lock while it steps, so it uses one core whatever `threads` says."""

    def __init__(self, setup: Setup) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._urdf = Path(self._folder.name, "a1.urdf")
        self._written: robot.Vector | None = None  # the file's `com_offset`
        self.worlds = [World(str(self._urdf), setup) for _ in range(setup.count)]
        self._centres = np.zeros((setup.count, 3, 1))  # of the trunks' mass

    def place(self, robots: np.ndarray, placements: Sequence[Placement]) -> None:
        for index, placement in zip(robots, placements, strict=True):
            centre = self._centres[index, :, 0] = placement.dynamics.centre_of_mass
            if self._written != placement.dynamics.com_offset:  # Bullet cannot move it once it is loaded
                self._urdf.write_text(robot_urdf(trunk_centre=tuple(centre)), encoding="utf-8")
                self._written = placement.dynamics.com_offset
            self.worlds[index].place(placement)

    def step(self, joint_targets: np.ndarray, extra_torques: np.ndarray | None = None) -> Snapshot:
        rows = [
            world.step(joint_targets[index], None if extra_torques is None else extra_torques[index])
            for index, world in enumerate(self.worlds)
        ]
        position, orientation, velocity, spin, angles, speeds, torques, forces = map(np.array, zip(*rows, strict=True))
        quaternion = orientation[:, [3, 0, 1, 2]]  # Bullet's order is x, y, z, w
        rotation = rotation_matrices(quaternion)
        lever = (rotation @ self._centres)[..., 0]  # Bullet's velocity is that of the centre of mass
        return Snapshot.of(
            position=position,
            quaternion=quaternion,
            linear_velocity_w=velocity - np.cross(spin, lever),
            angular_velocity_b=np.einsum("nij,ni->nj", rotation, spin),
            joint_angles=angles,
            joint_velocities=speeds,
            torques=torques,
            contact_forces_w=forces,
            diverged=~(np.abs(np.hstack([velocity, spin, speeds])) < 0.9 * _MAX_SPEED).all(axis=1),
        )

    def push(self, robots: np.ndarray, velocities_w: np.ndarray) -> None:
        for index, velocity in zip(robots, velocities_w, strict=True):
            self.worlds[index].push(velocity)

    def close(self) -> None:
        for world in self.worlds:
            world.disconnect()
        self._folder.cleanup()


def _splits(dynamics: Dynamics, substeps: int) -> int:
    """Into how many each physics step is cut, so that it lasts at most 2.5 ms, or less with stiff gains.

    At 5 ms a fast foot passes through Bullet's height fields, which have no thickness, and explicit PD control
    shakes the trunk once kd nears 1.
    """
    kp, kd, limit, motor_speed = dynamics.motor
    per_5_ms = max(2, math.ceil((max(kd, limit / motor_speed / 2) + kp * robot.PHYSICS_DT / 4) / 0.6))
    return math.ceil(per_5_ms * robot.SUBSTEPS / substeps)


class World:
    """One robot on one tile, in a physics client of its own."""

    def __init__(self, urdf: str, setup: Setup) -> None:
        self._urdf, self._substeps = urdf, setup.substeps
        self._stride = 1 if setup.single_steps else setup.substeps
        self.client = pybullet.connect(pybullet.DIRECT)
        if self.client < 0:
            raise RuntimeError("PyBullet has no free physics client; close other PyBullet environments first")
        self.disconnect = weakref.finalize(self, pybullet.disconnect, self.client)

    def place(self, placement: Placement) -> None:
        client = self.client
        self._splits = _splits(placement.dynamics, self._substeps)
        pybullet.resetSimulation(physicsClientId=client)
        pybullet.setGravity(0, 0, -robot.GRAVITY, physicsClientId=client)
        pybullet.setPhysicsEngineParameter(
            fixedTimeStep=robot.CONTROL_DT / (self._substeps * self._splits),
            deterministicOverlappingPairs=True,
            enableFileCaching=False,
            physicsClientId=client,
        )
        self._add_ground(placement.tile)
        self._add_robot(placement)
        if placement.tile.sinkage:
            self._soften(*placement.tile.spring)

    def step(self, targets: np.ndarray, extra_torques: np.ndarray | None) -> tuple:
        client, body, joints = self.client, self.body, self._joints
        kp, kd, limit, motor_speed = self._motor
        for tick in range(self._stride * self._splits):
            angles, speeds = self._joint_state()
            torques = kp * ((targets if targets.ndim == 1 else targets[tick // self._splits]) - angles) - kd * speeds
            low, high = (-limit, limit) if motor_speed == math.inf else robot.torque_range(speeds, limit, motor_speed)
            torques = np.minimum(np.maximum(torques, low), high)
            applied = torques if extra_torques is None else torques + extra_torques[tick // self._splits]
            pybullet.setJointMotorControlArray(
                body, joints, pybullet.TORQUE_CONTROL, forces=applied.tolist(), physicsClientId=client
            )
            pybullet.stepSimulation(physicsClientId=client)
        inertial_pose = pybullet.getBasePositionAndOrientation(body, physicsClientId=client)
        pose = pybullet.multiplyTransforms(*inertial_pose, *self._inertial_to_link)
        velocities = pybullet.getBaseVelocity(body, physicsClientId=client)
        return *pose, *velocities, *self._joint_state(), torques, self._contact_forces()

    def push(self, velocity_w: np.ndarray) -> None:
        linear, spin = pybullet.getBaseVelocity(self.body, physicsClientId=self.client)
        pybullet.resetBaseVelocity(self.body, (*velocity_w, linear[2]), spin, physicsClientId=self.client)

    def _joint_state(self) -> tuple[np.ndarray, np.ndarray]:
        angles, speeds, _, _ = zip(
            *pybullet.getJointStates(self.body, self._joints, physicsClientId=self.client), strict=True
        )
        return np.array(angles), np.array(speeds)

    def _contact_forces(self) -> np.ndarray:
        forces = np.zeros((len(robot.CONTACT_NAMES), 3))
        # Asking for one body's contacts would turn their normals round, but not their friction directions.
        for point in pybullet.getContactPoints(physicsClientId=self.client):
            normal, (push, drag_1, along_1, drag_2, along_2) = point[7], point[9:14]
            if push:
                link, sign = (point[3], 1) if point[1] == self.body else (point[4], -1)
                force = np.dot((push, drag_1, drag_2), (normal, along_1, along_2))
                forces[self._contact_rows[link]] += sign * force
        return forces

    def _add_ground(self, tile: Tile) -> None:
        client = self.client
        shapes = [
            (
                pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=half, physicsClientId=client),
                centre,
            )
            for centre, half in tile.solids.tolist()
        ]
        orientations = [(0.0, 0.0, 0.0, 1.0)] * len(shapes)
        if tile.surface is not None:
            # Bullet splits each square along the other diagonal, so the field is built turned by a quarter.
            # It also centres the field between its lowest and highest point.
            nodes = len(tile.surface)
            spacing = 2 * HALF_TILE / (nodes - 1)
            shape = pybullet.createCollisionShape(
                pybullet.GEOM_HEIGHTFIELD,
                meshScale=(spacing, spacing, 1),
                heightfieldData=tile.surface[::-1].ravel().tolist(),
                numHeightfieldRows=nodes,
                numHeightfieldColumns=nodes,
                physicsClientId=client,
            )
            shapes.append((shape, (0, 0, (tile.surface.min() + tile.surface.max()) / 2)))
            orientations.append(pybullet.getQuaternionFromEuler((0, 0, np.pi / 2)))
        for (shape, centre), orientation in zip(shapes, orientations, strict=True):
            body = pybullet.createMultiBody(
                0, shape, -1, centre, orientation, useMaximalCoordinates=True, physicsClientId=client
            )
            # Bullet multiplies the two frictions of a contact.
            pybullet.changeDynamics(body, -1, lateralFriction=1, physicsClientId=client)

    def _soften(self, stiffness: float, damping: float) -> None:
        """A calf sinks with its foot, so it touches nothing."""
        for leg in robot.LEGS:
            foot, calf = self.links[f"{leg}_foot"], self.links[f"{leg}_calf"]
            pybullet.changeDynamics(
                self.body, foot, contactStiffness=stiffness, contactDamping=damping, physicsClientId=self.client
            )
            pybullet.setCollisionFilterGroupMask(self.body, calf, 0, 0, physicsClientId=self.client)

    def _add_robot(self, placement: Placement) -> None:
        client, dynamics = self.client, placement.dynamics
        self._motor = dynamics.motor
        body = self.body = pybullet.loadURDF(
            self._urdf,
            placement.position,
            placement.quaternion[[1, 2, 3, 0]],
            flags=pybullet.URDF_USE_INERTIA_FROM_FILE,
            physicsClientId=client,
        )
        self.links = {"trunk": -1} | {
            pybullet.getJointInfo(body, index, physicsClientId=client)[12].decode(): index
            for index in range(len(robot.LINKS) - 1)
        }
        self._joints = [self.links[name] for name in robot.JOINT_NAMES]
        self._contact_rows = {self.links[name]: row for row, name in enumerate(robot.CONTACT_NAMES)}

        for link in self._contact_rows:
            pybullet.changeDynamics(body, link, lateralFriction=dynamics.friction, physicsClientId=client)
        mass, _, moments, *inertial_frame = pybullet.getDynamicsInfo(body, -1, physicsClientId=client)[:5]
        self._inertial_to_link = pybullet.invertTransform(*inertial_frame)
        loaded = mass + dynamics.added_mass
        # Setting a mass recomputes the inertia from the collision shape, so the inertia is set after it.
        pybullet.changeDynamics(body, -1, mass=loaded, physicsClientId=client)
        pybullet.changeDynamics(
            body,
            -1,
            localInertiaDiagonal=np.multiply(moments, loaded / mass),
            linearDamping=0,
            angularDamping=0,
            maxJointVelocity=_MAX_SPEED,
            physicsClientId=client,
        )
        # Every joint is loaded with a motor that holds it still. With little force, that is dry friction.
        pybullet.setJointMotorControlArray(
            body, self._joints, pybullet.VELOCITY_CONTROL, forces=[dynamics.joint_friction] * 12, physicsClientId=client
        )
        for joint, angle in zip(self._joints, placement.joint_angles, strict=True):
            pybullet.resetJointState(body, joint, angle, physicsClientId=client)
        rotation = rotation_matrices(placement.quaternion[None])[0]
        spin = rotation @ placement.angular_velocity_b
        velocity = placement.linear_velocity_w + np.cross(spin, rotation @ dynamics.centre_of_mass)
        pybullet.resetBaseVelocity(body, velocity, spin, physicsClientId=client)
