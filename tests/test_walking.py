"""Trained policies on both engines. These use validation seeds, never the standard test's."""

import numpy as np
import pytest

import tert_zoo
from tert_zoo.train.recipes import TEACHER_RECIPES
from tert_zoo.train.settings import to_values
from tests.helpers import ROOT, run_python


@pytest.fixture(scope="module")
def teacher():
    return tert_zoo.load("teacher-a1")


@pytest.fixture(scope="module")
def reference(reference_weights, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    run_python(ROOT / "examples/import_reference_policy.py", reference_weights, folder)
    return tert_zoo.load(folder)


def test_a_policy_from_isaac_gym_walks_here(reference, backend):
    """It has never seen our engines, so this checks our joint order, frames, scales, scan and dynamics."""
    options = {"backend": backend, "friction": 1, "added_mass": 0}
    scores = tert_zoo.evaluate(reference, episodes=1, levels=range(6), seeds="validation", **options)["all"]
    assert scores.crossed >= 0.9
    assert 0.33 <= scores.speed <= 0.45


def test_the_teacher_crosses_every_terrain_gracefully(teacher, backend):
    scores = tert_zoo.evaluate(teacher, episodes=1, levels=(1, 4, 6, 8), seeds="validation", backend=backend)["all"]
    assert scores.crossed >= 0.9
    assert 0.35 <= scores.speed <= 0.45
    assert scores.power < 60
    assert scores.episode_return > 20.89


def walk_on_flat(make_task, teacher, command):
    """The snapshots of four robots over five seconds, after two to settle."""
    task, states = make_task(4, terrain="flat", command=command, **teacher.env_options), []
    seen, _ = task.reset()
    for _ in range(350):
        seen = task.step(teacher.predict(seen, deterministic=True)[0]).observation
        states.append(task.state)
    return states[100:]


@pytest.mark.parametrize("command", [(0.2, 0, 0), (0.8, 0, 0), (0.4, 0, 1), (0.8, 0, -1), (0.2, 0, -0.5)])
def test_the_teacher_follows_commands(make_task, teacher, command):
    states = walk_on_flat(make_task, teacher, command)
    np.testing.assert_allclose(np.mean([s.linear_velocity_b[:, 0] for s in states], axis=0), command[0], atol=0.08)
    np.testing.assert_allclose(np.mean([s.angular_velocity_b[:, 2] for s in states], axis=0), command[2], atol=0.12)


def test_the_teacher_stands_still_at_a_zero_command(make_task, teacher):
    states = walk_on_flat(make_task, teacher, (0, 0, 0))
    assert np.abs(states[-1].position - states[0].position).max() < 0.03
    assert all((state.foot_forces_w[..., 2] > 1).all() for state in states)


def test_the_teacher_trots_regularly_on_its_four_feet(make_task, teacher):
    states = walk_on_flat(make_task, teacher, (0.4, 0, 0))
    assert not any(state.limb_contacts.any() for state in states)
    assert min(state.position[:, 2].min() for state in states) > 0.24
    lifted = np.array([state.foot_positions_w[..., 2] > 0.035 for state in states])
    for foot in lifted.reshape(len(states), -1).T:
        periods = np.diff(np.flatnonzero(foot[1:] & ~foot[:-1]))
        assert len(periods) >= 4
        assert periods.std() < 0.1 * periods.mean()
    assert (lifted[..., [0, 1]] == lifted[..., [3, 2]]).mean() > 0.8


def test_the_zoo_recipe_is_what_made_the_shipped_teacher(teacher):
    assert teacher.config.recipe == to_values(TEACHER_RECIPES["zoo"])
    assert teacher.config.steps >= TEACHER_RECIPES["zoo"].steps
