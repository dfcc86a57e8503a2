"""The simulated robot's physics, and its motors' own control loops."""

import numpy as np

from tert_gym import robot
from tert_gym.backends import make_backend
from tert_gym.state import Dynamics, Placement, Snapshot
from tert_gym.task.flaws import Flaws
from tert_gym.terrain.ground import Ground
from tert_zoo.deploy import wire
from tert_zoo.sim_robot.settings import SimSettings

PHYSICS_DT = 0.001  # s, short enough for the stiff gains of standing up
_LYING_POSE = np.array([0.35, 1.16, -2.68, -0.35, 1.16, -2.68] * 2)
_LYING_HEIGHT, _SETTLING_SECONDS = 0.13, 0.6
_FOOTPRINT = np.mgrid[-0.4:0.4:9j, -0.3:0.3:7j].reshape(2, 1, -1)
_STOPS = {"q": 2.146e9, "dq": 16_000}  # the vendor's marks for a term that is switched off
_ONE_ROBOT = np.array([0])


class Body:
    """It starts on its belly, with limp legs. It obeys the last command for as long as no other comes."""

    def __init__(self, settings: SimSettings, rng: np.random.Generator) -> None:
        options = settings.options()
        terrains = options.terrain_shares()
        terrain = list(terrains)[rng.choice(len(terrains), p=list(terrains.values()))]
        self.tile = options.make_tile(terrain, settings.difficulty, rng)
        friction, added_mass = rng.uniform(*options.dynamics_ranges()[:2].T)
        flaws = {name: values[0] for name, values in Flaws(options).draw([rng]).items()}
        self.joint_offsets = flaws["joint_offset"]  # (12,) rad by which the encoders err
        self._strength, self._motor_speed = flaws["motor_strength"], flaws["motor_speed"]
        self._command = dict.fromkeys(("q", "dq", "tau", "kp", "kd"), np.zeros(12))

        (ground := Ground(1)).lay(0, self.tile)
        position = np.array([0, 0, ground.heights(_ONE_ROBOT, *_FOOTPRINT).max() + _LYING_HEIGHT])
        passive = Dynamics(friction, added_mass, 0, 0)._replace(
            joint_friction=flaws["joint_friction"], com_offset=tuple(flaws["com_offset"])
        )
        placement = Placement(self.tile, passive, position, np.eye(4)[0], np.zeros(3), np.zeros(3), _LYING_POSE)
        substeps = round(robot.CONTROL_DT / PHYSICS_DT)
        self._backend = make_backend(settings.backend, 1, threads=1, substeps=substeps, single_steps=True)
        self._backend.place(_ONE_ROBOT, [placement])
        self.state = Snapshot.of_placements([placement])
        self.torques = np.zeros(12)  # N·m, as the motors believe them to be
        self.acceleration_w = np.zeros(3)  # m/s², over the last `advance`
        self.advance(_SETTLING_SECONDS)

    def obey(self, packet: np.ndarray) -> None:
        motors = packet["motors"][wire.JOINT_SLOTS]
        is_on = (motors["mode"] == wire.SERVO) & np.isfinite(motors["q"]) & np.isfinite(motors["dq"])
        command = {name: is_on * motors[name] / steps for name, steps in wire.PER_UNIT.items()}
        for (name, stop), gain in zip(_STOPS.items(), ("kp", "kd"), strict=True):
            command[name] = np.where(is_on, motors[name], 0.0)
            command[gain] *= command[name] != np.float32(stop)
        self._command = command

    def advance(self, seconds: float) -> None:
        before, command = self.state, self._command
        for _ in range(round(seconds / PHYSICS_DT)):
            angles, speeds = self.state.joint_angles[0] + self.joint_offsets, self.state.joint_velocities[0]
            asked = command["tau"] + command["kp"] * (command["q"] - angles) + command["kd"] * (command["dq"] - speeds)
            self.torques = asked.clip(*robot.torque_range(speeds, robot.TORQUE_LIMIT, self._motor_speed))
            self.state = self._backend.step(np.zeros((1, 12)), self._strength * self.torques[None, None])
            if self.state.diverged[0]:
                raise FloatingPointError("the simulation diverged, as it may under very high or negative gains")
        self.acceleration_w = (self.state.linear_velocity_w[0] - before.linear_velocity_w[0]) / seconds

    def close(self) -> None:
        self._backend.close()
