"""Questions put to each engine directly, so that our own arithmetic can be checked against its answers."""

import mujoco
import numpy as np
import pybullet

from tert_gym import robot
from tert_gym.backends import make_backend
from tert_gym.backends.mujoco.model import Room, build_spec
from tert_gym.backends.numba.backend import FIELDS
from tert_gym.backends.numba.data import Robot, Work
from tert_gym.backends.numba.lanes import WIDTH
from tert_gym.backends.numba.model import ChainModel
from tert_gym.backends.numba.structs import dtype_of


class MujocoProbe:
    def __init__(self, backend, index):
        self.model, self.data = backend.models[index], backend.batch.get_data(index)
        self._batch, self._index = backend.batch, index
        mujoco.mj_forward(self.model, self.data)

    def ground_height(self, x, y):
        start, down = np.array([x, y, 5.0]), np.array([0, 0, -1.0])
        return 5 - mujoco.mj_ray(self.model, self.data, start, down, None, True, -1, None)

    def foot_positions(self):
        return np.array([self.data.geom(name).xpos for name in robot.FOOT_NAMES])

    def joint_angle(self, name):
        return self.data.joint(name).qpos[0]

    def deepest_penetration(self):
        return -self.data.contact.dist.min(initial=0)

    def mass_and_moments(self, name):
        return self.model.body(name).mass[0], np.sort(self.model.body(name).inertia)

    def total_mass(self):
        return self.model.body_mass.sum()

    def blow_up(self):
        self._batch.bind("qvel")[self._index] = 1e12


class WarpProbe(MujocoProbe):
    """Reads one world back from the device, and asks plain MuJoCo."""

    def __init__(self, backend, index):
        self._backend, self._index, self.model = backend, index, build_spec(Room()).compile()
        for name in ("geom_size", "body_mass", "body_inertia"):
            getattr(self.model, name)[:] = getattr(backend.model, name).numpy()[index]
        self.model.geom_pos[: Room().boxes + 1] = backend.data.geom_xpos.numpy()[index, : Room().boxes + 1]
        field = backend.model.geom_dataid.numpy()[index, Room().boxes]
        self.model.hfield_size[:] = backend.model.hfield_size.numpy()[field]
        self.model.hfield_data[:] = backend.model.hfield_data.numpy().reshape(-1, self.model.nhfielddata)[field]
        mujoco.mj_setConst(self.model, data := mujoco.MjData(self.model))
        self.data, data.qpos[:] = data, backend.data.qpos.numpy()[index]
        mujoco.mj_forward(self.model, data)

    def blow_up(self):
        speeds = self._backend.data.qvel.numpy().copy()
        speeds[self._index] = 1e12
        self._backend.data.qvel.assign(speeds)


class PybulletProbe:
    def __init__(self, backend, index):
        self.world = backend.worlds[index]
        self.client = {"physicsClientId": self.world.client}

    def ground_height(self, x, y):
        return pybullet.rayTest((x, y, 5), (x, y, -5), **self.client)[0][3][2]

    def foot_positions(self):
        feet = [self.world.links[name] for name in robot.FOOT_NAMES]
        states = pybullet.getLinkStates(self.world.body, feet, computeForwardKinematics=True, **self.client)
        return np.array([state[4] for state in states])

    def joint_angle(self, name):
        return pybullet.getJointState(self.world.body, self.world.links[name], **self.client)[0]

    def deepest_penetration(self):
        pybullet.performCollisionDetection(**self.client)
        return -min([0, *(point[8] for point in pybullet.getContactPoints(self.world.body, **self.client))])

    def mass_and_moments(self, name):
        mass, _, moments, *_ = pybullet.getDynamicsInfo(self.world.body, self.world.links[name], **self.client)
        return mass, np.sort(moments)

    def total_mass(self):
        return sum(self.mass_and_moments(name)[0] for name in self.world.links)

    def blow_up(self):
        pybullet.resetBaseVelocity(self.world.body, (1e12,) * 3, (1e12,) * 3, **self.client)


class NumbaProbe:
    """Takes one physics step with a copy of the robot, and reads what the engine worked out on the way."""

    def __init__(self, backend, index):
        self._column = backend.robots[index // WIDTH, :, index % WIDTH]
        self._robot, self._model = (
            self._column.copy().view(dtype_of(Robot))[0],
            backend.model.view(dtype_of(ChainModel)),
        )
        twin = make_backend("numba", 1, substeps=1)
        twin.make_room(backend.boxes.shape[1] // 6, backend.surfaces.shape[1])
        twin.robots[0], twin.surfaces[0] = self._column[:, None], backend.surfaces[index]
        twin.boxes[0] = backend.boxes[index // WIDTH, :, index % WIDTH, None]
        twin.step(np.zeros((1, 12)))
        self._chains = twin.scratch[0][0][0, :, 0].copy().view(dtype_of(Work))[0]["chains"]
        twin.close()

    def foot_positions(self):
        calves = self._chains["links"][:4, 2]
        return self._robot["position"] + calves["origin"] + calves["rotation"] @ (0, 0, -robot.SEGMENT_LENGTH)

    def joint_angle(self, name):
        return self._robot["chains"]["angles"][divmod(robot.JOINT_NAMES.index(name), 3)]

    def deepest_penetration(self):
        gaps = [gap for chain in self._chains for gap in chain["contacts"]["gap"][: int(chain["contact_count"])]]
        return -min([0, *gaps])

    def mass_and_moments(self, name):
        bodies = self._model["hinges"]["carries"].ravel()
        body = self._robot["trunk"] if name == "trunk" else bodies[robot.JOINT_NAMES.index(name)]
        return body["mass"], np.linalg.eigvalsh(body["inertia"])

    def total_mass(self):
        return sum(self.mass_and_moments(name)[0] for name in ("trunk", *robot.JOINT_NAMES))

    def blow_up(self):
        self._column[FIELDS["spin_b"].astype(int)] = 1e12


def probe(backend, index=0):
    return globals()[type(backend).__name__.replace("Backend", "Probe")](backend, index)
