"""`train`: the recipes and variants, the estimator, and resuming."""

import json

import numpy as np
import pytest
import safetensors.torch
import torch

import tert_zoo
from tert_zoo.policies.networks.estimator import StateEstimator
from tert_zoo.settings import override
from tert_zoo.train.ppo_env import TrainingEnv
from tert_zoo.train.recipes.rolldrop import ROLLDROP_RECIPES, VARIANTS, RollDropRecipe
from tert_zoo.train.running_statistics import RunningStatistics
from tert_zoo.train.start import train
from tests.helpers import ROLLDROP_LAYOUT, SLICES

TINY = {"robots": 8, "rollout_steps": 8, "steps": 256, "episode_steps": 10}
ESTIMATED = np.r_[SLICES["linear_velocity"], SLICES["foot_contacts"]]


def tiny(name="quick", **changes):
    return override(ROLLDROP_RECIPES[name], TINY | changes)


def same_weights(first, second):
    return all(map(torch.equal, first.parameters(), second.parameters()))


@pytest.mark.parametrize("name", ROLLDROP_RECIPES)
def test_each_recipe_trains_and_saves(tmp_path, name):
    policy = train(tiny(name), tmp_path, seed=3)
    assert tert_zoo.load(tmp_path / "policy").config == policy.config
    assert policy.env_options == {"observation": "rolldrop", "kp": 15, "kd": 1}
    assert policy.config.architecture["estimator"] == [128, 128, 128]
    assert json.loads((tmp_path / "curves.json").read_text())["steps"] == [64, 128, 192, 256]


def test_the_paper_recipe_has_table_1s_settings():
    paper = ROLLDROP_RECIPES["paper"]
    batch = paper.robots * paper.rollout_steps
    assert (batch, batch // paper.minibatches, paper.epochs, paper.hidden) == (25_600, 6400, 8, (512, 256, 256))
    assert (paper.gamma, paper.learning_rate, paper.last_rate_share, paper.shaping) == (0.996, 1e-4, 1, None)


def test_a_seed_repeats_a_run_and_every_variant_changes_it(tmp_path):
    recipes = [tiny(steps=512, **changes) for changes in (*VARIANTS.values(), {})]
    *variants, default = (train(recipe, tmp_path / str(n)) for n, recipe in enumerate(recipes))
    assert same_weights(default, variants[0])
    assert not any(same_weights(first, second) for n, first in enumerate(variants) for second in variants[:n])


def test_the_policy_in_training_sees_estimates_alone(closing):
    estimator = StateEstimator(ROLLDROP_LAYOUT, [8])
    env = closing(TrainingEnv(tiny(), estimator))
    env.seed(0)
    shown, last = [env.reset()], []
    for _ in range(12):
        observation, _, done, infos = env.step(np.zeros((8, 12)))
        shown.append(observation)
        last += [infos[index]["terminal_observation"] for index in np.flatnonzero(done)]
    everything = np.vstack([*shown, *last])
    np.testing.assert_allclose(everything, estimator.estimate(everything), atol=1e-5)
    _, true = env.take_rollout()
    assert len(last) >= 8
    assert np.flatnonzero((true != np.vstack(shown[1:])).any(axis=0)).tolist() == ESTIMATED.tolist()


def test_the_estimator_learns_beside_the_policy(tmp_path):
    figures = []
    recipe = tiny(robots=32, rollout_steps=24, steps=23_040, episode_steps=100, estimator_epochs=4)
    train(recipe, tmp_path, report=lambda steps, latest: figures.append(latest))
    for name in ("velocity_error", "contact_error"):
        assert figures[-1][name] < 0.7 * max(early[name] for early in figures[:4])


def test_estimation_errors_are_in_metres_per_second_and_shares():
    true = np.zeros((2, 196))
    estimated = true.copy()
    estimated[:, SLICES["linear_velocity"]], estimated[0, SLICES["foot_contacts"]] = 0.2, (0.9, 0.6, 0.4, 0)
    assert StateEstimator(ROLLDROP_LAYOUT, [8]).errors(true, estimated) == pytest.approx(
        {"velocity_error": 0.1, "contact_error": 0.25}
    )


def test_the_reported_reward_has_no_shaping_and_the_penalties_in_full(closing):
    def paid_and_reported(**changes):
        env = closing(TrainingEnv(tiny(episode_steps=100, **changes), StateEstimator(ROLLDROP_LAYOUT, [8])))
        env.seed(0), env.reset()
        return np.mean([env.step(np.zeros((8, 12)))[1] for _ in range(30)]), env.take_rollout()[0]["reward"]

    plain, _ = paid_and_reported(**{"shaping": None, "env.penalty_curriculum": None})
    for changes in ({}, {"shaping": None}):
        paid, reported = paid_and_reported(**changes)
        assert reported == pytest.approx(plain) != pytest.approx(paid, rel=0.1)


def test_resuming_keeps_both_optimisers_the_curves_and_the_curriculum(tmp_path):
    def stop(steps, figures):
        if steps == 600:
            raise KeyboardInterrupt

    recipe = tiny(**{"robots": 2, "rollout_steps": 100, "steps": 800, "env.penalty_curriculum": [0.25, 0.5]})
    with pytest.raises(KeyboardInterrupt):
        train(recipe, tmp_path, checkpoint_seconds=0, report=stop)
    assert tert_zoo.load(tmp_path / "policy").config.steps == 400
    train(recipe, tmp_path, resume=True)
    curves = json.loads((tmp_path / "curves.json").read_text())
    assert (curves["steps"], curves["penalty_factor"]) == ([200, 400, 600, 800], [0.25, 0.25, 0.5, 0.5])
    saved = safetensors.torch.load_file(tmp_path / "checkpoint.safetensors")
    updates = 4 * recipe.epochs * recipe.minibatches, 4 * recipe.estimator_epochs
    assert (saved["optimizer.0.step"], saved["estimator.0.step"]) == updates


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_the_deviation_keeps_its_floor_under_either_optimiser(tmp_path, optimizer):
    policy = train(tiny(optimizer=optimizer, min_std=1.3, first_std=1.3), tmp_path)
    assert policy.log_std.exp().min().item() == pytest.approx(1.3)


def test_running_statistics_are_those_of_all_the_batches():
    rows, statistics = (
        torch.from_numpy(np.random.default_rng(0).normal(size=(60, 3))).float(),
        RunningStatistics([0, 2]),
    )
    rows += torch.arange(60)[:, None] / 10
    for batch in rows.split(20):
        statistics.update(batch)
    torch.testing.assert_close((statistics.variance, statistics.mean), torch.var_mean(rows[:, ::2], 0, correction=0))


@pytest.mark.parametrize("standing_flag", [False, True])
def test_running_statistics_fold_into_the_saved_policy(tmp_path, monkeypatch, standing_flag):
    recipe, seen, to_zoo = tiny("study", standing_flag=standing_flag), [], RollDropRecipe.to_zoo
    monkeypatch.setattr(RollDropRecipe, "to_zoo", lambda *given, **named: seen.append(given) or to_zoo(*given, **named))
    policy, (_, actor, estimator) = train(recipe, tmp_path), seen[-1]
    statistics = actor.features_extractor.statistics
    assert statistics.variance[2] < 0.1 < statistics.mean[2]  # the vertical part of the up direction
    observations = (statistics.mean + statistics.variance.sqrt() * torch.randn(5, 196)).numpy()
    expected = actor.predict(estimator.estimate(observations), deterministic=True)[0]
    np.testing.assert_allclose(policy.predict(observations, deterministic=True)[0], expected, atol=1e-4)
    assert same_weights(train(recipe, tmp_path, resume=True), policy)
