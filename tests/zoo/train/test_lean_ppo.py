"""Our rollout loop and update, against Stable-Baselines3's own."""

import numpy as np
import pytest
import torch
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3 import PPO
from torch.nn.utils import parameters_to_vector

import tert_zoo
from tert_gym.config import Options
from tert_zoo.policies.networks.linear import Linear
from tert_zoo.settings import override
from tert_zoo.train.lean_ppo import LeanPPO, Samples
from tert_zoo.train.lean_recurrent_ppo import LeanRecurrentPPO
from tert_zoo.train.recipes import RECIPES
from tert_zoo.train.start import train

SETTINGS = {"n_steps": 8, "batch_size": 16, "n_epochs": 3, "ent_coef": 0.01, "learning_rate": 3e-3, "seed": 0}
POLICIES = {
    "teacher": (tert_zoo.TeacherPolicy, {"hidden": [16], "encoder": [8], "symmetric": True}, {"privileged": True}),
    "dropping": (tert_zoo.RollDropPolicy, {"net_arch": [16, 16], "roll_drop": 0.1, "train_drop": 0.05}, {}),
}


@pytest.mark.parametrize("name", POLICIES)
def test_it_learns_what_ppo_does_from_the_same_seed(robots, name):
    policy, arguments, options = POLICIES[name]
    weights = []
    for algorithm, steps in ((PPO, 0), (PPO, 96), (LeanPPO, 96)):
        model = algorithm(policy, robots(max_episode_steps=5, **options), policy_kwargs=arguments, **SETTINGS)
        weights.append(parameters_to_vector(model.learn(steps).policy.parameters()).detach())
    first, theirs, ours = weights
    assert (ours - theirs).norm() < 0.01 * (theirs - first).norm()


def test_a_gru_learns_from_the_actions_and_values_that_sb3_contrib_finds(robots):
    """Episodes of five steps end within rollouts of eight, and at the end of the fifth."""
    policy, arguments = override(RECIPES["gru"]["quick"], {"memory": 8, "hidden": [8]}).actor()
    model = LeanRecurrentPPO(
        policy, robots(max_episode_steps=5), policy_kwargs=arguments, **SETTINGS | {"gae_lambda": 0}
    )
    model.learn(0)
    model.policy.actor.layers[-1].weight.data *= 20
    states, starts = RNNStates(*[tuple(torch.zeros(2, 1, 4, 8))] * 2), torch.ones(4)
    for _ in range(6):
        model.collect_rollouts(model.env, None, None, 8)
        rollout, rewards, expected = model._rollout, model._rollout.rewards.copy().ravel(), []
        samples = model._value(rollout)
        for step, (features, ended) in enumerate(zip(rollout.features, rollout.ended, strict=False)):
            means, values, _, states = model.policy(features, states, starts, deterministic=True)
            expected.append(torch.cat([means, values], dim=1))
            starts = torch.from_numpy(ended).float()
            if ended.all():
                last = torch.from_numpy(np.stack([rollout.cut_short[4 * step + robot] for robot in range(4)]))
                worth = model.policy.predict_values(last, states.vf, torch.zeros(4)).flatten()
                paid = torch.from_numpy(rewards[4 * step :][:4])
                torch.testing.assert_close(samples.returns[4 * step :][:4], paid + model.gamma * worth)
        expected = torch.cat(expected)
        torch.testing.assert_close(samples.returns - samples.advantages, expected[:, -1])
        torch.testing.assert_close(model._log_densities(expected[:, :-1], samples.actions), samples.log_densities)
        for rows in model._minibatches():
            means, values = model._means_and_values(Samples(*(part[rows] for part in samples)), rows)
            torch.testing.assert_close(torch.column_stack([means, values]), expected[rows])


def test_the_smoothness_loss_calms_the_mean_action(robots):
    changes = []
    for weight in (0.0, 3.0):
        model = LeanPPO("MlpPolicy", robots(), **SETTINGS)
        model.smoothness = weight
        env = model.learn(320).env
        observations = [env.step(np.random.default_rng(step).normal(size=(4, 12)))[0] for step in range(20)]
        means = [model.predict(observation, deterministic=True)[0] for observation in observations]
        changes.append(np.abs(np.diff(means, axis=0)).mean())
    assert changes[1] < 0.5 * changes[0]


def test_the_overreach_loss_draws_the_mean_action_into_its_range(robots):
    means = []
    for weight in (0.0, 3.0):
        model = LeanPPO("MlpPolicy", robots(), **SETTINGS)
        model.overreach, model.reach = weight, (torch.full((12,), 0.5), torch.ones(12))
        env = model.learn(320).env
        means.append(model.predict(env.step(np.zeros((4, 12)))[0], deterministic=True)[0])
    assert np.median(means[0]) < 0.3 and 0.5 < np.median(means[1]) < 1


@pytest.mark.parametrize("near_sighted", [True, False])
def test_a_near_sighted_teacher_sees_only_the_ground_at_its_feet(tmp_path, near_sighted):
    keys = ["height_scan", "foot_scan"]
    changes = {"steps": 128, "robots": 4, "near_sighted": near_sighted, "privileged": keys}
    train(override(RECIPES["teacher"]["quick"], changes), tmp_path)
    teacher = tert_zoo.load(tmp_path / "policy")
    blank = {key: np.zeros(layout.size) for key, layout in Options(privileged=True).layouts().items()}

    def sees(key, index):
        actions = (
            teacher.predict(each, deterministic=True)[0]
            for each in (blank, blank | {key: np.eye(len(blank[key]))[index]})
        )
        return not np.array_equal(*actions)

    assert [index for index in range(9) if sees("foot_scan", index)] == ([0, 1, 6] if near_sighted else [*range(9)])
    assert sees("height_scan", 90) != near_sighted


@pytest.mark.parametrize("shape", [(0,), (1,), (1, 2), (3,), (2, 5, 7)])
def test_the_linear_layer_predicts_what_it_learned_with(shape):
    layer, inputs = Linear(300, 210), torch.randn(*shape, 600)[..., ::2]
    with torch.inference_mode():
        predicted = layer(inputs)
    torch.testing.assert_close(predicted, layer(inputs), atol=1e-5, rtol=0)
