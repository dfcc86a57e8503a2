"""Trained policies on both engines. These use validation seeds, never the standard test's."""

import numpy as np
import pytest
import torch

import tert_zoo
from tert_gym import robot
from tert_zoo.settings import override, to_values
from tert_zoo.train.migrations import with_later_settings
from tert_zoo.train.recipes import RECIPES


@pytest.fixture(scope="module", params=["teacher-a1", "tert-a1"])
def policy(request):
    return tert_zoo.load(request.param)


def test_it_crosses_every_terrain_gracefully(policy, backend):
    scores = tert_zoo.evaluate(policy, episodes=1, levels=(1, 4, 6, 8), seeds="validation", backend=backend)["all"]
    assert scores.crossed >= 0.9
    assert 0.35 <= scores.speed <= 0.45
    assert scores.power < 60
    assert scores.episode_return > 20.89


def test_the_window_model_walks_down_stairs():
    scores = tert_zoo.evaluate(tert_zoo.load("tert-a1-paper"), ["stair-down"], 1, levels=[6], seeds="validation")
    assert scores["all"].crossed == 1


def test_the_shipped_stream_steps_as_it_was_trained(make_task):
    policy, task, history, steps = tert_zoo.load("tert-a1"), make_task(2, terrain="stair-up"), None, []
    seen, action = task.reset()[0], np.zeros((2, 12), dtype=np.float32)
    for _ in range(300):
        previous, (action, history) = action, policy.predict(seen, history)
        steps.append((seen, previous, action))
        seen = task.step(action).observation
    seen, previous, actions = (torch.tensor(np.stack(part, axis=1)) for part in zip(*steps, strict=True))
    outputs = policy.network(seen[..., 3:], previous, torch.arange(300).expand(2, -1))
    expected = outputs.clamp(*torch.tensor(policy.config.bounds()))
    torch.testing.assert_close(actions, expected, atol=1e-4, rtol=0)


def walk_on_flat(make_task, policy, command):
    """The snapshots of four robots over five seconds, after two to settle."""
    task, states = make_task(4, terrain="flat", command=command, **policy.env_options), []
    seen, history = task.reset()[0], None
    for _ in range(350):
        action, history = policy.predict(seen, history, deterministic=True)
        seen = task.step(action).observation
        states.append(task.state)
    return states[100:]


@pytest.mark.parametrize("command", [(0.2, 0, 0), (1.2, 0, 0), (-0.6, 0, 0), (0, 0.4, 0), (0.8, 0, -1), (0, 0, 1.1)])
def test_it_follows_commands(make_task, policy, command):
    states = walk_on_flat(make_task, policy, command)
    assert np.abs(np.mean([s.linear_velocity_b[:, :2] for s in states], axis=0) - command[:2]).max() < 0.12
    np.testing.assert_allclose(np.mean([s.angular_velocity_b[:, 2] for s in states], axis=0), command[2], atol=0.12)


def test_it_stands_still_at_a_zero_command(make_task, policy):
    states = walk_on_flat(make_task, policy, (0, 0, 0))
    assert np.abs(states[-1].position - states[0].position).max() < 0.03
    assert all((state.foot_forces_w[..., 2] > 1).all() for state in states)


def test_it_trots_regularly_on_its_four_feet(make_task, policy):
    states = walk_on_flat(make_task, policy, (0.4, 0, 0))
    assert not any(state.limb_contacts.any() for state in states)
    assert min(state.position[:, 2].min() for state in states) > 0.24
    lifted = np.array([state.foot_positions_w[..., 2] > 0.035 for state in states])
    for foot in lifted.reshape(len(states), -1).T:
        periods = np.diff(np.flatnonzero(foot[1:] & ~foot[:-1]))
        assert len(periods) >= 4
        assert periods.std() < 0.1 * periods.mean()
    assert (lifted[..., [0, 1]] == lifted[..., [3, 2]]).mean() > 0.8


@pytest.mark.parametrize(
    ("name", "kind", "recipe"),
    [
        ("teacher-a1", "teacher", "zoo"),
        ("tert-a1", "tert", "zoo"),
        ("tert-a1-paper", "tert", "zoo-window"),
        ("rolldrop-a1", "rolldrop", "zoo"),
    ],
)
def test_the_zoo_recipes_on_one_core_are_what_made_the_shipped_weights(name, kind, recipe):
    config, recipe = tert_zoo.load(name).config, RECIPES[kind][recipe]
    assert with_later_settings(config.recipe) == to_values(override(recipe, {"env.threads": 1}))
    assert config.steps >= (recipe.pretrain_steps + recipe.correct_steps if kind == "tert" else recipe.steps)


def test_tert_a1_ignores_the_velocity_and_keeps_its_targets_within_the_joints_limits():
    policy, seen = tert_zoo.load("tert-a1"), np.random.default_rng(0).normal(0, 3, (500, 48))
    actions = policy.predict(seen)[0]
    assert np.array_equal(actions, actions.clip(*robot.ACTION_RANGE))
    seen[:, :3] = 0
    assert np.array_equal(actions, policy.predict(seen)[0])


def test_tert_a1_passes_the_robot_test():
    scores = tert_zoo.robot_test(tert_zoo.load("tert-a1"), episodes=2, levels=(2, 5, 7), seeds="validation")
    assert scores["all"].crossed >= 0.9 and scores["soft"].crossed == 1
