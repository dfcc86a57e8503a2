import copy
import ctypes
import os
import time
from pathlib import Path

import numpy as np

from . import stubs
from .physics import Asset, Robot
from .stubs import Record, as_in_stubs


class SimType(int): ...


class UpAxis(int): ...


class DofDriveMode(int): ...


class ContactCollection(int): ...


SIM_PHYSX, UP_AXIS_Z, DOF_MODE_EFFORT, CC_ALL_SUBSTEPS = SimType(0), UpAxis(1), DofDriveMode(3), ContactCollection(2)


class Vec3(Record):
    def __init__(self, x=0.0, y=0.0, z=0.0):
        super().__init__(x=x, y=y, z=z)

    def __iter__(self):
        return iter((self.x, self.y, self.z))


class Mat33(Record): ...


class PhysXParams(Record): ...


class TriangleMeshParams(Record): ...


class RigidShapeProperties(Record): ...


class RigidBodyProperties(Record): ...


class Transform(Record): ...


class ForceSensorProperties(Record):
    def __init__(self):
        super().__init__(
            enable_constraint_solver_forces=True, enable_forward_dynamics_forces=True, use_world_frame=False
        )


class SimParams(Record):
    def __init__(self):
        super().__init__(physx=PhysXParams(), up_axis=UpAxis(0), gravity=Vec3(0.0, -9.8, 0.0), substeps=2)


class AssetOptions(Record):
    def __init__(self):
        super().__init__(angular_damping=0.5, linear_damping=0.0, default_dof_drive_mode=0)


class Tensor:
    def __init__(self, get):
        self.get = get


class Env:
    def __init__(self, sim):
        self.sim, self.robot = sim, None


class Sim:
    def __init__(self, params):
        self.params, self.envs, self.mesh, self.prepared = params, [], None, False
        self.pending, self.stale, self.fetched = {}, set(), True


def _require(holds, message):
    if not holds:
        raise RuntimeError(message)


def _note_if_running(env, what):
    if env.sim.prepared:
        print(f"set {what} after prepare_sim")


@as_in_stubs
class Gym:
    _made_a_sim = False

    def create_sim(self, compute_device, graphics_device, kind, params):
        _require(not self._made_a_sim, "Foundation object exists already")
        _require(params.up_axis == UP_AXIS_Z and params.substeps == 1 and graphics_device == -1, "bad SimParams")
        _require(not params.use_gpu_pipeline and not params.physx.use_gpu, "the double has no GPU")
        self._made_a_sim = True
        return Sim(params)

    def add_triangle_mesh(self, sim, vertices, triangles, params):
        _require(not sim.envs, "the ground comes before the environments")
        _require((vertices.dtype, vertices.shape) == (np.float32, (3 * params.nb_vertices,)), "vertices: flat float32")
        _require((triangles.dtype, triangles.shape) == (np.uint32, (3 * params.nb_triangles,)), "indices: flat uint32")
        _require(params.static_friction == params.dynamic_friction, "the double has one friction")
        sim.mesh = vertices.reshape(-1, 3).copy(), triangles.reshape(-1, 3).copy(), params.static_friction

    def load_asset(self, sim, folder, name, options):
        _require(options.default_dof_drive_mode == DOF_MODE_EFFORT, "torques need the effort mode")
        return Asset(Path(folder, name).read_text(), options)

    def find_asset_rigid_body_index(self, asset, name):
        return asset.bodies.index(name)

    def create_asset_force_sensor(self, asset, body, pose, properties):
        contacts_alone = properties.enable_constraint_solver_forces and not properties.enable_forward_dynamics_forces
        _require(contacts_alone and properties.use_world_frame, "the double senses contacts, in the world's frame")
        asset.sensors.append(body)
        return len(asset.sensors) - 1

    def get_asset_dof_names(self, asset):
        return list(asset.dofs)

    def get_asset_rigid_body_names(self, asset):
        return list(asset.bodies)

    def get_asset_dof_properties(self, asset):
        return asset.dof_properties.copy()

    def create_env(self, sim, lower, upper, per_row):
        _require(not sim.prepared and per_row > 0, "environments come before prepare_sim")
        _require(not any((*lower, *upper)), "other corners would move each environment's frame")
        sim.envs.append(Env(sim))
        return sim.envs[-1]

    def create_actor(self, env, asset, pose, name, group, collision_filter, segmentation):
        _require(env is env.sim.envs[-1], "an environment's actors come before the next environment")
        _require((group, collision_filter) == (len(env.sim.envs) - 1, 1), "robots would collide")
        env.robot = Robot(asset, list(pose.p), env.sim)
        return 0

    def set_actor_dof_properties(self, env, actor, properties):
        _require(properties.dtype == env.robot.dof_properties.dtype, "not a DOF property array")
        env.robot.dof_properties = properties.copy()
        return True

    def get_actor_rigid_shape_properties(self, env, actor):
        return [RigidShapeProperties(friction=friction) for friction in env.robot.frictions]

    def set_actor_rigid_shape_properties(self, env, actor, shapes):
        _require(len(shapes) == len(env.robot.frictions), "one entry for each shape")
        _note_if_running(env, "friction")
        env.robot.frictions = [shape.friction for shape in shapes]
        return True

    def get_actor_rigid_body_properties(self, env, actor):
        return [RigidBodyProperties(mass=mass) for mass in env.robot.masses]

    def set_actor_rigid_body_properties(self, env, actor, bodies, recompute_inertia):
        _require(len(bodies) == len(env.robot.masses) and not recompute_inertia, "the inertia would be the shape's")
        _note_if_running(env, "mass")
        env.robot.masses = [body.mass for body in bodies]
        env.robot.base_centre = list(copy.copy(bodies[0].com))
        env.robot.base_inertia = [list(getattr(copy.copy(bodies[0].inertia), axis)) for axis in "xyz"]
        return True

    def prepare_sim(self, sim):
        import torch

        _require(not sim.prepared and sim.mesh is not None, "prepare_sim comes once, after the ground")
        sim.prepared, count, asset = True, len(sim.envs), sim.envs[0].robot.asset
        shapes = {"root": (count, 13), "dof": (count * len(asset.dofs), 2), "force": (count * len(asset.bodies), 3)}
        shapes["sensor"] = (count * len(asset.sensors), 6)
        sim.tensors = {name: torch.full(shape, float("nan")) for name, shape in shapes.items()}
        sim.stale = set(shapes)
        return True

    def acquire_actor_root_state_tensor(self, sim):
        return self._acquire(sim, "root")

    def acquire_dof_state_tensor(self, sim):
        return self._acquire(sim, "dof")

    def acquire_net_contact_force_tensor(self, sim):
        return self._acquire(sim, "force")

    def acquire_force_sensor_tensor(self, sim):
        return self._acquire(sim, "sensor")

    def refresh_force_sensor_tensor(self, sim):
        return self._refresh(sim, "sensor")

    def refresh_actor_root_state_tensor(self, sim):
        return self._refresh(sim, "root")

    def refresh_dof_state_tensor(self, sim):
        return self._refresh(sim, "dof")

    def refresh_net_contact_force_tensor(self, sim):
        return self._refresh(sim, "force")

    def set_dof_actuation_force_tensor(self, sim, torques):
        return self._set(sim, "torque", torques, None)

    def set_dof_state_tensor_indexed(self, sim, states, indices, count):
        return self._set(sim, "dof", states, self._indices(indices, count))

    def set_actor_root_state_tensor_indexed(self, sim, states, indices, count):
        return self._set(sim, "root", states, self._indices(indices, count))

    def simulate(self, sim):
        """New states take effect only here, and are read from the caller's tensors only here."""
        fault = os.environ.get("ISAACGYM_FAULT")
        if fault == "full buffer":  # through C's buffered output, as PhysX prints
            ctypes.CDLL(None).puts(b"increase foundLostPairsCapacity, otherwise, the simulation will miss interactions")
        elif fault:
            print(f"[Error] [carb.gym.plugin] {fault}", flush=True)
            time.sleep(1000) if fault == "hang" else os.abort()
        _require("torque" in sim.pending, "torques last for one step, and none were set")
        rows = {}
        for name, (descriptor, indices) in sim.pending.items():
            _require(descriptor.get() is not None, f"the {name} tensor was freed before it was used")
            values = descriptor.get().numpy().reshape(len(sim.envs), -1)
            rows[name] = {index: values[index] for index in (range(len(values)) if indices is None else indices)}
        for index, env in enumerate(sim.envs):
            env.robot.step(*(rows.get(name, {}).get(index) for name in ("root", "dof", "torque")))
        sim.pending, sim.stale, sim.fetched = {}, set(sim.tensors), False

    def fetch_results(self, sim, wait):
        sim.fetched = wait

    def _acquire(self, sim, name):
        _require(sim.prepared, "tensors exist only after prepare_sim")
        return Tensor(lambda: sim.tensors[name])

    def _refresh(self, sim, name):
        _require(sim.fetched, "the CPU pipeline needs fetch_results before a refresh")
        _require(name not in sim.pending, "a refresh would overwrite the state that was just set")
        sim.tensors[name].numpy()[:] = np.vstack([env.robot.read(name) for env in sim.envs])
        sim.stale.discard(name)
        return True

    def _indices(self, descriptor, count):
        indices = descriptor.get()
        _require(indices is not None and str(indices.dtype) == "torch.int32", "indices must be a live int32 tensor")
        _require(indices.shape == (count,) and count > 0, "the count must be that of the indices")
        return indices.tolist()

    def _set(self, sim, name, descriptor, indices):
        _require(name not in sim.pending, f"the {name} setter was called twice between two steps")
        _require(name not in sim.stale, f"the {name} tensor must be refreshed before it is set")
        tensor, whole = descriptor.get(), len(sim.tensors["dof"]) if name == "torque" else sim.tensors[name].numel()
        _require(tensor is not None and str(tensor.dtype) == "torch.float32", "states must be a live float32 tensor")
        _require(tensor.numel() == whole, "setters take the whole tensor")
        sim.pending[name] = descriptor, indices
        return True


def acquire_gym():
    return Gym()


_OURS = ("copy", "ctypes", "os", "time", "Path", "np", "stubs", "Robot", "Record", "as_in_stubs")
assert {name for name in dir() if not name.startswith("_") and name not in _OURS} <= stubs.GLOBALS
