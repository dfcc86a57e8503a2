"""The paper's baselines and ablations: their networks, and the trainers' settings that make them."""

import json
from dataclasses import fields

import numpy as np
import pytest
import torch
from stable_baselines3.common.vec_env import VecFrameStack

import tert_zoo
from tert_gym.observations import mirror
from tert_zoo.cli import main
from tert_zoo.interop.export import onnx_bytes
from tert_zoo.interop.onnx_policy import OnnxPolicy
from tert_zoo.policies import Policy, PolicyConfig
from tert_zoo.settings import override, to_values
from tert_zoo.train.migrations import with_later_settings
from tert_zoo.train.recipes.student import RMA_RECIPES, STUDENT_RECIPES, in_one_stage
from tert_zoo.train.recipes.terrain import BLIND_RECIPES, TEACHER_RECIPES, TerrainRecipe
from tert_zoo.train.start import train
from tests.helpers import MIRRORS, ROOT, TINY_STUDENT

STORED = ROOT / "tests/stored/format-1"
SEEN = np.random.default_rng(0).normal(0, 0.5, (70, 3, 48)).astype(np.float32)
NO_STARTS = np.zeros((70, 3), dtype=bool)


def make(**architecture):
    torch.manual_seed(0)
    return Policy(PolicyConfig(architecture, {"proprio": 48}, stochastic=False)).eval()


def run(policy, seen=SEEN, starts=NO_STARTS):
    actions, state = [], None
    for observation, start in zip(seen, starts, strict=False):
        action, state = policy.predict({"proprio": observation}, state, start)
        actions.append(action)
    return np.array(actions)


def test_a_tcn_steps_as_it_trains_across_a_reset():
    policy, starts = make(kind="tcn", width=8, context=50, dropout=0.1), NO_STARTS.copy()
    starts[60, 1] = True
    actions = run(policy, starts=starts)
    ages = np.arange(70) - np.maximum.accumulate(starts.T * np.arange(70), axis=1)
    inputs = (SEEN.swapaxes(0, 1), np.roll(actions, 1, axis=0).swapaxes(0, 1), ages)
    whole = policy.network(*map(torch.from_numpy, inputs)).detach().clamp(-4, 4)
    np.testing.assert_allclose(actions.swapaxes(0, 1), whole, atol=1e-5)


@pytest.mark.parametrize("context", [12, 20, 50])
def test_a_tcn_reads_exactly_its_context(context):
    observations = torch.randn(1, 70, 48, requires_grad=True)
    network = make(kind="tcn", width=8, context=context, dropout=0).network
    network(observations, torch.zeros(1, 70, 12), torch.arange(70)[None])[0, 60].sum().backward()
    assert observations.grad[0].any(dim=1).nonzero().flatten().tolist() == list(range(61 - context, 61))


@pytest.mark.parametrize("kind", ["tcn", "latent", "stacked", "gru"])
def test_a_start_makes_its_row_fresh_and_leaves_the_rest_and_the_export_agrees(kind):
    policy, starts = tert_zoo.load(STORED / kind), NO_STARTS.copy()
    policy.log_std, policy.config = None, PolicyConfig(policy.config.architecture, {"proprio": 48}, stochastic=False)
    starts[30, 1] = True
    reset, plain = run(policy, starts=starts), run(policy)
    np.testing.assert_allclose(reset[30:, 1], run(policy, SEEN[30:])[:, 1], atol=1e-6)
    np.testing.assert_array_equal(reset[:, [0, 2]], plain[:, [0, 2]])
    assert np.abs(reset[30, 1] - plain[30, 1]).max() > 1e-4
    np.testing.assert_allclose(run(OnnxPolicy(onnx_bytes(policy)), starts=starts), reset, atol=1e-4)


@pytest.mark.parametrize("sizes", [{"kind": "stacked", "frames": 3}, {"kind": "gru", "memory": 8}])
def test_the_baselines_treat_left_and_right_alike_as_the_teacher_does(sizes):
    policy = make(hidden=[8], symmetric=True, **sizes)
    (order, sign), (joints, joint_sign) = MIRRORS["proprio"], mirror.JOINTS
    np.testing.assert_allclose(run(policy)[..., joints] * joint_sign, run(policy, SEEN[..., order] * sign), atol=1e-5)


@pytest.mark.parametrize("kind", ["stacked", "gru"])
def test_a_policy_with_a_memory_acts_as_its_ppo_does_and_fine_tunes(closing, tmp_path, kind):
    policy = tert_zoo.load(STORED / kind)
    robots = closing(tert_zoo.make_vec_env("TertA1-Flat-v0", 2, seed=0, max_episode_steps=5))
    model = tert_zoo.to_sb3(policy, robots, 0, n_steps=8, batch_size=8, seed=0)
    env = model.get_env()
    assert isinstance(env, VecFrameStack) == (kind == "stacked")
    seen, state, own_state, starts = env.reset(), None, None, np.ones(2, dtype=bool)
    for _ in range(12):
        action, state = model.predict(seen, state, starts, deterministic=True)
        own, own_state = policy.predict(seen[:, -48:], own_state, starts, deterministic=True)
        np.testing.assert_allclose(action, own, atol=1e-5)
        seen, _, starts, _ = env.step(action)
    model.learn(16).save(tmp_path / "model")
    tuned = tert_zoo.from_sb3(type(model).load(tmp_path / "model", env))
    assert tuned.config.observation == {"proprio": 48}
    assert not torch.equal(tuned.network.layers[0].weight, policy.network.layers[0].weight)


def test_recurrent_updates_see_the_probabilities_of_the_rollout(closing):
    env = closing(tert_zoo.make_vec_env("TertA1-Flat-v0", 3, seed=0, max_episode_steps=7))
    model = tert_zoo.to_sb3(tert_zoo.load(STORED / "gru"), env, 0, n_steps=12, batch_size=10, learning_rate=0).learn(72)
    for batch in model.rollout_buffer.get(10):
        arguments = batch.observations, batch.actions, batch.lstm_states, batch.episode_starts
        values, log_prob, _ = model.policy.evaluate_actions(*arguments)
        real = batch.mask > 0
        torch.testing.assert_close(log_prob[real], batch.old_log_prob[real], atol=1e-4, rtol=0)
        torch.testing.assert_close(values.flatten()[real], batch.old_values[real], atol=1e-4, rtol=0)


@pytest.mark.parametrize("network", ["gpt", "tcn"])
def test_a_latent_student_learns_the_latent_and_acts_through_the_teachers_actor(closing, monkeypatch, network):
    teacher = tert_zoo.load("teacher-a1")
    env = closing(tert_zoo.make_vec_env("TertA1-Mixed-v0", 8, privileged=True))
    imitation = tert_zoo.GPTImitation(
        teacher, env, "proprio", network=network, target="latent", width=16, batch_steps=400, warm_up_updates=0
    )
    imitation.pretrain(400, 1)
    first = imitation.figures()["loss"]
    student = imitation.correct(200, 100, 1)
    assert imitation.dataset[1].labels.shape == (200, 64)
    assert imitation.figures()["loss"] < 0.9 * first

    seen = env.reset()
    true = teacher.network.latents(torch.from_numpy(teacher.config.read(seen)))
    monkeypatch.setattr(student.network.estimator, "step", lambda *arguments: true)
    np.testing.assert_allclose(
        student.predict(seen["proprio"])[0], teacher.predict(seen, deterministic=True)[0], atol=1e-5
    )


def test_a_latent_needs_a_teacher_that_has_one(closing):
    with pytest.raises(ValueError, match="needs a zoo teacher with an encoder"):
        tert_zoo.GPTImitation(
            tert_zoo.load("tert-a1"), closing(tert_zoo.make_vec_env("TertA1-Flat-v0")), target="latent"
        )


@pytest.mark.parametrize(("size", "teacher"), [("quick", "quick"), ("zoo", "study"), ("paper", "paper")])
def test_the_ppo_baselines_differ_from_their_teacher_in_the_network_alone(size, teacher):
    for recipes in BLIND_RECIPES.values():
        changed = {
            f.name
            for f in fields(TerrainRecipe)
            if getattr(recipes[size], f.name) != getattr(TEACHER_RECIPES[teacher], f.name)
        }
        assert changed <= {"hidden"}


def test_the_studys_transformer_and_rmas_network_are_of_one_size():
    student, rma = STUDENT_RECIPES["study"], tert_zoo.load("rma-a1").network.estimator
    sizes = [sum(map(torch.numel, network.parameters())) for network in (make(kind="gpt", **student.sizes()), rma)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.05)


def test_rma_and_the_one_stage_ablations_keep_the_students_budget():
    student = STUDENT_RECIPES["study"]
    recipes = (student, RMA_RECIPES["zoo"], in_one_stage(student, "pretrain"), in_one_stage(student, "correct"))
    budgets = [np.array([recipe.budget("pretrain")[:2], recipe.budget("correct")[:2]]) for recipe in recipes]
    assert len({tuple(budget.sum(axis=0)) for budget in budgets}) == 1
    assert [budget.all(axis=1).tolist() for budget in budgets[1:]] == [[False, True], [True, False], [False, True]]


@pytest.mark.parametrize("kind", [k for k in (*BLIND_RECIPES, "rma") if f"{k}-a1" in tert_zoo.list_policies()])
def test_a_shipped_baseline_is_its_zoo_recipe_on_one_core_and_crosses_smooth_slopes(kind):
    policy, recipe = tert_zoo.load(f"{kind}-a1"), (BLIND_RECIPES | {"rma": RMA_RECIPES})[kind]["zoo"]
    assert with_later_settings(policy.config.recipe) == to_values(override(recipe, {"env.threads": 1}))
    assert tert_zoo.evaluate(policy, ["smooth-slope"], 1, seeds="validation")["all"].crossed >= 0.8


@pytest.mark.parametrize("recipe", ["quick", "paper"])
@pytest.mark.parametrize("command", ["ppo", "stacked-ppo", "gru", "rma"])
def test_each_baseline_trains_resumes_and_is_blind(tmp_path, command, recipe):
    settings = (
        TINY_STUDENT | {"warm_up_updates": 0} if command == "rma" else {"robots": 4, "steps": 192, "episode_steps": 9}
    )
    flags = [f"--set={name}={value}" for name, value in settings.items()] + ["--teacher=teacher-a1"] * (
        command == "rma"
    )
    assert main(["train", command, "--recipe", recipe, "--out", str(tmp_path), *flags]) == 0
    assert main(["train", command, "--out", str(tmp_path), "--resume"]) == 0
    policy = tert_zoo.load(tmp_path / "policy")
    assert (policy.config.observation, policy.env_options) == ({"proprio": 48}, {})
    assert json.loads((tmp_path / "run.json").read_text())["kind"] == command


@pytest.mark.parametrize("action_tokens", [True, False])
def test_without_action_tokens_a_student_sees_none_of_its_actions(tmp_path, action_tokens):
    recipe = override(STUDENT_RECIPES["quick"], TINY_STUDENT | {"action_tokens": action_tokens})
    policy = train(recipe, tmp_path, teacher=tert_zoo.load("teacher-a1"))
    inputs = torch.from_numpy(policy.config.read(SEEN[:5, 0]))[None]
    outputs = [policy.network(inputs, torch.full((1, 5, 12), value), torch.arange(5)[None]) for value in (0.0, 1.0)]
    assert torch.equal(*outputs) != action_tokens
    assert np.array_equal(run(policy), run(policy, SEEN * (np.arange(48) < 36))) != action_tokens
