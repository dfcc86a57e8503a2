"""The task's functions, against hand arithmetic. No engine is involved in what is asserted."""

import itertools

import numpy as np
import pytest

from tert_gym import robot
from tert_gym.config import Options
from tert_gym.conformance.bench import FLAT, turn
from tert_gym.task.commands import Commands
from tert_gym.task.curriculum import Curriculum
from tert_gym.task.feet import time_feet
from tert_gym.task.flaws import Flaws
from tert_gym.task.generators import Generators
from tert_gym.task.spawn import Spawner
from tert_gym.terrain.ground import Ground
from tests.helpers import hold
from tests.made_up import per_second, standing, step_between, view_of


def transition(command=(0.4, 0, 0), **given):
    return step_between(standing(**given), standing(**given), command)


def test_reward_terms_match_hand_arithmetic():
    angles = robot.DEFAULT_POSE.copy()
    angles[0] = 0.7226 + 0.05
    moving = {"linear_velocity_w": (0.2, 0.1, 0.3), "angular_velocity_b": (1, 2, 0.5), "joint_angles": angles}
    forces = np.zeros((13, 3))
    forces[[0, 4, 7], 0] = 5  # a foot, and two limbs
    states = standing(**moving), standing(**moving, torques=2, joint_velocities=1, contact_forces_w=forces)
    given = {"action": 0.5, "previous_action": 0.25, "landed_after": (0.2, 0, 0, 0.6)}
    assert per_second(step_between(*states, (0.4, 0, 0), **given)) == pytest.approx(
        {
            "linear_tracking": np.exp(-0.05 / 0.25),
            "yaw_tracking": 0.5 * np.exp(-1),
            "vertical_speed": -2 * 0.09,
            "roll_pitch_rate": -0.05 * 5,
            "torque": -0.0002 * 48,
            "joint_acceleration": -2.5e-7 * 12 * 2500,
            "action_rate": -0.01 * 0.75,
            "collision": -2,
            "joint_limits": -0.5,
            "air_time": -0.3 + 0.1,
            "action_size": -0.01 * 3,
            "torque_change": -0.0003 * 48,
        },
        rel=1e-3,
    )
    assert per_second(step_between(*states, (0, 0, 0), **given))["air_time"] == 0


def test_the_reward_is_the_sum_of_its_terms_but_never_negative(make_task):
    task, totals = make_task(8), []
    task.reset()
    for action in np.random.default_rng(0).normal(0, 0.7, (40, 8, 12)):
        result = task.step(action)
        totals.append(sum(value for key, value in result.info.items() if key.startswith("reward_")))
        np.testing.assert_allclose(result.reward, np.maximum(totals[-1], 0))
    assert np.min(totals) < 0 < np.max(totals)


def test_a_swing_is_timed_by_legged_gyms_rule():
    states = [standing(contact_forces_w=30 * touch) for touch in (0, 1, 1, 0, 1, 0, 0, 0, 0, 1, 1)]
    view, landed = view_of(states[0]), []
    for before, after in itertools.pairwise(states):
        time_feet(view.records, before.records, after.records)
        landed.append(view.landed_after[0, 0])
    assert landed == pytest.approx([0] * 8 + [0.08, 0])


def test_ten_thousand_starts_lie_within_the_joint_limits():
    ground, rng = Ground(1), np.random.default_rng(0)
    ground.lay(0, FLAT)
    flaws = Flaws(Options()).draw([rng] * 10_000)
    rngs = Generators(1)
    rngs[0] = rng
    starts, _ = Spawner(Options(), ground).draw(np.zeros(10_000, dtype=int), [FLAT] * 10_000, flaws, rngs)
    angles, dynamics = np.array([s.joint_angles for s in starts]), np.array([s.dynamics[:4] for s in starts])
    assert ((angles > robot.JOINT_LOW) & (angles < robot.JOINT_HIGH)).all()
    assert (angles.std(axis=0) > 0.02).all()
    np.testing.assert_allclose(dynamics.min(axis=0), (0.5, 0, 45, 0.7), atol=0.02)
    np.testing.assert_allclose(dynamics.max(axis=0), (1.25, 5, 65, 0.9), atol=0.02)


def test_choosing_gains_leaves_ground_friction_and_mass_alone(make_task):
    drawn, fixed = (make_task(4, privileged=True, **gains).reset()[0] for gains in ({}, {"kp": 20, "kd": 0.5}))
    np.testing.assert_array_equal(drawn["dynamics"][:, :2], fixed["dynamics"][:, :2])
    np.testing.assert_array_equal(drawn["height_scan"], fixed["height_scan"])
    assert (fixed["dynamics"][:, 2:] == (20, 0.5)).all()


def judged_level(level, steps, crossed=False, fell=False):
    curriculum, rng = Curriculum(1, level / 10), np.random.default_rng(0)
    curriculum.restart(0, rng)
    for step in steps:
        curriculum.record(step, np.zeros(1, dtype=bool))
    curriculum.judge(0, rng, crossed, fell)
    return curriculum.levels[0]


def test_the_curriculum_spares_circles_and_slow_commands():
    headings = np.linspace(0, 2 * np.pi, 100)
    circle = [
        transition(
            (0.5, 0, 1), quaternion=turn((0, 0, 1), np.degrees(h)), linear_velocity_w=(np.cos(h) / 2, np.sin(h) / 2, 0)
        )
        for h in headings
    ]
    assert judged_level(5, circle) == 5
    assert judged_level(5, [transition((0.05, 0, 0), linear_velocity_w=(0.05, 0, 0))] * 100) == 5
    assert judged_level(5, [transition((0, 0, 0))] * 100) == 5
    assert judged_level(5, [transition()] * 100) == 4
    assert judged_level(0, [transition()] * 100) == 0
    assert judged_level(5, circle, fell=True) == 4
    assert judged_level(5, circle, crossed=True) == 6
    assert judged_level(9, circle, crossed=True) <= 9


def test_a_zero_yaw_rate_holds_the_starting_heading():
    commands = Commands(1, Options())
    commands.start(0, np.random.default_rng(0))
    commands.redraw(0, np.random.default_rng(0))
    for heading, steering in ((0.4, -0.2), (-3.0, 1)):
        commands.show(view := view_of(standing(quaternion=turn((0, 0, 1), np.degrees(heading)))))
        assert view.command[0, 2] == pytest.approx(steering)


def test_a_draw_for_many_robots_is_each_ones_own():
    rngs, alone = Generators(3), [np.random.default_rng(seed) for seed in range(3)]
    for seed in range(3):
        rngs[seed] = np.random.default_rng(seed)
    np.testing.assert_array_equal(rngs.shares(np.array([0, 2]), 5), [alone[0].random(5), alone[2].random(5)])
    assert [rngs[index].random() for index in range(3)] == [rng.random() for rng in alone]


def test_commands_are_drawn_again_from_their_ranges(make_task):
    task = make_task(200, command=((0.2, 0.8), 0.1, (0.5, 1)), command_steps=3, stand_probability=0.25)
    first = task.reset()[0][:, 9:12] / (2, 2, 0.25)
    moving = first[first[:, 0] != 0]
    assert 125 < len(moving) < 175
    np.testing.assert_allclose([moving.min(axis=0), moving.max(axis=0)], [(0.2, 0.1, 0.5), (0.8, 0.1, 1)], atol=0.03)
    np.testing.assert_allclose(hold(task, 2).observation[:, 9] / 2, first[:, 0])
    assert (hold(task, 1).observation[:, 9] / 2 != first[:, 0]).mean() > 0.8


def test_some_commands_go_straight_and_others_turn_on_the_spot(make_task):
    shares = {"straight_probability": 0.7, "turn_probability": 0.2}
    task = make_task(500, backend="numba", terrain="flat", command=(0.5, 0.2, 1), **shares)
    task.reset()
    kinds, counts = np.unique(task.check_started().asked, axis=0, return_counts=True)
    assert kinds.tolist() == [[0, 0, 1], [0.5, 0.2, 0], [0.5, 0.2, 1]]
    np.testing.assert_allclose(counts / 500, [0.2, 0.7, 0.1], atol=0.05)
    with pytest.raises(ValueError, match=r"turn_probability.* from 0 to 0.3, not 0.4"):
        make_task(**shares | {"turn_probability": 0.4})


def test_some_commands_lead_ahead_and_as_many_stand_as_before(make_task):
    task = make_task(500, backend="numba", command=(-0.5, 0.2, 1), ahead_probability=0.75, stand_probability=0.4)
    task.reset()
    kinds, counts = np.unique(task.check_started().asked, axis=0, return_counts=True)
    assert kinds.tolist() == [[-0.5, 0.2, 1], [0, 0, 0], [0.5, 0, 1]]
    np.testing.assert_allclose(counts / 500, [0.15, 0.4, 0.45], atol=0.05)


def test_sensor_noise_has_legged_gyms_sizes(make_task):
    clean, noisy = (make_task(300, privileged=True, sensor_noise=on).reset()[0] for on in (False, True))
    sizes = np.repeat([0.2, 0.05, 0.05, 0, 0.01, 0.075, 0], [3, 3, 3, 3, 12, 12, 12])
    noise = noisy["proprio"] - clean["proprio"]
    np.testing.assert_allclose([noise.max(axis=0), -noise.min(axis=0)], [sizes, sizes], rtol=0.06)
    assert np.abs(noisy["height_scan"] - clean["height_scan"]).max() == pytest.approx(0.5, abs=0.01)


def test_relative_noise_scales_with_each_value(make_task):
    clean, noisy = (make_task(300, relative_noise=level).reset()[0] for level in (0, 0.3))
    ratios = noisy[clean != 0] / clean[clean != 0]
    assert (ratios.min(), ratios.max()) == pytest.approx((0.7, 1.3), abs=0.005)
    assert not noisy[clean == 0].any()


def test_actions_are_clipped_to_the_limit(make_task):
    task = make_task(action_limit=1.5)
    task.reset()
    assert (hold(task, 1, 50.0).observation[0, 36:] == 1.5).all()
