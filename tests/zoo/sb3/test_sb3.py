"""Stock Stable-Baselines3 on our environments, to zoo policies and back."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

import tert_zoo
from tert_zoo.policies import Policy, PolicyConfig
from tests.helpers import ROOT, run_script

SMALL = {"n_steps": 8, "batch_size": 16, "seed": 0}


def act(policy, observation):
    return policy.predict(observation, deterministic=True)[0]


@pytest.mark.parametrize("algorithm", [PPO, A2C])
@pytest.mark.parametrize("privileged", [False, True])
def test_a_normalised_model_goes_to_the_zoo_and_back(robots, tmp_path, algorithm, privileged):
    env = VecNormalize(robots(privileged=privileged, kp=40))
    settings = SMALL if algorithm is PPO else {}
    model = algorithm("MultiInputPolicy" if privileged else "MlpPolicy", env, **settings).learn(64)
    tert_zoo.from_sb3(model).save(tmp_path)
    policy, raw = tert_zoo.load(tmp_path), env.get_original_obs()
    assert policy.env_options == {"kp": 40} | ({"privileged": True} if privileged else {})
    expected = act(model, env.normalize_obs(raw))
    for copy in (policy, tert_zoo.to_sb3(policy, robots(**policy.env_options))):
        np.testing.assert_allclose(act(copy, raw), expected, atol=1e-5)


def test_the_teachers_policy_converts_in_the_same_call(robots):
    model = PPO(tert_zoo.TeacherPolicy, env := robots(privileged=True, kd=1), **SMALL)
    policy, seen = tert_zoo.from_sb3(model), env.reset()
    assert policy.env_options == {"privileged": True, "kd": 1}
    np.testing.assert_allclose(act(policy, seen), act(model, seen), atol=1e-6)
    with pytest.raises(ValueError, match="scales its own inputs"):
        tert_zoo.from_sb3(PPO(tert_zoo.TeacherPolicy, VecNormalize(env), **SMALL))


def test_a_wrapper_that_the_policy_would_lose_is_refused(robots, make_env):
    for env in (
        VecFrameStack(robots(), 2),
        VecFrameStack(VecNormalize(robots()), 2),
        gym.wrappers.NormalizeObservation(make_env()),
        gym.wrappers.RescaleAction(make_env(), np.float32(-1), np.float32(1)),
    ):
        with pytest.raises(ValueError, match="a wrapper"):
            tert_zoo.from_sb3(PPO("MlpPolicy", env, n_steps=16, batch_size=16))


@pytest.mark.parametrize("name", ["teacher-a1", "rolldrop-a1"])
def test_a_shipped_policy_fine_tunes_and_comes_back(robots, tmp_path, name):
    policy = tert_zoo.load(name)
    env = robots(**policy.env_options)
    model, seen = tert_zoo.to_sb3(policy, env, critic_warm_up=5, target_kl=None, **SMALL), env.reset()
    before = act(policy, seen)
    np.testing.assert_allclose(act(model, seen), before, atol=1e-6)
    assert torch.equal(model.policy.log_std, policy.log_std)

    model.learn(32).save(tmp_path / "model")
    tuned = tert_zoo.from_sb3(type(model).load(tmp_path / "model"), model.get_env())
    np.testing.assert_allclose(act(tuned, seen), act(model, seen), atol=1e-6)
    assert 1e-4 < np.abs(act(tuned, seen) - before).max() < 0.5
    np.testing.assert_array_equal(act(policy, seen), before)
    assert (tuned.env_options, tuned.config.scores) == (policy.env_options, {})
    assert (tuned.config.steps, tuned.config.command_range) == (policy.config.steps + 32, policy.config.command_range)
    kept = [key for key, weight in tuned.state_dict().items() if torch.equal(weight, policy.state_dict()[key])]
    assert set(kept) == {key for key in policy.state_dict() if any(w in key for w in ("estimator", "centre", "gain"))}


def test_the_actor_waits_for_its_critic_even_across_a_save(robots, tmp_path):
    policy, env = tert_zoo.load("teacher-a1"), robots(privileged=True)
    model, seen = tert_zoo.to_sb3(policy, env, critic_warm_up=16, **SMALL), env.reset()  # two rollouts' worth
    critic = model.policy.mlp_extractor.critic[0].weight.detach().clone()
    model.learn(32).save(tmp_path / "model")
    assert not torch.equal(model.policy.mlp_extractor.critic[0].weight, critic)
    model = PPO.load(tmp_path / "model", env)
    assert [np.allclose(act(model.learn(32), seen), act(policy, seen), atol=1e-6) for _ in range(2)] == [True, False]
    assert model.policy.optimizer.param_groups[0]["lr"] == 5e-5


def test_a_policy_that_reads_part_of_a_dict_and_has_no_noise_fine_tunes(robots):
    """As legged_gym's exports do."""
    config = PolicyConfig({"kind": "mlp", "hidden": [8]}, {"proprio": 48, "height_scan": 187}, stochastic=False)
    tuned = tert_zoo.from_sb3(tert_zoo.to_sb3(Policy(config), robots(privileged=True), 0, **SMALL).learn(32))
    assert tuned.config.observation == config.observation
    assert tuned.log_std.exp().tolist() == pytest.approx([0.25] * 12, abs=0.01)


@pytest.mark.parametrize(
    ("name", "wrap", "options", "message"),
    [
        ("tert-a1", None, {}, "came from imitation"),
        ("teacher-a1", None, {}, "lacks contact_forces"),
        ("teacher-a1", VecNormalize, {"privileged": True}, "norm_obs=False"),
        ("rolldrop-a1", None, {"observation": "rolldrop"}, "needs kp=15"),
    ],
)
def test_what_cannot_be_fine_tuned_is_named(robots, name, wrap, options, message):
    env = robots(**options)
    with pytest.raises(ValueError, match=message):
        tert_zoo.to_sb3(tert_zoo.load(name), wrap(env) if wrap else env)


@pytest.mark.parametrize(
    ("example", "kind"), [("examples/train_with_sb3.py", "mlp"), ("examples/fine_tune.py", "teacher")]
)
def test_the_examples(tmp_path, example, kind):
    run_script(ROOT / example, 1, tmp_path)
    assert tert_zoo.load(tmp_path).config.architecture["kind"] == kind
