import json

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

import tert_zoo
from tert_gym import observations
from tert_gym.conformance.bench import placement, turn
from tert_gym.observations import mirror
from tert_gym.terrain import make_tile
from tests.helpers import MIRRORS, hold, run_python


@pytest.fixture(scope="module")
def teacher():
    return tert_zoo.load("teacher-a1")


@pytest.fixture
def batch(make_task):
    task = make_task(7, privileged=True)
    task.reset()
    return hold(task, 15).observation


@pytest.fixture
def folder(teacher, tmp_path):
    teacher.save(tmp_path / "my policé")
    return tmp_path / "my policé"


def test_one_observation_acts_like_its_row_of_a_batch(teacher, batch):
    actions, state = teacher.predict(batch, deterministic=True)
    single, _ = teacher.predict(observations.select(batch, 3), state, np.array([True]), deterministic=True)
    assert (actions.shape, single.shape, single.dtype) == ((7, 12), (12,), np.float32)
    np.testing.assert_allclose(single, actions[3], atol=1e-5)
    assert 0.01 < np.std(teacher.predict(batch)[0] - actions) < 1


def test_a_saved_policy_acts_the_same_in_a_new_process_without_pickle(teacher, batch, folder, tmp_path):
    np.savez(tmp_path / "batch.npz", **batch)
    code = """
import pickle, sys, numpy, tert_zoo
pickle.load = pickle.loads = pickle.Unpickler = None
batch = dict(numpy.load(sys.argv[2]))
print(tert_zoo.load(sys.argv[1]).predict(batch, deterministic=True)[0].tolist())
"""
    printed = run_python("-c", code, folder, tmp_path / "batch.npz")
    np.testing.assert_array_equal(json.loads(printed), teacher.predict(batch, deterministic=True)[0])
    assert sorted(path.name for path in folder.iterdir()) == ["config.json", "model.safetensors"]


def test_loading_leaves_torchs_generator_alone():
    before = torch.get_rng_state()
    tert_zoo.load("teacher-a1")
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("name", ["teacher-a1", "tert-a1", "tert-a1-paper"])
def test_sb3_evaluates_a_zoo_policy(name, closing):
    """Standing still earns 3.9 in these 200 steps."""
    policy = tert_zoo.load(name)
    env = closing(tert_zoo.make_vec_env("TertA1-Flat-v0", 2, seed=0, max_episode_steps=200, **policy.env_options))
    assert evaluate_policy(policy, env, n_eval_episodes=4)[0] > 4.2


def test_sb3_evaluates_the_rolldrop_policy_on_its_own_task(closing):
    """Standing still earns at most 11 at this command."""
    options = {"max_episode_steps": 200, "command": (0.6, 0, 1), "stand_probability": 0}
    env = closing(tert_zoo.make_vec_env("TertA1-RollDrop-v0", 2, seed=0, **options))
    assert evaluate_policy(tert_zoo.load("rolldrop-a1"), env, n_eval_episodes=4)[0] > 40


@pytest.mark.parametrize("name", sorted(set(tert_zoo.list_policies()) - {"rolldrop-a1", "teacher-a1"}))
def test_a_blind_policy_needs_no_options_and_reads_nothing_privileged(name, batch):
    policy = tert_zoo.load(name)
    spoiled = {key: value if key == "proprio" else value + 1 for key, value in batch.items()}
    actions = [policy.predict(seen, deterministic=True)[0] for seen in (batch, spoiled, batch["proprio"])]
    assert policy.env_options == {}
    np.testing.assert_array_equal(actions[1:], [actions[0]] * 2)


def test_a_policy_without_history_refuses_the_state_of_another(teacher, batch):
    with pytest.raises(ValueError, match="did not come from this policy"):
        teacher.predict(batch, tert_zoo.load("tert-a1").predict(batch)[1])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda seen: seen["proprio"], r"lacks contact_forces.*\*\*policy.env_options, here \{'privileged': True\}"),
        (lambda seen: seen | {"proprio": seen["proprio"][:, :45]}, r"'proprio' has shape \(7, 45\), not \(7, 48\)"),
        (lambda seen: seen | {"dynamics": seen["dynamics"][:2]}, r"'dynamics' has shape \(2, 4\), not \(7, 4\)"),
        (lambda seen: seen | {"dynamics": seen["dynamics"] * np.nan}, r"'dynamics' holds NaN"),
        (lambda seen: (seen, {}), r"not a tuple.*reset"),
    ],
)
def test_an_observation_that_does_not_fit_is_named(teacher, batch, spoil, message):
    with pytest.raises(ValueError, match=message):
        teacher.predict(spoil(batch))


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(FileNotFoundError, match=r"no policy 'teacher': .*teacher-a1"):
        tert_zoo.load("teacher")


def test_the_mirror_of_an_observation_is_the_observation_of_the_mirrored_world(make_task):
    """The robot is only nearly symmetric, as its trunk's centre of mass lies 2 mm to the left."""
    task, rng = make_task(2, privileged=True, randomize="off"), np.random.default_rng(0)
    tile = make_tile("stair-down", 0.5, rng)
    order, sign = mirror.JOINTS
    angles, action = placement().joint_angles + rng.normal(0, 0.1, 12), rng.normal(0, 0.5, 12)
    task.reset(tiles=[tile] * 2)
    left = placement(tile, (1.07, 1.02, 1.6), turn((1, 2, 6), 20), (0.1, 0.2, 0), (0.3, 0.2, 0.1), angles=angles)
    right = placement(
        tile, (1.07, -1.02, 1.6), turn((-1, 2, -6), 20), (0.1, -0.2, 0), (-0.3, 0.2, -0.1), angles=angles[order] * sign
    )
    task.backend.place(np.arange(2), [left, right])
    seen = hold(task, 10, np.array([action, action[order] * sign])).observation
    assert np.abs(seen["contact_forces"]).max() > 20
    for key, (order, sign) in MIRRORS.items():
        close = np.isclose(
            seen[key][0][order] * sign, seen[key][1], atol=2 if key == "contact_forces" else 0.02, rtol=0.1
        )
        assert close.mean() > (0.97 if key == "height_scan" else 0.999), key


def test_the_shipped_teacher_treats_left_and_right_alike(teacher, batch):
    mirrored = {key: batch[key][:, order] * sign for key, (order, sign) in MIRRORS.items()}
    order, sign = mirror.JOINTS
    action, other = (teacher.predict(seen, deterministic=True)[0] for seen in (batch, mirrored))
    np.testing.assert_allclose(action[:, order] * sign, other, atol=1e-5)


def test_stock_ppo_trains_the_encoder_with_the_actor_and_the_result_travels(closing, batch, tmp_path):
    env = closing(tert_zoo.make_vec_env("TertA1-Mixed-v0", 4, seed=0, privileged=True))
    model = PPO(tert_zoo.TeacherPolicy, env, n_steps=8, batch_size=16, n_epochs=1, seed=0)
    actor = model.policy.mlp_extractor.actor
    assert [layer.weight.shape for layer in actor.encoder[::2]] == [(256, 203), (256, 256), (12, 256)]
    assert [layer.weight.shape for layer in actor.body[::2]] == [(512, 60), (256, 512), (128, 256), (12, 128)]
    before = actor.encoder[0].weight.detach().clone()
    model.learn(32)
    assert not torch.equal(actor.encoder[0].weight, before)

    model.save(tmp_path / "ppo.zip")
    expected = model.predict(batch, deterministic=True)[0]
    for copy in (PPO.load(tmp_path / "ppo.zip"), model.policy.to_zoo()):
        np.testing.assert_allclose(copy.predict(batch, deterministic=True)[0], expected, atol=1e-6)


def test_the_teacher_needs_privileged_observations(closing):
    with pytest.raises(ValueError, match="privileged=True"):
        PPO(tert_zoo.TeacherPolicy, closing(tert_zoo.make_vec_env("TertA1-Flat-v0")))
