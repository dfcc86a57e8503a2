"""The Roll-Drop configuration of the task: observations, rewards, physics step and ERFI."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from tert_gym import ENV_OPTIONS, robot
from tert_gym.backends import make_backend
from tert_gym.config import Options
from tert_gym.conformance.bench import FLAT, placement, turn
from tert_gym.task.actuators import Erfi
from tert_gym.task.generators import Generators
from tert_gym.terrain import make_tile
from tests.envs.test_gymnasium import assert_same
from tests.helpers import SCALE, SLICES, hold
from tests.made_up import per_second, standing, step_between

ROLLDROP = ENV_OPTIONS["TertA1-RollDrop-v0"]


def test_the_ids_have_the_papers_defaults(make_env, backend):
    for env_id, terrain in (("TertA1-RollDrop-v0", "flat"), ("TertA1-RollDropRough-v0", "bumps")):
        env = make_env(env_id, backend=backend, privileged=True)
        starts = [env.reset(seed=seed) for seed in range(8)]
        assert starts[0][0]["proprio"].shape == (196,)
        assert {(*seen["dynamics"], info["terrain"]) for seen, info in starts} == {(1, 0, 15, 1, terrain)}
        commands = np.array([seen["proprio"][SLICES["command"]] for seen, _ in starts])
        assert (commands.min(axis=0) < 0).all() and (commands.max(axis=0) > 0).all()
        assert env.unwrapped.task_options.substeps() == 10


def test_the_bumps_are_two_and_a_half_centimetres_at_every_difficulty():
    low, high = (make_tile("bumps", difficulty, np.random.default_rng(0)).surface for difficulty in (0, 0.9))
    np.testing.assert_array_equal(low, high)
    assert (low.min(), low.max()) == pytest.approx((-0.025, 0.025), abs=2e-4)


def test_the_observation_holds_the_state_and_seven_steps_of_history(make_task, backend):
    task = make_task(2, **ROLLDROP | {"backend": backend, "command": (0.3, -0.2, 0.5), "stand_probability": 0})
    task.reset()
    actions, errors, speeds = np.random.default_rng(0).normal(0, 0.5, (30, 2, 12)), [], []
    for action in actions:
        seen = task.step(action).observation / SCALE
        errors.append(robot.DEFAULT_POSE + 0.25 * action - task.state.joint_angles)
        speeds.append(task.state.joint_velocities)
    state = task.state
    expected = [state.rotation[:, 2], state.linear_velocity_b, state.angular_velocity_b, *errors[-7:], *speeds[-7:]]
    expected += [action, state.foot_forces_w[..., 2] > 1, np.tile([0.3, -0.2, 0.5], (2, 1))]
    np.testing.assert_allclose(seen, np.hstack(expected), atol=1e-5)
    assert seen[:, 2].min() > 0.9 and seen[:, SLICES["foot_contacts"]].any()


def test_history_does_not_cross_episodes_or_robots(make_task):
    task = make_task(2, **ROLLDROP)
    task.reset()
    before = hold(task, 10, 1.0).observation
    first = task.reset(np.array([0]))[0][0] / SCALE
    assert not first[SLICES["joint_velocities"]].any() and not first[SLICES["joint_errors"]][:-12].any()
    np.testing.assert_allclose(
        first[SLICES["joint_errors"]][-12:], robot.DEFAULT_POSE - task.state.joint_angles[0], 1e-5
    )
    after = hold(task, 1, 1.0).observation
    np.testing.assert_array_equal(after[1, SLICES["joint_errors"]][:-12], before[1, SLICES["joint_errors"]][12:])


def test_relative_noise_reaches_all_196_values(make_task):
    clean, noisy = (make_task(20, **ROLLDROP | {"relative_noise": noise}) for noise in (0, 0.5))
    clean.reset(), noisy.reset()
    true, seen = (hold(task, 25, 0.3).observation for task in (clean, noisy))
    assert (np.abs(seen - true) <= 0.5001 * np.abs(true)).all()
    assert (np.abs(seen - true) > 0.25 * np.abs(true)).any(axis=0).all()


def terms(
    contacts=(1, 1, 1, 1), command=(0, 0, 0), moved=0.0, heights=0.02, factor=1.0, landed=0.0, action=0.0, **state
):
    """Per second, for a robot in the default pose whose base has moved forward by `moved` metres."""
    forces = np.zeros((13, 3))
    forces[:4, 2] = 30 * np.array(contacts)
    after = standing(position=(moved, 0, 0.33), contact_forces_w=forces, **state)
    step = step_between(standing(contact_forces_w=forces), after, command, action, landed_after=landed, factor=factor)
    step.view.foot_heights = np.full((1, 4), heights)
    return per_second(step, reward="rolldrop")


def test_standing_at_a_zero_command_earns_the_whole_reward():
    assert {name: value for name, value in terms().items() if value} == {"linear_tracking": 15, "yaw_tracking": 15}


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("linear_tracking", {"command": (0.3, 0.4, 0)}, 15 * np.exp(-5 * 0.25)),
        ("yaw_tracking", {"command": (0, 0, 1), "angular_velocity_b": (0, 0, 0.8)}, 15 * np.exp(-5 * 0.04)),
        ("orientation", {"quaternion": turn((1, 0, 0), 60)}, -30),
        ("smoothness", {"action": 0.4}, -7 * 12 * 0.1**2),
        ("clearance", {"contacts": (1, 0, 0, 1), "moved": 0.08, "heights": 0.05}, -400 * 2 * 0.05**2 * 4**0.5),
        ("clearance", {"moved": 0.08}, 0),
        ("slip", {"contacts": (1, 0, 1, 1), "moved": 0.01}, -8 * 3 * 0.5**2),
        ("joint_position", {"joint_angles": robot.DEFAULT_POSE + 0.1}, -4 * 12 * 0.01),
        ("joint_velocity", {"joint_velocities": [2] * 12}, -0.01 * 48),
        ("torque", {"torques": [5] * 12}, -0.4 * 0.001 * 300),
        ("air_time", {"command": (0, 0, 1), "landed": np.array([0.3, 0, 0, 0])}, 8 * -0.2),
        ("air_time", {"landed": 0.3}, 0),
        ("pronking", {"command": (0.5, 0, 0), "contacts": (1, 0, 0, 1)}, 0),
        ("pronking", {"command": (0.5, 0, 0), "contacts": (1, 0, 0, 0)}, -35),
        ("pronking", {"contacts": (1, 1, 1, 0)}, -35),
    ],
)
def test_each_reward_term_against_hand_arithmetic(name, given, expected):
    assert terms(**given)[name] == pytest.approx(expected)
    faded = expected if name in ("linear_tracking", "yaw_tracking", "air_time") else 0.3 * expected
    assert terms(**given, factor=0.3)[name] == pytest.approx(faded)


def test_a_robot_that_is_off_its_heading_is_still_asked_to_stand(make_task):
    task = make_task(**ROLLDROP | {"command": (0, 0, 0)})
    task.reset()
    task.backend.place(np.arange(1), [placement(quaternion=turn((0, 0, 1), 40))])
    step = hold(task, 2).transition
    assert step.command[0, 2] < -0.3
    assert not step.is_moving


def test_clearance_is_measured_from_the_ground(make_task):
    def clearance(height):
        task = make_task(**ROLLDROP)
        task.reset(tiles=[replace(FLAT, boxes=FLAT.boxes + np.array([0, 0, 0, 0, height]), rim=height)])
        return hold(task, 3).info["reward_clearance"].item()

    assert clearance(2.0) == pytest.approx(clearance(0.0), rel=1e-3) != 0


def test_the_curriculum_factor_rises_across_episodes_and_a_seed_restarts_it(make_env):
    def ratios(steps):
        return [
            faded.step(np.zeros(12))[4]["reward_joint_position"] / full.step(np.zeros(12))[4]["reward_joint_position"]
            for _ in range(steps)
        ]

    faded, full = make_env("TertA1-RollDrop-v0", penalty_curriculum=(0.25, 0.5)), make_env("TertA1-RollDrop-v0")
    faded.reset(seed=0), full.reset(seed=0)
    assert ratios(150) == pytest.approx([0.25] * 150)
    faded.reset(), full.reset()
    assert ratios(251) == pytest.approx([0.25] * 50 + [0.5] * 200 + [0.5**0.5])
    faded.reset(seed=0), full.reset(seed=0)
    assert ratios(1) == pytest.approx([0.25])


@pytest.mark.parametrize("substeps", [4, 10])
def test_a_control_step_lasts_20_ms_at_any_physics_step(closing, backend, substeps):
    engine = closing(make_backend(backend, 1, substeps=substeps))
    engine.place(np.arange(1), [placement(position=(0, 0, 9))])
    states = [engine.step(robot.DEFAULT_POSE[None]) for _ in range(25)]
    assert states[-1].linear_velocity_w[0, 2] == pytest.approx(-9.81 / 2, rel=1e-3)
    # Semi-implicit Euler falls too far by half a physics step of its speed.
    physics_dt = 2 * (9 - states[-1].position[0, 2] - 9.81 / 8) / (9.81 / 2)
    assert physics_dt == pytest.approx(0.0025 if (backend, substeps) == ("pybullet", 4) else 0.02 / substeps, rel=0.05)


def test_erfi_redraws_in_half_of_the_episodes_and_holds_in_the_rest():
    erfi, rngs = Erfi(400, 2.5, 10), Generators(400)
    for index in range(400):
        rngs[index] = np.random.default_rng(index)
        erfi.start(index, rngs[index])
    torques = np.concatenate([erfi.draw(rngs).copy() for _ in range(2)], axis=1)
    held, redrawn = (np.diff(torques, axis=1) == 0).all(axis=(1, 2)), np.diff(torques, axis=1).all(axis=(1, 2))
    assert (held != redrawn).all() and 0.42 < held.mean() < 0.58
    for part in (torques[held], torques[redrawn]):
        assert (part.min(), part.mean(), part.max()) == pytest.approx((-2.5, 0, 2.5), abs=0.1)


def test_erfi_disturbs_the_robot_but_not_its_start(make_task, backend):
    calm, shaken = (make_task(4, **ROLLDROP | {"backend": backend, "erfi": limit}) for limit in (0, 2.5))
    np.testing.assert_array_equal(calm.reset()[0], shaken.reset()[0])
    hold(calm, 5), hold(shaken, 5)
    assert (np.abs(calm.state.joint_angles - shaken.state.joint_angles).max(axis=1) > 0.01).all()


def test_the_batch_equals_sync_vector_env_with_everything_on(closing, backend):
    options = {"erfi": 2.5, "relative_noise": 0.1, "sensor_noise": True, "penalty_curriculum": (0.3, 0.5)}
    options |= {"backend": backend, "max_episode_steps": 40}
    ours, theirs = (closing(gym.make_vec("TertA1-RollDropRough-v0", 2, mode, **options)) for mode in (None, "sync"))
    assert_same(ours.reset(seed=3), theirs.reset(seed=3))
    for action in np.random.default_rng(0).normal(0, 0.3, (220, 2, 12)):
        assert_same(ours.step(action), theirs.step(action))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observation": "roll-drop"}, "unknown observation 'roll-drop'; choose from 'legged-gym', 'rolldrop'"),
        ({"reward": None}, "unknown reward None"),
        ({"physics_dt": 0.003}, "must divide the control step"),
        ({"physics_dt": 2}, "physics_dt must be a number from 0.0005 to 0.005, not 2"),
        ({"erfi": True}, "erfi must be a number from 0 to 33.5, not True"),
        ({"penalty_curriculum": (0.3, 0.997)}, "needs reward='rolldrop'"),
        ({"penalty_curriculum": 0.3, "reward": "rolldrop"}, r"\(first factor, decay\)"),
        ({"penalty_curriculum": (0, 2), "reward": "rolldrop"}, "each entry of penalty_curriculum"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Options.parse(options)
