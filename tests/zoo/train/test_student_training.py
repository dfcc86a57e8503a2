"""The student's recipes and run folder."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tert_zoo
from tert_gym import robot
from tert_zoo.policies import Policy
from tert_zoo.settings import override, to_values
from tert_zoo.train.imitation import trainer
from tert_zoo.train.recipes import PIPELINE_RECIPES, RECIPES
from tert_zoo.train.recipes.student import STUDENT_RECIPES
from tert_zoo.train.start import train
from tert_zoo.train.student_env import StudentEnv
from tests.helpers import TINY_STUDENT, contents


@pytest.fixture(scope="module")
def teacher():
    return tert_zoo.load("teacher-a1")


def tiny(name="quick", **changes):
    return override(STUDENT_RECIPES[name], TINY_STUDENT | changes)


def stop_at(updates):
    def report(steps, figures):
        if figures["updates"] == updates:
            raise KeyboardInterrupt

    return report


@pytest.mark.parametrize("name", STUDENT_RECIPES)
def test_each_recipe_trains_logs_and_saves(teacher, tmp_path, name):
    policy = train(tiny(name), tmp_path, seed=3, teacher=teacher)
    config = tert_zoo.load(tmp_path / "policy").config
    assert config == policy.config
    assert (config.observation, config.env_options, config.steps, config.seed) == ({"proprio": 48}, {}, 120, 3)
    assert (config.recipe, config.command_range) == (to_values(tiny(name)), teacher.config.command_range)
    logs = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert {"pretrain/loss", "correct/loss", "correct/return", "correct/success"} <= set(logs.Tags()["scalars"])
    assert not (tmp_path / "data").exists()


def test_a_student_for_a_robot_ignores_the_velocity_and_keeps_within_the_joints_limits(teacher, tmp_path):
    train(tiny(measured_only=True, within_joint_limits=True), tmp_path, teacher=teacher)
    student = tert_zoo.load(tmp_path / "policy")
    actions = student.predict(0.01 * np.vstack([np.zeros(48), np.eye(48)]) - np.eye(48)[8])[0]
    assert np.flatnonzero(np.isclose(actions[1:], actions[0], atol=1e-6).all(axis=1)).tolist() == [0, 1, 2]
    for sign, limits in ((-1, robot.JOINT_LOW), (1, robot.JOINT_HIGH)):
        student.network.action_mean.fill_(100 * sign)
        reach = sign * student.predict(np.zeros(48))[0] * robot.ACTION_SCALE
        np.testing.assert_allclose(reach, np.minimum(sign * (limits - robot.DEFAULT_POSE), 1) - 0.0015, atol=0.0016)
        assert (reach <= sign * (limits - robot.DEFAULT_POSE)).all()


@pytest.mark.parametrize("name", sorted(STUDENT_RECIPES.keys() - {"quick", "robot", "zoo", "study"}))
def test_the_recipes_that_stand_for_the_paper_have_its_model(name):
    recipe = STUDENT_RECIPES[name]
    assert (recipe.layers, recipe.width, recipe.context, recipe.dropout) == (3, 256, 20, 0.05)


def test_every_quick_recipe_trains_on_our_engine():
    quick = [recipes["quick"] for kind, recipes in RECIPES.items() if kind != "all"]
    assert {recipe.env["backend"] for recipe in quick} == {"numba"}


@pytest.mark.parametrize(("stopped", "rounds"), [(2, 1), (3, 1), (5, 2), (6, 3), (7, 3)])
def test_resuming_keeps_the_weights_the_optimiser_and_the_data(teacher, tmp_path, monkeypatch, stopped, rounds):
    with pytest.raises(KeyboardInterrupt):
        train(tiny(), tmp_path, checkpoint_seconds=0, report=stop_at(stopped), teacher=teacher)
    assert len(list((tmp_path / "data").iterdir())) == rounds
    saved, datasets = safetensors.torch.load_file(tmp_path / "checkpoint.safetensors"), []
    sample_batch = trainer.sample_batch
    monkeypatch.setattr(
        trainer, "sample_batch", lambda data, *rest: datasets.append(len(data)) or sample_batch(data, *rest)
    )
    monkeypatch.setattr(trainer.GPTImitation, "_learning_rate", lambda *_: 0.0)

    assert train(tiny(), tmp_path, resume=True, teacher=None).config.steps == 120
    assert datasets == [1, 1, 1, 2, 2, 3, 3][stopped:]
    final = safetensors.torch.load_file(tmp_path / "checkpoint.safetensors")
    assert all(torch.equal(final[key], saved[key]) for key in saved if key.startswith("model."))
    assert {int(final[key]) for key in final if key.endswith(".step")} == {7}


def test_a_loss_that_is_not_finite_keeps_the_last_checkpoint(teacher, tmp_path, monkeypatch):
    good = {}

    def spoil(steps, figures):
        if figures["updates"] == 4:
            good.update(contents(tmp_path / "policy"), checkpoint=(tmp_path / "checkpoint.safetensors").read_bytes())
            patch.setattr(torch.nn.functional, "mse_loss", lambda actions, labels: actions.mean() * torch.nan)

    with monkeypatch.context() as patch, pytest.raises(FloatingPointError, match="update 5, whose loss is nan"):
        train(tiny(), tmp_path, checkpoint_seconds=0, report=spoil, teacher=teacher)
    assert good == contents(tmp_path / "policy") | {"checkpoint": (tmp_path / "checkpoint.safetensors").read_bytes()}
    assert train(tiny(), tmp_path, resume=True, teacher=teacher).config.steps == 120


def test_a_run_is_never_overwritten_nor_continued_as_another(teacher, tmp_path):
    train(tiny(), tmp_path, teacher=teacher)
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match="--resume, or choose another --out"):
        train(tiny(), tmp_path, teacher=teacher)
    with pytest.raises(ValueError, match=r"other settings \(env.pushes was None, not False\)"):
        train(tiny(**{"env.pushes": False}), tmp_path, resume=True, teacher=teacher)
    with pytest.raises(ValueError, match="another teacher"):
        train(tiny(), tmp_path, resume=True, teacher=Policy(teacher.config))
    with pytest.raises(ValueError, match="has the kind 'tert', so `tert train all` cannot resume it"):
        train(PIPELINE_RECIPES["quick"], tmp_path, resume=True)
    assert contents(tmp_path) == before


def test_the_pipeline_resumes_in_either_part(tmp_path):
    def stop(steps, figures):
        if steps == 128:
            raise KeyboardInterrupt

    changes = {"teacher.robots": 8, "teacher.rollout_steps": 8, "teacher.steps": 192}
    recipe = replace(override(PIPELINE_RECIPES["quick"], changes), tert=tiny())
    with pytest.raises(KeyboardInterrupt):
        train(recipe, tmp_path, checkpoint_seconds=0, report=stop)
    with pytest.raises(KeyboardInterrupt):
        train(
            recipe,
            tmp_path,
            resume=True,
            checkpoint_seconds=0,
            report=lambda steps, figures: "updates" in figures and stop_at(4)(steps, figures),
        )
    assert train(recipe, tmp_path, resume=True).config.steps == 120
    assert tert_zoo.load(tmp_path / "tert/teacher").config.steps == 192


def test_only_the_noisy_share_of_robots_has_noise(teacher, closing):
    env = closing(StudentEnv(tiny(noisy_share=0.5), teacher))
    env.seed(0)
    for seen in (env.reset(), env.step(np.zeros((4, 12)))[0]):
        error = np.abs(np.linalg.norm(seen["proprio"][:, 6:9], axis=1) - 1)
        assert (error > 1e-5).tolist() == [True, True, False, False]


def test_the_student_gets_the_teachers_gains_and_only_its_commands(teacher, closing):
    config = replace(teacher.config, env_options={"kp": 30}, command_range=[[0.4, 0.4], [0, 0], [0, 0]])
    options = closing(StudentEnv(tiny(), Policy(config))).task_options
    assert (options.kp, options.command, options.stand_probability) == (30, config.command_range, 0)
    assert closing(StudentEnv(tiny(), teacher)).task_options.stand_probability > 0
