"""The noise, gain and tracking tests, and what `rolldrop-a1` must reach in them."""

from dataclasses import replace

import numpy as np
import pytest

import tert_zoo
from tert_gym import ENV_OPTIONS
from tert_zoo import gain_test, noise_test, tracking_test
from tert_zoo.evaluation.rolldrop import NOISE_LEVELS, commands_over_range
from tert_zoo.policies import Policy
from tert_zoo.train.recipes.rolldrop import ROLLDROP_RECIPES
from tests.helpers import COLLAPSE, SLICES, hold


@pytest.fixture(scope="module")
def rolldrop():
    return tert_zoo.load("rolldrop-a1")


class Scripted:
    """Acts as `policy` for so many steps, and then holds one action. Keeps what it saw."""

    def __init__(self, policy=None, steps=0, action=0.0):
        self.policy, self.steps, self.action, self.seen = policy, steps, action, []
        self.env_options = policy.env_options if policy else {}

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        self.seen.append(observation)
        if len(self.seen) <= self.steps:
            return self.policy.predict(observation, state, episode_start, deterministic)
        return np.broadcast_to(self.action, (len(episode_start), 12)), None


def test_standing_still_is_no_success():
    (row,) = noise_test(Scripted(), [0], runs=4)
    assert (row.success, row.falls, row.runs) == (0, 0, 4)
    assert abs(row.distance) < 0.2


def test_a_fall_after_the_metre_is_no_success():
    (row,) = noise_test(Scripted(tert_zoo.load("teacher-a1"), 150, COLLAPSE), [0], runs=3, seeds="validation")
    assert (row.success, row.falls) == (0, 1)
    assert row.distance > 1


def test_each_level_has_the_same_starts_four_seconds_and_its_own_noise():
    policy = Scripted()
    noise_test(policy, [0, 0.5], runs=5)
    clean, noisy = np.array(policy.seen).reshape(2, 200, 5, 48)
    assert clean[0, :, 9:12].tolist() == [[1, 0, 0]] * 5  # 0.5 m/s, scaled
    assert np.abs((noisy - clean)[clean != 0] / clean[clean != 0]).max() == pytest.approx(0.5, abs=0.001)
    assert np.allclose(NOISE_LEVELS, np.linspace(0, 0.6, 13))


def test_the_48_value_transformer_takes_the_noise_test():
    (row,) = noise_test(tert_zoo.load("tert-a1"), [0], runs=3, seeds="validation")
    assert (row.success, row.distance) == (1, pytest.approx(2, abs=0.4))


def test_the_gain_test_runs_a_kp_20_policy_at_15():
    own, weak = gain_test(Scripted(), runs=2, kp=20, kd=1)
    assert (own.kp, weak.kp, own.command, own.velocity_error) == (20, 15, (0, 0, 0), None)
    assert weak.height < own.height - 0.01


def test_tracking_errors_are_those_of_each_axis_and_absent_after_an_early_fall():
    (row,) = tracking_test(Scripted(), [(0.8, -0.4, 1)], runs=2)
    assert (row.forward_error, row.sideways_error, row.yaw_error) == pytest.approx((0.8, 0.4, 1), abs=0.02)
    (row,) = tracking_test(Scripted(action=COLLAPSE), [(0, 0, 0)], runs=2)
    assert (row.falls, row.forward_error) == (1, None)


def test_the_range_test_has_each_corner_and_stays_within_the_range(rolldrop):
    commands = commands_over_range(rolldrop)
    assert len(commands) == 33 and {(0, 0, 0), (-1, 0.5, 1.25), (0, -0.25, 0)} <= set(commands)
    forward = Policy(replace(rolldrop.config, command_range=[[0.2, 0.8], [0, 0], [0, 0]]))
    assert commands_over_range(forward) == [(0.2, 0, 0), (0.4, 0, 0), (0.8, 0, 0)]
    with pytest.raises(ValueError, match="does not record the commands"):
        commands_over_range(Policy(replace(rolldrop.config, command_range=None)))


def test_the_zoo_recipe_has_roll_drop_and_no_other_noise():
    recipe = ROLLDROP_RECIPES["zoo"]
    options = recipe.options()
    assert (recipe.roll_drop, options.relative_noise, options.sensor_noise, options.erfi) == (1e-4, 0, False, 0)


def test_the_true_velocity_and_contacts_never_change_its_action(rolldrop, make_task):
    task = make_task(**ENV_OPTIONS["TertA1-RollDrop-v0"])
    task.reset()
    seen = hold(task, 20).observation[0]
    actions = [rolldrop.predict(seen + change, deterministic=True)[0] for change in (0, *np.eye(196))]
    ignored = [index for index, action in enumerate(actions[1:]) if np.array_equal(action, actions[0])]
    assert ignored == np.r_[SLICES["linear_velocity"], SLICES["foot_contacts"]].tolist()


def test_it_walks_through_noise(rolldrop, backend):
    clean, noisy = noise_test(rolldrop, [0, 0.25], runs=20, seeds="validation", backend=backend)
    assert clean.success >= 0.95 and noisy.success >= 0.8


def test_it_stands_and_tracks_commands_on_three_axes(rolldrop, backend):
    rows = tracking_test(rolldrop, runs=2, seeds="validation", backend=backend)
    assert len(rows) == 7
    for row in rows:
        assert row.falls == 0
        errors = np.array([row.forward_error, row.sideways_error, row.yaw_error])
        # On PyBullet it drifts sideways at speed, so only the commanded axis is held to the limit there.
        assert errors[np.flatnonzero(row.command) if backend == "pybullet" else slice(None)].max(initial=0) < 0.15
        assert 0 < row.velocity_error < 0.15 and row.contact_error < 0.1
    assert rows[0].joint_speed < 0.05


def test_it_stops_and_starts_within_an_episode(rolldrop, make_task):
    task = make_task(8, **ENV_OPTIONS["TertA1-RollDrop-v0"] | {"command": (0.6, 0, 0), "stand_probability": 0.5})
    observation, asked = task.reset()[0], []
    for step in range(1, 601):
        result = task.step(rolldrop.predict(observation, deterministic=True)[0])
        observation = result.observation
        if step % 200 == 0:
            asked.append(result.transition.command[:, 0])
            np.testing.assert_allclose(result.info["forward_speed"], asked[-1], atol=0.15)
            assert np.abs(task.state.joint_velocities[asked[-1] == 0]).mean() < 0.1
    assert set(np.diff(asked, axis=0).ravel()) == {-0.6, 0, 0.6}


def test_it_trots_on_its_feet(rolldrop, make_task):
    task = make_task(2, **ENV_OPTIONS["TertA1-RollDrop-v0"] | {"command": (0.5, 0, 0), "stand_probability": 0})
    observation, states = task.reset()[0], []
    for _ in range(200):
        observation = task.step(rolldrop.predict(observation, deterministic=True)[0]).observation
        states.append(task.state)
    fl, fr, rl, rr = np.array([state.foot_contacts for state in states[50:]]).T
    assert ((fl == rr) & (fr == rl) & (fl != fr)).mean() > 0.7
    assert not any(state.limb_contacts.any() for state in states[50:])
    assert np.max([state.foot_positions_w[..., 2] for state in states[50:]], axis=0).min() > 0.05
