"""What stands in for PhysX: each robot in a PyBullet world, with the triangles around it."""

import copy
import tempfile
from xml.etree import ElementTree

import numpy as np
import pybullet
from pybullet_utils.bullet_client import BulletClient

_SPLITS = 4  # Bullet's triangles have no thickness, so it needs shorter steps
_DOF_FIELDS = [
    (name, "f4") for name in ("lower", "upper", "velocity", "effort", "stiffness", "damping", "friction", "armature")
]


class Asset:
    """Its legs come in another order than ours, so that only names can match them up."""

    def __init__(self, urdf, options):
        self.sensors = []
        self.options, self.root = options, ElementTree.fromstring(urdf)
        assert self.root.find(".//capsule") is None, "URDF has no capsules"
        assert options.replace_cylinder_with_capsule
        for cylinder in self.root.iter("cylinder"):
            cylinder.tag = "capsule"
        joints = sorted(self.root.iter("joint"), key=lambda joint: joint.get("name")[:2], reverse=True)
        moving = [joint for joint in joints if joint.get("type") != "fixed"]
        kept = [
            j for j in joints if j in moving or j.get("dont_collapse") == "true" or not options.collapse_fixed_joints
        ]
        self.dofs = [joint.get("name") for joint in moving]
        self.bodies = [self.root.find("link").get("name"), *(joint.find("child").get("link") for joint in kept)]
        self.dof_properties = np.zeros(len(moving), _DOF_FIELDS)
        for name in ("lower", "upper", "velocity", "effort"):
            self.dof_properties[name] = [float(joint.find("limit").get(name)) for joint in moving]


class Robot:
    def __init__(self, asset, position, sim):
        self.asset, self.sim, self.dof_properties = asset, sim, asset.dof_properties.copy()
        self.bullet, self.centre, self.ground = BulletClient(pybullet.DIRECT), None, None
        self.bullet.setGravity(*sim.params.gravity)
        self.bullet.setTimeStep(sim.params.dt / _SPLITS)
        self.base_centre = self.loaded_centre = None
        self._load(position)
        self.masses = [self.bullet.getDynamicsInfo(self.body, link)[0] for link in self.links]
        self.moments = [self.bullet.getDynamicsInfo(self.body, link)[2] for link in self.links]
        self.frictions, self.base_inertia = [1.0] * len(list(asset.root.iter("collision"))), None

    def _load(self, position):
        asset, self.loaded_centre, self.applied = self.asset, self.base_centre, None
        root = copy.deepcopy(asset.root)
        if self.base_centre is not None:
            root.find("link/inertial/origin").set("xyz", " ".join(map(str, self.base_centre)))
        with tempfile.NamedTemporaryFile(suffix=".urdf") as file:
            ElementTree.ElementTree(root).write(file.name)
            self.body = self.bullet.loadURDF(file.name, position, flags=pybullet.URDF_USE_INERTIA_FROM_FILE)
        infos = [self.bullet.getJointInfo(self.body, index) for index in range(self.bullet.getNumJoints(self.body))]
        self.joints = [next(info[0] for info in infos if info[1].decode() == name) for name in asset.dofs]
        self.links = [next((info[0] for info in infos if info[12].decode() == name), -1) for name in asset.bodies]
        self.inertial_frame = self.bullet.getDynamicsInfo(self.body, -1)[3:5]
        self.bullet.setJointMotorControlArray(
            self.body, self.joints, pybullet.VELOCITY_CONTROL, forces=[0] * len(self.joints)
        )

    def step(self, root, dofs, torques):
        if self.base_centre != self.loaded_centre:  # Bullet cannot move it, and it comes only with a reset
            self.bullet.removeBody(self.body)
            self._load(root[:3])
        self._apply_properties()
        if root is not None:
            assert abs(np.linalg.norm(root[3:7]) - 1) < 1e-4, "not a unit quaternion"
            self.bullet.resetBasePositionAndOrientation(
                self.body, *pybullet.multiplyTransforms(root[:3], root[3:7], *self.inertial_frame)
            )
            self.bullet.resetBaseVelocity(self.body, root[7:10].tolist(), root[10:].tolist())
            self._lay_ground(root[:2])
        for joint, (angle, speed) in zip(self.joints, () if dofs is None else dofs.reshape(-1, 2).tolist()):
            self.bullet.resetJointState(self.body, joint, angle, speed)
        torques = torques.clip(-self.dof_properties["effort"], self.dof_properties["effort"]).tolist()
        for _ in range(_SPLITS):
            self.bullet.setJointMotorControlArray(self.body, self.joints, pybullet.TORQUE_CONTROL, forces=torques)
            self.bullet.stepSimulation()

    def read(self, name):
        """In the documented layouts: quaternions as x, y, z, w, and velocities in the world's frame."""
        bullet = self.bullet
        if name == "root":
            inertial = bullet.getBasePositionAndOrientation(self.body)
            pose = pybullet.multiplyTransforms(*inertial, *pybullet.invertTransform(*self.inertial_frame))
            return np.concatenate([*pose, *bullet.getBaseVelocity(self.body)])
        if name == "dof":
            return [state[:2] for state in bullet.getJointStates(self.body, self.joints)]
        forces = np.zeros((len(self.links), 3))
        for point in bullet.getContactPoints():
            link, sign = (point[3], 1) if point[1] == self.body else (point[4], -1)
            forces[self.links.index(link)] += sign * np.dot(
                (point[9], point[10], point[12]), (point[7], point[11], point[13])
            )
        if name == "sensor":
            return np.pad(forces[self.asset.sensors], ((0, 0), (0, 3)))
        forces[[name.endswith("foot") for name in self.asset.bodies]] = 0  # as unreliable as legged_gym finds them
        return forces

    def _apply_properties(self):
        assert not self.dof_properties["stiffness"].any() and not self.dof_properties["damping"].any()
        wanted = self.masses, self.frictions, self.base_inertia
        if wanted == self.applied:
            return
        self.applied, options = wanted, self.asset.options
        (friction,), (armature,) = set(self.frictions), set(self.dof_properties["armature"].tolist())
        for link, mass, moments in zip(self.links, self.masses, self.moments):
            if link == -1 and self.base_inertia is not None:
                moments = np.linalg.eigvalsh(self.base_inertia)[np.argsort(np.argsort(moments))]
            elif link in self.joints:
                moments = np.add(moments, armature / 3)  # Bullet has no armature, and this is about as heavy
            self.bullet.changeDynamics(self.body, link, mass=mass, lateralFriction=(friction + self.sim.mesh[2]) / 2)
            self.bullet.changeDynamics(self.body, link, localInertiaDiagonal=list(moments))
        self.bullet.changeDynamics(
            self.body,
            -1,
            linearDamping=options.linear_damping,
            angularDamping=options.angular_damping,
            maxJointVelocity=float(self.dof_properties["velocity"].min()),
        )

    def _lay_ground(self, place):
        if self.centre is not None and np.abs(place - self.centre).max() < 10:
            return
        if self.ground is not None:
            self.bullet.removeBody(self.ground)
        vertices, triangles, _ = self.sim.mesh
        near = triangles[(np.abs(vertices[:, :2] - place).max(axis=1) < 32)[triangles[:, 0]]]
        used, indices = np.unique(near, return_inverse=True)
        shape = self.bullet.createCollisionShape(
            pybullet.GEOM_MESH, vertices=vertices[used].tolist(), indices=indices.ravel().tolist()
        )
        self.ground, self.centre = self.bullet.createMultiBody(0, shape, useMaximalCoordinates=True), place.copy()
        self.bullet.changeDynamics(self.ground, -1, lateralFriction=1, collisionMargin=0.0005)
