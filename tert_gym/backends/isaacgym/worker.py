"""Runs Isaac Gym for the `isaacgym` backend, under the user's Python 3.6 to 3.8. It imports nothing of ours.

The arguments are three open file descriptors: requests, replies and the shared memory. A request is one line of JSON,
and its reply is one byte. An error ends the process, and the backend shows what it printed.
"""

import ctypes
import json
import mmap
import os
import signal
import sys
from typing import Any

import numpy as np

_MAX_SPEED = 1000.0  # m/s or rad/s
_FRICTION_DIGITS = 3  # PhysX keeps each distinct friction as a material, and has room for 65,536


def shared_arrays(memory: Any, layout: Any) -> Any:
    """Float32 views by name. `layout` lists each one's name and shape, in the order of the memory."""
    arrays, start = {}, 0
    for name, shape in layout:
        size = int(np.prod(shape))
        arrays[name] = np.frombuffer(memory, np.float32, size, 4 * start).reshape(shape)
        start += size
    return arrays


class Simulation:
    def __init__(self) -> None:
        from isaacgym import gymapi, gymtorch  # isaacgym refuses to load after torch

        import torch  # isort: skip

        self.gymapi, self.gymtorch, self.torch = gymapi, gymtorch, torch
        self.gym = gymapi.acquire_gym()
        print(f"Python {sys.version.split()[0]}, torch {torch.__version__}, {os.path.dirname(gymapi.__file__)}")

    def build(self, shared: Any, settings: Any) -> None:
        gym, wrap, count = self.gym, self.gymtorch.wrap_tensor, len(shared["targets"])
        self.shared, self.settings, self.device = shared, settings, settings["device"]
        self.sim = self._create_sim()
        self._add_ground()
        asset = self._load_robot()
        self.envs = [self._add_robot(asset, index) for index in range(count)]
        self.in_force = np.full((count, 5), np.nan)  # each robot's friction, added mass and centre of mass
        self._set_dynamics(range(count))
        _check(gym.prepare_sim(self.sim), "prepare_sim")
        self.roots = wrap(gym.acquire_actor_root_state_tensor(self.sim))
        self.dof_states = wrap(gym.acquire_dof_state_tensor(self.sim))
        self.dofs = self.dof_states.view(count, -1, 2)
        self.forces = wrap(gym.acquire_net_contact_force_tensor(self.sim)).view(count, -1, 3)
        self.foot_sensors = wrap(gym.acquire_force_sensor_tensor(self.sim)).view(count, -1, 6)
        gym.refresh_actor_root_state_tensor(self.sim)
        gym.refresh_dof_state_tensor(self.sim)

        # Isaac Gym orders joints and bodies its own way, so both are found by name.
        dofs, bodies = gym.get_asset_dof_names(asset), gym.get_asset_rigid_body_names(asset)
        self.ours = [dofs.index(name) for name in settings["joint_names"]]
        self.theirs = [settings["joint_names"].index(name) for name in dofs]
        self.contact_bodies = [bodies.index(name) for name in settings["contact_names"]]

    def step(self, has_extra_torques: bool) -> None:
        gym, sim, shared = self.gym, self.sim, self.shared
        self._reset_and_push()
        targets, friction = self._tensor(shared["targets"])[:, :, self.theirs], self._tensor(shared["joint_friction"])
        kp, kd, limit, motor_speed = self._tensor(shared["motors"]).split(1, dim=1)
        stopping = 0.5 * self.settings["armature"] / self.settings["physics_dt"]  # N·m per rad/s; more would chatter
        extra = self._tensor(shared["extra_torques"])[:, :, self.theirs] if has_extra_torques else None
        for substep in range(self.settings["substeps"]):
            angles, speeds = self.dofs[:, :, 0], self.dofs[:, :, 1]
            low, high = -limit * (1 + speeds / motor_speed).clamp(0, 1), limit * (1 - speeds / motor_speed).clamp(0, 1)
            torques = (kp * (targets[:, substep] - angles) - kd * speeds).max(low).min(high)
            # PhysX's own joint friction grows with the load, so it is no torque.
            net = torques - (stopping * speeds).max(-friction).min(friction)
            # Kept on self, as Isaac Gym holds no reference to it.
            self.applied = (net if extra is None else net + extra[:, substep]).contiguous()
            _check(gym.set_dof_actuation_force_tensor(sim, self.gymtorch.unwrap_tensor(self.applied)), "torques")
            gym.simulate(sim)
            if self.device == "cpu":
                gym.fetch_results(sim, True)
            gym.refresh_dof_state_tensor(sim)
        gym.refresh_actor_root_state_tensor(sim)
        gym.refresh_net_contact_force_tensor(sim)
        gym.refresh_force_sensor_tensor(sim)
        shared["roots"][:] = self.roots.cpu().numpy()
        shared["joints"][:] = self.dofs[:, self.ours].cpu().numpy()
        shared["torques"][:] = torques[:, self.ours].cpu().numpy()
        shared["forces"][:] = self.forces[:, self.contact_bodies].cpu().numpy()
        shared["forces"][:, : self.foot_sensors.shape[1]] = self.foot_sensors[:, :, :3].cpu().numpy()

    def _tensor(self, array: Any) -> Any:
        return self.torch.from_numpy(array).to(self.device)

    def _reset_and_push(self) -> None:
        """Each setter may be called only once between two physics steps, so all of a step's changes go together."""
        gym, sim, shared, unwrap = self.gym, self.sim, self.shared, self.gymtorch.unwrap_tensor
        placed, pushed = np.flatnonzero(shared["placed"]), np.flatnonzero(shared["pushed"])
        if len(placed):
            self._set_dynamics(placed)
            rows = self._tensor(placed)
            self.roots[rows] = self._tensor(shared["start_roots"][placed])
            self.dofs[rows, :, 0] = self._tensor(shared["start_angles"][placed])[:, self.theirs]
            self.dofs[rows, :, 1] = 0
            self.placed = self._tensor(placed.astype(np.int32))
            _check(
                gym.set_dof_state_tensor_indexed(sim, unwrap(self.dof_states), unwrap(self.placed), len(placed)),
                "reset",
            )
        if len(pushed):
            self.roots[self._tensor(pushed), 7:9] = self._tensor(shared["pushes"][pushed])
        if len(placed) or len(pushed):
            self.moved = self._tensor(np.union1d(placed, pushed).astype(np.int32))
            _check(
                gym.set_actor_root_state_tensor_indexed(sim, unwrap(self.roots), unwrap(self.moved), len(self.moved)),
                "move",
            )

    def _set_dynamics(self, robots: Any) -> None:
        """Isaac Gym's docs warn against setting these once the simulation runs, so only what has changed is set."""
        for index in robots:
            friction, *trunk = self.shared["bodies"][index].tolist()
            friction = round(friction, _FRICTION_DIGITS)
            if friction != self.in_force[index, 0]:
                self._set_friction(*self.envs[index], friction=friction)
            if trunk != self.in_force[index, 1:].tolist():
                self._set_trunk(*self.envs[index], added_mass=trunk[0], centre=trunk[1:])
            self.in_force[index] = [friction, *trunk]

    def _set_friction(self, env: Any, actor: Any, *, friction: float) -> None:
        gym = self.gym
        shapes = gym.get_actor_rigid_shape_properties(env, actor)
        for shape in shapes:
            shape.friction = 2 * friction  # PhysX averages it with the ground's 0
        _check(gym.set_actor_rigid_shape_properties(env, actor, shapes), "friction")

    def _set_trunk(self, env: Any, actor: Any, *, added_mass: float, centre: Any) -> None:
        gym = self.gym
        bodies, mass = gym.get_actor_rigid_body_properties(env, actor), self.settings["trunk_mass"]
        x, y, z = (np.array(self.settings["trunk_inertia"]) * (1 + added_mass / mass)).tolist()
        inertia = self.gymapi.Mat33()
        inertia.x, inertia.y, inertia.z = self.gymapi.Vec3(*x), self.gymapi.Vec3(*y), self.gymapi.Vec3(*z)
        bodies[0].mass, bodies[0].inertia = mass + added_mass, inertia
        bodies[0].com = self.gymapi.Vec3(*centre)
        _check(gym.set_actor_rigid_body_properties(env, actor, bodies, False), "mass")

    def _create_sim(self) -> Any:
        """The solver's settings are legged_gym's."""
        gymapi, on_gpu = self.gymapi, self.device != "cpu"
        if on_gpu and not self.torch.cuda.is_available():
            raise RuntimeError("this environment's torch finds no GPU; sim_device='cpu' runs PhysX without one")
        params = gymapi.SimParams()
        params.dt, params.substeps = self.settings["physics_dt"], 1
        params.up_axis, params.gravity = gymapi.UP_AXIS_Z, gymapi.Vec3(0.0, 0.0, -self.settings["gravity"])
        params.use_gpu_pipeline = params.physx.use_gpu = on_gpu
        params.physx.solver_type, params.physx.num_threads = 1, self.settings["threads"]
        params.physx.num_position_iterations, params.physx.num_velocity_iterations = 4, 0
        params.physx.contact_offset, params.physx.rest_offset = 0.01, 0.0
        params.physx.bounce_threshold_velocity, params.physx.max_depenetration_velocity = 0.5, 1.0
        params.physx.max_gpu_contact_pairs = 2**23 if len(self.shared["targets"]) < 8000 else 2**24
        params.physx.default_buffer_size_multiplier = 5.0
        params.physx.contact_collection = gymapi.CC_ALL_SUBSTEPS
        gpu = int(self.device.split(":")[1]) if on_gpu else 0
        return _check(self.gym.create_sim(gpu, -1, gymapi.SIM_PHYSX, params), "create_sim")

    def _add_ground(self) -> None:
        vertices, triangles = (
            np.load(os.path.join(self.settings["folder"], name + ".npy")) for name in ("vertices", "triangles")
        )
        params = self.gymapi.TriangleMeshParams()
        params.nb_vertices, params.nb_triangles = len(vertices), len(triangles)
        params.static_friction = params.dynamic_friction = params.restitution = 0.0
        self.gym.add_triangle_mesh(self.sim, vertices.ravel(), triangles.ravel(), params)

    def _load_robot(self) -> Any:
        options = self.gymapi.AssetOptions()
        options.default_dof_drive_mode = int(self.gymapi.DOF_MODE_EFFORT)
        options.collapse_fixed_joints = options.replace_cylinder_with_capsule = True
        options.linear_damping = options.angular_damping = 0.0
        options.max_linear_velocity = options.max_angular_velocity = _MAX_SPEED
        options.density, options.thickness = 0.001, 0.01
        asset = _check(self.gym.load_asset(self.sim, self.settings["folder"], "a1.urdf", options), "load_asset")
        # legged_gym finds the net contact forces unreliable on a GPU mesh, and advises sensors on the feet.
        sensor = self.gymapi.ForceSensorProperties()
        sensor.enable_constraint_solver_forces = sensor.use_world_frame = True
        sensor.enable_forward_dynamics_forces = False  # such as gravity
        for name in self.settings["foot_names"]:
            foot = self.gym.find_asset_rigid_body_index(asset, name)
            self.gym.create_asset_force_sensor(asset, foot, self.gymapi.Transform(), sensor)
        return asset

    def _add_robot(self, asset: Any, index: int) -> Any:
        gym, gymapi = self.gym, self.gymapi
        corner = gymapi.Vec3(0.0, 0.0, 0.0)  # so that all environments share the world's frame
        env = gym.create_env(self.sim, corner, corner, int(np.sqrt(len(self.shared["targets"]))))
        pose = gymapi.Transform()
        pose.p = gymapi.Vec3(*self.shared["start_roots"][index, :3].tolist())
        actor = gym.create_actor(env, asset, pose, "a1", index, 1, 0)  # its own group, and no self-collision
        dofs = gym.get_asset_dof_properties(asset)
        dofs["stiffness"] = dofs["damping"] = dofs["friction"] = 0
        dofs["armature"], dofs["velocity"] = self.settings["armature"], _MAX_SPEED
        dofs["effort"] = 4 * self.settings["torque_limit"]  # the motors' own limit is in `step`
        _check(gym.set_actor_dof_properties(env, actor, dofs), "set_actor_dof_properties")
        return env, actor


class Idle:
    """Reads and writes the batch with no engine, so that the exchange itself can be timed."""

    def build(self, shared: Any, settings: Any) -> None:
        self.shared = shared

    def step(self, has_extra_torques: bool) -> None:
        shared = self.shared
        shared["roots"][:], shared["torques"][:] = shared["start_roots"], shared["targets"][:, 0]
        shared["joints"][:] = shared["forces"][:] = 0


def _check(result: Any, what: str) -> Any:
    """Isaac Gym prints its reason, and then returns None or False."""
    if result is None or result is False:
        raise RuntimeError(f"Isaac Gym failed at: {what}")
    return result


def main() -> None:
    requests, replies, memory = (int(argument) for argument in sys.argv[1:])
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits an ignored one
    c_library = ctypes.CDLL(None)
    engine: Any = None
    with os.fdopen(requests) as lines:
        for request in map(json.loads, lines):  # ends when the backend closes, or its process dies
            if request["do"] == "start":
                engine = Idle() if request["idle"] else Simulation()
            elif request["do"] == "build":
                engine.build(shared_arrays(mmap.mmap(memory, 0), request["layout"]), request["settings"])
            else:
                engine.step(request["has_extra_torques"])
            c_library.fflush(None)  # the backend reads what PhysX has printed
            os.write(replies, b".")


if __name__ == "__main__":
    main()
