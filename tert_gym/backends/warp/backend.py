"""MuJoCo Warp: the MuJoCo backend's model as one world per robot, on a GPU or, slowly, on the CPU."""

import copy
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tert_gym import robot
from tert_gym.backends import Setup
from tert_gym.backends.mujoco.model import Blueprint, Room, add_height_field, build_spec
from tert_gym.state import Placement, Snapshot

try:
    import mujoco_warp as mjw
    import warp as wp

    from tert_gym.backends.warp.kernels import correct_contacts, set_targets
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "backend 'warp' needs the extra of that name; in your clone of tert-zoo, run: pip install \".[warp]\""
    ) from error

# Contacts come from one pool for the whole batch, and constraint rows from each robot's own.
CONTACTS_PER_ROBOT, ROWS_PER_ROBOT = 32, 256
_SMALLEST_POOL = 16  # robots; a few may all lie on the ground at once
# What `Blueprint.fit` changes.
_PER_WORLD = (
    "geom_pos",
    "geom_size",
    "geom_aabb",
    "geom_rbound",
    "geom_friction",
    "geom_solref",
    "geom_solimp",
    "body_ipos",
    "body_mass",
    "body_subtreemass",
    "body_inertia",
    "body_invweight0",
    "dof_invweight0",
    "dof_frictionloss",
    "actuator_forcerange",
    "actuator_gainprm",
    "actuator_biasprm",
)
_PER_FIELD = ("hfield_size", "hfield_nrow", "hfield_ncol")
# The engine's own fixed limits. At worst they drop one contact for one physics step, as MuJoCo's do.
_NOT_OUR_POOLS = (
    mjw.OverflowType.ITERATIONS
    | mjw.OverflowType.LS_ITERATIONS
    | mjw.OverflowType.BADQACC
    | mjw.OverflowType.EPA_HORIZON
    | mjw.OverflowType.HFIELD
)
_MAX_SPEED = 1e4  # m/s or rad/s


class WarpBackend:
    def __init__(self, setup: Setup) -> None:
        wp.config.log_level = max(wp.config.log_level, wp.LOG_WARNING)
        self.device, self._count = _find_device(setup), setup.count
        self._setup, self._diverged = setup, np.zeros(setup.count, dtype=bool)
        self._placements: dict[int, Placement] = {}
        with wp.ScopedDevice(self.device):
            self._build(Room())
            self._targets = wp.zeros((setup.substeps, setup.count, 12), dtype=float)
            self._extra = wp.zeros((setup.substeps, setup.count, self.model.nv), dtype=float)
            self._motors = wp.zeros(setup.count, dtype=wp.vec4)

    def place(self, robots: np.ndarray, placements: Sequence[Placement]) -> None:
        with wp.ScopedDevice(self.device):
            if (room := self._blueprint.room.grown_for(p.tile for p in placements)) != self._blueprint.room:
                self._grow(room)
            self._placements.update(zip(robots.tolist(), placements, strict=True))
            self._forget(robots)
            self._fit(robots, placements)
            self._write(self.data.qpos, robots, [np.r_[p.position, p.quaternion, p.joint_angles] for p in placements])
            speeds = [np.r_[p.linear_velocity_w, p.angular_velocity_b, np.zeros(12)] for p in placements]
            self._write(self.data.qvel, robots, speeds)
        self._diverged[robots] = False

    def step(self, joint_targets: np.ndarray, extra_torques: np.ndarray | None = None) -> Snapshot:
        data = self.data
        with wp.ScopedDevice(self.device):
            targets = joint_targets.swapaxes(0, 1) if joint_targets.ndim == 3 else joint_targets
            self._targets.assign(np.broadcast_to(targets, self._targets.shape).astype(np.float32, order="C"))
            if extra_torques is None:
                self._extra.zero_()
            else:
                self._extra.assign(np.pad(extra_torques.swapaxes(0, 1), ((0, 0), (0, 0), (6, 0))).astype(np.float32))
            self._advance()
            qpos, qvel, torques, forces = (
                array.numpy().astype(float) for array in (data.qpos, data.qvel, data.actuator_force, data.sensordata)
            )
            flags = data.overflow.numpy().copy()
            lost = (flags & int(mjw.OverflowType.BADQACC) != 0) | ~(np.abs(qvel) < _MAX_SPEED).all(axis=1)
            if lost.any():  # so that their numbers cannot fill the pool of contacts
                self._forget(np.flatnonzero(lost))
        self._diverged |= lost
        if overflow := int(np.bitwise_or.reduce(flags[~self._diverged], initial=0)) & ~int(_NOT_OUR_POOLS):
            raise RuntimeError(
                f"MuJoCo Warp ran out of room for contacts ({mjw.OverflowType(overflow).name}), so this step is wrong; "
                f"raise CONTACTS_PER_ROBOT ({CONTACTS_PER_ROBOT}) or ROWS_PER_ROBOT ({ROWS_PER_ROBOT}) in {__name__}"
            )
        return Snapshot.of(
            position=qpos[:, :3],
            quaternion=qpos[:, 3:7],
            linear_velocity_w=qvel[:, :3],
            angular_velocity_b=qvel[:, 3:6],
            joint_angles=qpos[:, 7:],
            joint_velocities=qvel[:, 6:],
            torques=torques,
            contact_forces_w=forces.reshape(self._count, -1, 3),
            diverged=self._diverged.copy(),
        )

    def push(self, robots: np.ndarray, velocities_w: np.ndarray) -> None:
        with wp.ScopedDevice(self.device):
            self._write(self.data.qvel[:, :2], robots, velocities_w)

    def close(self) -> None:
        del self._graph, self.model, self.data, self._extra, self._targets, self._motors

    def _build(self, room: Room) -> None:
        count, substeps = self._count, self._setup.substeps
        self._blueprint, self._graph = Blueprint(room, substeps), None
        self._scratch = copy.copy(self._blueprint.model)
        spec = build_spec(room)
        for index in range(1, count):
            add_height_field(spec, f"surface {index}", room.nodes)
        template = spec.compile()
        template.opt.timestep = robot.CONTROL_DT / substeps
        self.model = mjw.put_model(template, dict.fromkeys([*_PER_WORLD, "geom_dataid"], count))
        self.model.opt.warn_overflow = 0  # `step` raises instead
        self.model.opt.impratio_invsqrt = wp.ones(count, dtype=float)
        self.model.callback.contactfilter = partial(correct_contacts, field_geom=room.boxes)
        fields = self.model.geom_dataid.numpy().copy()
        fields[:, room.boxes] = np.arange(count)
        self.model.geom_dataid.assign(fields)
        contacts = CONTACTS_PER_ROBOT * max(count, _SMALLEST_POOL)
        self.data = mjw.make_data(template, count, naconmax=contacts, njmax=ROWS_PER_ROBOT)

    def _grow(self, room: Room) -> None:
        """Robots that are under way carry on in the larger model."""
        old = self.data
        self._build(room)
        if self._placements:
            self._fit(np.array(list(self._placements)), list(self._placements.values()))
        for name in ("qpos", "qvel", "qacc_warmstart"):
            wp.copy(getattr(self.data, name), getattr(old, name))

    def _fit(self, robots: np.ndarray, placements: Sequence[Placement]) -> None:
        rows: dict[str, list[np.ndarray]] = {name: [] for name in (*_PER_WORLD, *_PER_FIELD, "hfield_data")}
        grips = []
        for placement in placements:
            self._blueprint.fit(self._scratch, placement)
            grips.append(self._scratch.opt.impratio**-0.5)
            for name, values in rows.items():
                values.append(getattr(self._scratch, name).astype(np.float32))
        self._write(self.model.hfield_data.reshape((self._count, -1)), robots, rows.pop("hfield_data"))
        for name, values in rows.items():
            self._write(getattr(self.model, name), robots, values)
        self._write(self.model.opt.impratio_invsqrt, robots, grips)
        self._write(self._motors, robots, [placement.dynamics.motor for placement in placements])
        self._write(self.data.geom_xpos, robots, rows["geom_pos"])  # a step never moves the ground

    def _advance(self) -> None:
        """The first call compiles the kernels, and records their launches as a graph for all later ones."""
        if self._graph is not None:
            wp.capture_launch(self._graph)
            return
        self._substeps()
        with wp.ScopedCapture() as capture:
            self._substeps()
        self._graph = capture.graph

    def _substeps(self) -> None:
        for substep in range(self._extra.shape[0]):
            inputs = [self._targets[substep], self._motors, self.data.qpos, self.data.qvel]
            wp.launch(set_targets, self.data.ctrl.shape, inputs, [self.data.ctrl])
            wp.copy(self.data.qfrc_applied, self._extra[substep])
            mjw.step(self.model, self.data)

    def _forget(self, robots: np.ndarray) -> None:
        mjw.reset_data(self.model, self.data, wp.array(np.isin(np.arange(self._count), robots), dtype=bool))

    @staticmethod
    def _write(array: Any, robots: np.ndarray, rows: Any) -> None:
        """Replace some rows of an array on the device, and send only those."""
        target = array[wp.array(robots, dtype=int)]
        wp.copy(
            target,
            wp.array(
                np.asarray(rows, dtype=np.int32 if array.dtype == wp.int32 else np.float32),
                dtype=array.dtype,
                shape=target.shape,
            ),
        )


def _find_device(setup: Setup) -> Any:
    if setup.device != "cpu" and not wp.is_cuda_available():
        _check_no_gpu()
    name = setup.device or (setup.own_gpu() if wp.is_cuda_available() else "cpu")
    if name not in (available := [device.alias for device in wp.get_devices()]):
        raise ValueError(f"sim_device {name!r} is not available to Warp; choose from {', '.join(available)}")
    return wp.get_device(name)


def _check_no_gpu() -> None:
    """Warp does not see a GPU whose driver is too old for it, and would take the CPU, which is far slower."""
    driver, toolkit = wp.get_cuda_driver_version() or (0, 0), wp.get_cuda_toolkit_version() or (0, 0)
    torch = sys.modules.get("torch")
    if 0 < driver[0] < toolkit[0] or (torch is not None and torch.cuda.is_available()):
        raise RuntimeError(
            f"this machine has a GPU that Warp cannot use: it is built for CUDA {toolkit[0]}, and finds a driver for "
            f"CUDA {driver[0]}. Update the NVIDIA driver (R580 for CUDA 13), or choose sim_device='cpu'"
        )
