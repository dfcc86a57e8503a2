"""A real robot's flaws as options, and soft ground. The conformance suite checks their physics."""

import numpy as np
import pytest

import tert_zoo
from tert_gym import robot
from tert_gym.config import Options
from tert_gym.task.flaws import Flaws
from tert_zoo.benchmark.sinkage import trotting_sinkage
from tests.helpers import hold


def test_robot_draws_the_stated_ranges_for_each_joint_and_axis():
    drawn = Flaws(Options(randomize="robot")).draw([np.random.default_rng(0)] * 2000)
    ranges = {"latency": (0, 0.025), "motor_strength": (0.9, 1.1), "motor_speed": (21, 21), "joint_friction": (0, 0.2)}
    for name, ends in (ranges | {"joint_offset": (-0.02, 0.02), "com_offset": (-0.04, 0.04)}).items():
        assert (drawn[name].min(), drawn[name].max()) == pytest.approx(ends, abs=5e-4)
    assert [len(set(drawn[name][0])) for name in ("joint_offset", "com_offset")] == [12, 3]


def test_flaws_change_the_motion_and_not_the_start(make_task):
    plain, flawed = (make_task(8, privileged=True, randomize=name) for name in ("train", "robot"))
    first, second = plain.reset()[0], flawed.reset()[0]
    for key in ("height_scan", "dynamics"):
        np.testing.assert_array_equal(first[key], second[key])
    hold(plain, 3), hold(flawed, 3)
    assert (plain.state.joint_angles != flawed.state.joint_angles).all()


def test_latency_is_whole_physics_steps_and_does_not_cross_episodes(make_task):
    def moved(latency):
        task = make_task(latency=latency, terrain="flat")
        task.reset(), hold(task, 5, 3.0)
        task.seed(0, np.random.default_rng(0))
        task.reset()
        return hold(task, 2, 1.0).transition.after.joint_angles

    still = make_task(terrain="flat")
    still.reset()
    np.testing.assert_allclose(moved(0.04), hold(still, 2).transition.after.joint_angles, atol=1e-9)
    np.testing.assert_array_equal(moved(0.009), moved(0.011))
    assert np.abs(moved(0.01) - moved(0.015)).max() > 0.01


def test_a_push_has_up_to_that_speed(make_task, backend):
    task = make_task(30, pushes=True, push_speed=4, backend=backend, terrain="flat")
    task.reset()
    task._progress.first_push[:] = 1
    speeds = hold(task, 2).transition.after.linear_velocity_w[:, :2]  # still in the air
    assert 3.4 < np.abs(speeds).max() < 4.3 and speeds.min() < -3


def test_what_is_not_measured_is_zero_and_targets_are_clamped(make_task):
    task = make_task(measured_only=True, clamp_targets=True, privileged=True, sensor_noise=True, kd=2, randomize="off")
    task.reset()
    result = hold(task, 1, np.tile([0, 0, 4], 4))
    seen = result.observation
    assert not any(seen[key].any() for key in seen if key != "proprio") and not seen["proprio"][0, :3].any()
    assert seen["proprio"][0, 3:9].all()
    state = hold(task, 60, np.tile([0, 0, 4], 4)).transition.after
    targets = state.joint_angles + (state.torques + 2 * state.joint_velocities) / 55
    np.testing.assert_allclose(targets[0, 2::3], robot.JOINT_HIGH[2], atol=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"latency": 20}, "latency.* 0 to 0.06, not 20"),
        ({"sensor_noise": "yes"}, "sensor_noise"),
        ({"motor_speed": 0}, "5 to"),
    ],
)
def test_bad_flaws_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Options(**options)


def test_a_trotting_foot_sinks_from_one_to_six_centimetres(any_backend):
    depths = trotting_sinkage(tert_zoo.load("tert-a1"), any_backend, robots=2, steps=120)
    np.testing.assert_allclose(depths, (0.01, 0.06), rtol=0.2)


def test_isaac_gym_refuses_soft_ground_by_name(make_env):
    with pytest.raises(ValueError, match="'isaacgym' cannot do the terrain 'soft'"):
        make_env("TertA1-SoftGround-v0", backend="isaacgym")
