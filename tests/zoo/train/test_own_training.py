"""A user's task through training, scoring, export and the model card."""

import json
import re
from functools import partial

import numpy as np
import onnx
import pytest
import torch
from stable_baselines3 import PPO, SAC

import tert_gym
import tert_zoo
from tert_gym import registry
from tert_gym.observations.named import PRESETS
from tert_zoo.cli import main
from tert_zoo.settings import override
from tert_zoo.train.ppo_env import TrainingEnv
from tert_zoo.train.recipes import RECIPES
from tests.helpers import OWN_TASK, PLUGIN, ROOT, SENSES, TINY_STUDENT, run_script

TINY = {"robots": 4, "rollout_steps": 8, "steps": 64, "episode_steps": 10}
BOTH = {f"teacher.{name}": value for name, value in TINY.items()}
BOTH |= {f"tert.{name}": value for name, value in TINY_STUDENT.items()}


@pytest.mark.parametrize("kind", ["teacher", "ppo", "stacked-ppo", "gru", "rolldrop", "all"])
def test_every_kind_trains_on_a_users_task_and_acts_in_it(plugin, tmp_path, kind):
    policy = tert_zoo.train_policy(kind, out=tmp_path, env=OWN_TASK, settings=BOTH if kind == "all" else TINY)
    loaded = tert_zoo.load(tmp_path / ("tert/policy" if kind == "all" else "policy"))
    assert loaded.fingerprint() == policy.fingerprint() and not loaded.config.architecture.get("symmetric")
    assert loaded.config.observation["proprio"] == (121 if kind == "rolldrop" else 49)
    assert list(tert_zoo.evaluate(loaded, "gaps", 1, [0], max_episode_steps=3)) == ["gaps", "all"]


def test_a_term_with_a_mirror_image_keeps_the_symmetry(tmp_path):
    tert_gym.register_observation("feet_down", lambda view: view.state.foot_contacts, 4, mirror="feet")
    policy = tert_zoo.train_policy("ppo", out=tmp_path, env={"observation": ["feet_down"]}, settings=TINY)
    left, right = policy.network(torch.eye(4)[:2]).detach().reshape(2, 4, 3)
    torch.testing.assert_close(left, right[[1, 0, 3, 2]] * torch.tensor([-1, 1, 1]))
    assert (left - right).abs().max() > 1e-4


def test_roll_drop_trains_with_nothing_to_estimate(tmp_path):
    policy = tert_zoo.train_policy("rolldrop", out=tmp_path, env={"observation": SENSES[:3]}, settings=TINY)
    assert policy.env_options["observation"] == ["rolldrop/angular_velocity", "gravity", "rolldrop/command"]


@pytest.mark.parametrize("kind", ["teacher", "rolldrop"])
def test_each_weight_reaches_a_shaped_recipe(plugin, closing, kind):
    def paid(weights):
        recipe = override(
            RECIPES[kind]["quick"], {"robots": 8, "env.reward_weights": weights, "env.command": [0.5, 0, 0]}
        )
        env = closing(TrainingEnv(recipe))
        env.seed(0), env.reset()
        return np.sum([env.step(action)[1] for action in np.random.default_rng(0).normal(0, 1.5, (30, 8, 12))])

    usual, terms = paid({}), RECIPES[kind]["quick"].options().reward_terms()
    assert paid({"roll": -5}) < usual
    for name, term in terms.items():
        assert paid({name: 3 * term.weight}) != usual, name


def test_the_commands_take_a_plugin_and_name_what_is_missing_without_it(tmp_path, capsys, monkeypatch):
    def tert(*arguments, plugin=True):
        registry._added.clear()
        status = main([*(["--plugin", PLUGIN] if plugin else []), *arguments])
        return status, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    flags = [f"--env={name}={value}" for name, value in OWN_TASK.items()] + [f"--set={n}={v}" for n, v in TINY.items()]
    assert tert("train", "ppo", "--out=run", *flags)[0] == 0
    assert "on gaps" in tert("play", "run/policy", "--terrain=gaps", "--no-window", "--seconds=0.1")[1]
    assert "| gaps " in tert("eval", "run/policy", "--terrain=gaps", "--episodes=1", "--env=max_episode_steps=2")[1]
    assert tert("export", "run/policy", "--out=own.onnx")[0] == 0
    assert "feet_down" in str(onnx.load("own.onnx").metadata_props)
    monkeypatch.setattr("tert_zoo.evaluation.standard.EPISODE_STEPS", 2)
    assert tert("push", "run/policy", "me/own", "--dry-run", "--out=hub", "--episodes=1", "--no-replay")[0] == 0
    card = (tmp_path / "hub/README.md").read_text()
    assert "not part of the package: feet\\_down" in card and "<b>" not in card
    for command, missing in (
        (["eval", "run/policy"], "'feet_down'"),
        (["train", "ppo", "--out=run", "--resume"], "'gaps'.*'roll'"),
    ):
        status, message = tert(*command, plugin=False)
        assert status == 1 and re.search(f"{missing}.*--plugin", message)
    assert not any(b"plugin" in path.read_bytes() for path in (tmp_path / "run").rglob("*.json"))


def test_the_robot_test_hides_the_velocity_and_keeps_soft_ground_out_of_all(capsys):
    class Watcher:
        def predict(self, observation, state, starts, deterministic):
            assert not observation[:, :3].any() and observation[:, 3:9].all()
            return np.zeros((len(observation), 12)), None

    scores = tert_zoo.robot_test(Watcher(), episodes=1, levels=[0, 9], max_episode_steps=3)
    assert [(name, row.episodes) for name, row in scores.items()][-3:] == [("obstacle", 2), ("all", 10), ("soft", 2)]
    assert main(["eval", "tert-a1", "--test=robot", "--episodes=1", "--env=max_episode_steps=2", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["options"]["randomize"] == "robot" and result["scores"]["soft"]["episodes"] == 10


def test_the_example_learns_its_own_term(tmp_path):
    output = run_script(ROOT / "examples/own_experiment.py", 40_000, tmp_path, -200)  # so few steps need a strong term
    with_term, without = map(float, re.findall(r"([\d.]+) cm too low", output))
    assert with_term < without - 0.5


def test_the_pages_python_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tert_zoo, "train_policy", partial(tert_zoo.train_policy, settings=TINY))
    monkeypatch.setattr(tert_zoo, "evaluate", partial(tert_zoo.evaluate, episodes=1, max_episode_steps=2))
    page = (ROOT / "docs/own-experiment.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert "Scores(episodes=10" in capsys.readouterr().out


def test_a_users_terms_go_to_sb3_and_back(plugin, robots):
    env = robots(observation=SENSES, privileged=True)
    with pytest.raises(ValueError, match="not 49; give policy_kwargs"):
        PPO(tert_zoo.TeacherPolicy, env)
    model = PPO(
        tert_zoo.TeacherPolicy, env, n_steps=4, batch_size=16, policy_kwargs={"observation": SENSES, "hidden": [8]}
    )
    policy = tert_zoo.from_sb3(model.learn(16))
    again = tert_zoo.from_sb3(tert_zoo.to_sb3(policy, env))
    assert again.fingerprint() == policy.fingerprint() and policy.env_options["observation"][-1] == "feet_down"


def test_a_raw_model_on_reordered_terms_is_not_taken_for_a_normalised_one(robots, tmp_path):
    env = robots(observation=list(reversed(PRESETS["legged-gym"])))
    SAC("MlpPolicy", env, learning_starts=8, batch_size=8, policy_kwargs={"net_arch": [8]}).learn(40).save(
        tmp_path / "m"
    )
    policy = tert_zoo.from_sb3(SAC.load(tmp_path / "m", env))
    assert policy.env_options["observation"][0] == "legged-gym/last_action"
