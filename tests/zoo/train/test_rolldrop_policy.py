"""RollDropPolicy under stock PPO, and its conversion to a zoo policy."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import SimpleMultiObsEnv
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

import tert_zoo
from tert_zoo import RollDropPolicy


def ppo(env="Pendulum-v1", policy=RollDropPolicy, use_sde=False, **policy_kwargs):
    settings = {"n_steps": 64, "batch_size": 32, "n_epochs": 2, "seed": 0, "device": "cpu", "use_sde": use_sde}
    return PPO(policy, env, policy_kwargs=policy_kwargs, **settings)


def dropped_shares(model):
    """The share of zeros that leaves the second hidden layer in each phase. Tanh gives none of its own."""
    shares = {"rollout": [], "update": [], "predict": []}

    class Phase(BaseCallback):
        name = None

        def _on_rollout_start(self):
            self.name = "rollout"

        def _on_rollout_end(self):
            self.name = "update"

        def _on_step(self):
            return True

    phase, actor = Phase(), model.policy.mlp_extractor.policy_net
    reader = actor[4] if len(actor) > 4 else model.policy.action_net
    reader.register_forward_pre_hook(lambda _, units: shares[phase.name].append((units[0] == 0).float().mean().item()))
    model.learn(128, phase)
    phase.name = "predict"
    for deterministic in (False, True):
        model.predict(np.ones((50, 3)), deterministic=deterministic)
    return [np.mean(values) for values in shares.values()]


@pytest.mark.parametrize("net_arch", [[64, 64], [16, 64, 8]])
@pytest.mark.parametrize(("roll_drop", "train_drop"), [(0.3, 0), (0, 0.2), (0.3, 0.2), (0, 0)])
def test_each_probability_acts_in_its_own_phase_and_predict_never_drops(roll_drop, train_drop, net_arch):
    rollout, update, predict = dropped_shares(ppo(roll_drop=roll_drop, train_drop=train_drop, net_arch=net_arch))
    assert (rollout, update, predict) == (pytest.approx(roll_drop, rel=0.1), pytest.approx(train_drop, rel=0.1), 0)


def test_the_critic_is_never_dropped():
    policy, observations = ppo(roll_drop=0.5).policy, torch.randn(20, 3)
    assert torch.equal(policy(observations)[1], policy.predict_values(observations))


@pytest.mark.parametrize("env_id", ["Pendulum-v1", "CartPole-v1"])
def test_probability_zero_learns_exactly_as_mlp_policy_does(env_id):
    stock, ours, dropping = (
        ppo(env_id, **kwargs).learn(192).policy.state_dict()
        for kwargs in ({"policy": "MlpPolicy"}, {"roll_drop": 0}, {"roll_drop": 0.1})
    )
    assert list(stock) == list(ours)
    assert all(torch.equal(stock[name], ours[name]) for name in stock)
    assert not torch.equal(stock["action_net.weight"], dropping["action_net.weight"])


@pytest.mark.parametrize(
    ("env", "options"),
    [
        (SimpleMultiObsEnv(), {}),
        ("Pendulum-v1", {"use_sde": True}),
        ("Pendulum-v1", {"share_features_extractor": False}),
    ],
)
def test_it_trains_on_other_spaces_and_with_sb3s_options(env, options):
    model = ppo(env, roll_drop=0.1, **options)
    before = model.policy.action_net.weight.clone()
    assert not torch.equal(model.learn(64).policy.action_net.weight, before)


def test_it_survives_save_and_load(tmp_path):
    model, observations = ppo(roll_drop=0.3, min_std=0.9).learn(64), np.random.default_rng(0).normal(size=(9, 3))
    model.save(tmp_path / "model"), model.policy.save(tmp_path / "policy")
    loaded, alone = PPO.load(tmp_path / "model", gym.make("Pendulum-v1")), RollDropPolicy.load(tmp_path / "policy")
    for other in (loaded, alone):
        np.testing.assert_array_equal(*(each.predict(observations, deterministic=True)[0] for each in (model, other)))
    assert (alone.roll_drop, alone.min_std, loaded.policy.min_std) == (0.3, 0.9, 0.9)
    assert dropped_shares(loaded) == [pytest.approx(0.3, rel=0.1), 0, 0]


def test_the_floor_holds_the_deviation_up_and_lets_it_rise():
    def deviation_after(entropy_weight, **kwargs):
        model = ppo(log_std_init=np.log(0.21), **kwargs)
        model.ent_coef, model.lr_schedule = entropy_weight, lambda _: 0.05
        return model.learn(128).policy.log_std.exp().item()

    assert deviation_after(-10) < 0.18
    assert deviation_after(-10, min_std=0.2) == pytest.approx(0.2)
    assert deviation_after(10, min_std=0.2) > 0.25


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        *[({"roll_drop": bad}, "roll_drop must be a probability") for bad in (1, -0.1, float("nan"), "0.1", None)],
        ({"train_drop": 1.5}, "train_drop must be a probability from 0 up to but not including 1, not 1.5"),
        ({"net_arch": [64]}, r"net_arch=\[64\] gives the actor 1; give it two or more"),
        ({"net_arch": {"pi": [], "vf": [8, 8]}}, "gives the actor 0"),
        ({"min_std": -1}, "min_std must be a number of at least 0"),
        ({"min_std": 0.2, "env": "CartPole-v1"}, "needs Box actions"),
        ({"min_std": 0.2, "use_sde": True}, "use_sde=False"),
    ],
)
def test_bad_settings_are_named(kwargs, message):
    with pytest.raises(ValueError, match=message):
        ppo(**kwargs)


@pytest.mark.parametrize(
    "kwargs", [{"roll_drop": 0.2}, {"net_arch": [8, 9, 10], "activation_fn": nn.ReLU}, {"policy": "MlpPolicy"}]
)
def test_the_zoo_policy_acts_as_the_model_does(tmp_path, kwargs):
    model, observations = ppo(**kwargs).learn(64), np.random.default_rng(0).normal(size=(30, 3))
    model.policy.action_net.weight.data *= 300  # far enough for some actions to be clipped
    tert_zoo.from_sb3(model).save(tmp_path)
    ours, theirs = (each.predict(observations, deterministic=True)[0] for each in (tert_zoo.load(tmp_path), model))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert 0 < (np.abs(ours) == 2).mean() < 1


@pytest.mark.parametrize("privileged", [False, True])
def test_conversion_keeps_the_normalisation_and_the_a1s_options(closing, tmp_path, privileged):
    raw = closing(tert_zoo.make_vec_env("TertA1-RollDrop-v0", 2, seed=0, privileged=privileged))
    env = VecNormalize(raw, clip_obs=1.5)
    model = ppo(env).learn(128)
    tert_zoo.from_sb3(model).save(tmp_path)
    policy, seen = tert_zoo.load(tmp_path), env.get_original_obs()
    expected = model.predict(env.normalize_obs(seen), deterministic=True)[0]
    np.testing.assert_allclose(policy.predict(seen, deterministic=True)[0], expected, atol=1e-5)
    assert policy.env_options == {"observation": "rolldrop", "kp": 15, "kd": 1} | (
        {"privileged": True} if privileged else {}
    )


def test_a_loaded_model_cannot_lose_its_normalisation_unnoticed(tmp_path):
    env = VecNormalize(make_vec_env("Pendulum-v1"))
    ppo(env).learn(64).save(tmp_path / "model")
    with pytest.raises(ValueError, match="no environment"):
        tert_zoo.from_sb3(PPO.load(tmp_path / "model"))
    with pytest.raises(ValueError, match="takes a VecEnv"):
        tert_zoo.from_sb3(PPO.load(tmp_path / "model"), gym.make("Pendulum-v1"))
    with pytest.raises(ValueError, match="give the one it learned in"):
        tert_zoo.from_sb3(PPO.load(tmp_path / "model"), make_vec_env("CartPole-v1"))
    with pytest.raises(ValueError, match="learned under VecNormalize"):
        tert_zoo.from_sb3(PPO.load(tmp_path / "model", gym.make("Pendulum-v1")))
    assert tert_zoo.from_sb3(PPO.load(tmp_path / "model"), env).config.architecture["input_clip"] == 10


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ppo("CartPole-v1"), "needs a Box of continuous actions"),
        (lambda: ppo(activation_fn=nn.Softsign), "Softsign.*choose from ELU, Tanh"),
    ],
)
def test_what_cannot_be_converted_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        tert_zoo.from_sb3(make())
