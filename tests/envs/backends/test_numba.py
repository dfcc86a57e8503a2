"""Our own engine, held to MuJoCo and to the laws of motion. test_physics.py gives it the conformance suite."""

import os
import shutil
import subprocess
import sys

import mujoco
import numpy as np
import pytest

from tert_gym import robot
from tert_gym.backends import make_backend
from tert_gym.backends.numba.backend import FIELDS
from tert_gym.conformance.bench import ground_of, placement, run
from tert_gym.state import Snapshot
from tert_gym.terrain import ROUGH_TERRAINS, Tile, make_tile
from tert_zoo.benchmark.soak import soak
from tests.helpers import ROOT
from tests.probes import probe

MOTION = ("position", "quaternion", "linear_velocity_w", "angular_velocity_b", "joint_angles", "joint_velocities")
MIDDLE = (robot.JOINT_LOW + robot.JOINT_HIGH) / 2


@pytest.fixture
def start(closing):
    def make(backend, placements, **setup):
        engine = closing(make_backend(backend, len(placements), **setup))
        engine.place(np.arange(len(placements)), placements)
        return engine

    return make


def tumbling(rng, **dynamics):
    quaternion = rng.normal(size=4)
    pose = {"quaternion": quaternion / np.linalg.norm(quaternion), "angles": MIDDLE + rng.uniform(-0.2, 0.2, 12)}
    return placement(position=(1, -2, 20), velocity=rng.normal(0, 2, 3), spin=rng.normal(0, 3, 3), **pose, **dynamics)


@pytest.mark.parametrize(("substeps", "motor_speed", "swing"), [(4, np.inf, 0.35), (10, np.inf, 0.35), (4, 5, 0.1)])
def test_free_flight_with_moving_legs_is_mujocos(start, substeps, motor_speed, swing):
    """The wide swing saturates the motors. The slow ones run out of torque without it."""
    rng = np.random.default_rng(0)
    drawn = zip(rng.uniform(0, 5, 40), rng.uniform(20, 90, 40), rng.uniform(-0.04, 0.04, (40, 3)), strict=True)
    robots = [
        tumbling(rng, added_mass=mass, kp=kp, com_offset=tuple(offset), motor_speed=motor_speed)
        for mass, kp, offset in drawn
    ]
    ours, theirs = (start(name, robots, substeps=substeps) for name in ("numba", "mujoco"))
    for _ in range(3):
        inputs = MIDDLE + rng.uniform(-swing, swing, (40, substeps, 12)), rng.normal(0, 1, (40, substeps, 12))
        got, expected = ours.step(*inputs), theirs.step(*inputs)
        for name in (*MOTION, "torques"):
            np.testing.assert_allclose(getattr(got, name), getattr(expected, name), atol=1e-3, err_msg=name)
    assert np.abs(got.joint_velocities).max() > 4 and (np.abs(got.torques).max() == robot.TORQUE_LIMIT) == (swing > 0.1)


def test_momentum_and_energy_drift_in_proportion_to_the_physics_step(start):
    """MuJoCo measures them. The joints are free, and a first torque sets them turning."""
    rng = np.random.default_rng(1)
    robots = [tumbling(rng, kp=0, kd=0) for _ in range(8)]
    kick, model = rng.normal(0, 0.4, (8, 1, 12)), start("mujoco", robots[:1]).models[0]
    data = mujoco.MjData(model)

    def conserved(state, index):
        """As in a frame that falls freely: momentum, angular momentum about the centre of mass, and energy."""
        position, quaternion, velocity, spin, angles, speeds = (getattr(state, name)[index] for name in MOTION)
        data.qpos[:], data.qvel[:] = np.r_[position, quaternion, angles], np.r_[velocity, spin, speeds]
        for work_out in (mujoco.mj_forward, mujoco.mj_subtreeVel, mujoco.mj_energyVel):
            work_out(model, data)
        drift = data.subtree_linvel[1]
        return np.r_[drift, data.subtree_angmom[1], data.energy[1] - robot.TOTAL_MASS * drift @ drift / 2]

    drifts = []
    for substeps in (4, 16):
        engine = start("numba", robots, substeps=substeps)
        first, last = engine.step(np.zeros((8, 12)), kick.repeat(substeps, axis=1)), run(engine, 4, 8)[-1]
        change = np.array([conserved(last, index) - conserved(first, index) for index in range(8)])
        change[:, 2] += 4 * robot.CONTROL_DT * robot.GRAVITY
        drifts.append([np.abs(part).mean() for part in np.split(change, [3, 6], axis=1)])
    assert (np.array(drifts[0]) < 0.01).all()
    np.testing.assert_allclose(np.divide(*drifts), 4, rtol=0.15)


OFF_GRID = Tile.from_boxes(
    [(x, x + 0.23, y, y + 0.31, 0.1 + x % 0.2) for x in np.arange(-4, 4, 0.53) for y in np.arange(-4, 4, 0.61)]
)
STEEP = Tile.from_heights(np.kron(np.random.default_rng(0).uniform(0, 0.2, (9, 9)), np.ones((9, 9))))


@pytest.mark.parametrize("ground", [*ROUGH_TERRAINS, OFF_GRID, STEEP], ids=[*ROUGH_TERRAINS, "boxes", "steep"])
def test_any_pose_touches_the_ground_when_it_does_in_mujoco(start, ground):
    """Each is lowered until MuJoCo finds it a few millimetres deep, whichever part of it that is."""
    rng = np.random.default_rng(2)
    tile = make_tile(ground, 0.9, rng) if isinstance(ground, str) else ground
    ours, oracle, errors = start("numba", [placement(tile)]), probe(start("mujoco", [placement(tile)])), []
    for _ in range(60):
        xy, quaternion = rng.uniform(-3.4, 3.4, 2), rng.normal((1, 0, 0, 0), (0, 0.3, 0.3, 1))
        angles = rng.uniform(robot.SOFT_LOW, robot.SOFT_HIGH)
        pose = oracle.data.qpos
        pose[:] = *xy, ground_of([tile])(*xy).item() + 0.9, *quaternion / np.linalg.norm(quaternion), *angles
        while (mujoco.mj_fwdPosition(oracle.model, oracle.data), depth := oracle.deepest_penetration())[1] < 0.002:
            pose[2] -= 0.002
        ours.place(np.arange(1), [placement(tile, pose[:3], pose[3:7], angles=angles)])
        errors.append(probe(ours).deepest_penetration() - depth)
    assert np.median(np.abs(errors)) < 0.001 and np.mean(np.abs(errors) < 0.002) > 0.8 and max(errors) < 0.008


def test_a_robot_is_the_same_in_any_batch_on_any_threads(make_task):
    options = {"backend": "numba", "randomize": "robot", "terrain": dict.fromkeys([*ROUGH_TERRAINS, "soft"], 1)}
    tasks = [make_task(260, threads=threads, start_x=(1, 3), **options) for threads in (1, 2)]
    tasks.append(make_task(3, seed=141, start_x=(1, 3), **options))
    for task in tasks:
        task.reset()
    for action in np.random.default_rng(0).normal(0, 1.5, (80, 260, 12)):
        one, two = (task.step(action).transition.after for task in tasks[:2])
        few = tasks[2].step(action[141:144]).transition.after
        for name in (*MOTION, "contact_forces_w"):
            np.testing.assert_array_equal(getattr(one, name), getattr(two, name))
            np.testing.assert_array_equal(getattr(one, name)[141:144], getattr(few, name))


def test_a_fallen_robot_comes_to_rest_on_its_trunk_either_way_up(start):
    limp = {"kp": 0, "kd": 0.2, "angles": np.tile([0, 2.5, -2.6], 4)}
    engine = start("numba", [placement(quaternion=q, **limp) for q in ((1, 0, 0, 0), (0, 1, 0, 0))])
    state: Snapshot = run(engine, 150, 2)[-1]
    assert state.trunk_contact.all() and np.abs(state.linear_velocity_w).max() < 0.01
    np.testing.assert_allclose(state.position[:, 2], robot.TRUNK.shape.half_size[2], atol=0.01)


def test_joints_stop_at_their_limits(start):
    engine = start("numba", [placement(position=(0, 0, 50))] * 2)
    states = run(engine, 40, 2, np.array([robot.JOINT_LOW - 1, robot.JOINT_HIGH + 1]))
    np.testing.assert_allclose(states[-1].joint_angles, [robot.JOINT_LOW, robot.JOINT_HIGH], atol=0.005)


def test_random_actions_at_the_extremes_of_every_option_bury_and_lose_no_robot():
    found = soak(400_000, robots=200, steps_per_draw=100)
    assert (found.steps, found.not_finite, found.buried) == (400_000, 0, 0) and found.diverged < 20


def test_two_processes_compile_once_beside_a_package_that_they_cannot_write_in(tmp_path):
    """A file in the place of `__pycache__` stops even root. A small kernel stands in for the engine."""
    package = shutil.copytree(ROOT / "tert_gym", tmp_path / "tert_gym", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "__pycache__").touch()
    (package / "double.py").write_text(
        "from tert_gym.compiling import Kernel\nfrom tert_gym.robot import GRAVITY\n"
        "def weight(mass):\n    return mass * GRAVITY\nweight = Kernel(weight, 'compiling')"
    )
    variables = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    variables |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def together(count):
        command = [sys.executable, "-c", "from tert_gym.double import weight; print(weight(1.0))"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        processes = [subprocess.Popen(command, cwd=tmp_path, env=variables, **pipes) for _ in range(count)]
        return sorted(process.communicate()[0].split() for process in processes)

    assert together(2) == [["9.81"], ["compiling", "9.81"]]
    (package / "robot.py").write_text((package / "robot.py").read_text().replace("9.81", "1.62"))
    assert together(1) == [["compiling", "1.62"]]


@pytest.mark.parametrize("terrain", ["soft", "flat", "obstacle"])
def test_no_lane_reads_more_boxes_than_there_is_room_for(start, terrain):
    """Compiled code checks no index, and a block's spare lanes run too."""
    engine = start("numba", [placement(make_tile(terrain, 0.5, np.random.default_rng(0)))])
    counts = engine.robots[0, int(FIELDS["box_count"])]
    assert 6 * counts[0] == engine.boxes.shape[1] == engine.scratch[0][1].shape[1] and not counts[1:].any()
