"""An option means one thing to every interface, and Gymnasium's own wrappers work."""

import json

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import wrappers

import tert_zoo
from tert_zoo.cli import main
from tert_zoo.settings import parse_assignments
from tert_zoo.train.run import Run
from tert_zoo.watching.playback import play
from tests.helpers import COLLAPSE, SLICES, run_python
from tests.zoo.evaluation.test_evaluation import Scripted

FLAT, ROLLDROP = "TertA1-Flat-v0", "TertA1-RollDrop-v0"


@pytest.mark.parametrize(
    ("options", "share"),
    [
        ({"command": (0.5, 0, 0)}, 0),
        ({"command": ((0.3, 0.8), 0, (-1, 1))}, 0),
        ({"command": ((-0.5, 0.5), 0, 0)}, 0.15),
        ({"command": (0.5, 0, 0), "stand_probability": 0.5}, 0.5),
    ],
)
def test_roll_drops_robots_stand_only_where_the_commands_or_the_user_allow_it(closing, options, share):
    commands = closing(gym.make_vec(ROLLDROP, 200, **options)).reset(seed=0)[0][:, SLICES["command"]]
    assert (~commands.any(axis=1)).mean() == pytest.approx(share, rel=0.35)


def test_randomize_draws_gains_about_those_of_the_task_or_the_policy(closing):
    def gains(**options):
        return closing(gym.make_vec(ROLLDROP, 200, privileged=True, **options)).reset(seed=0)[0]["dynamics"][:, 2:]

    policy = Scripted(lambda step: COLLAPSE, privileged=True, kp=15, kd=1)
    for randomize in ("test", "train"):
        tert_zoo.evaluate(policy, ["flat"], 200, [0], randomize=randomize, max_episode_steps=1)
    widened, trained = (seen["dynamics"][:, 2:] for seen in policy.first)
    for drawn in (gains(randomize="test"), widened):
        np.testing.assert_allclose([drawn.min(axis=0), drawn.max(axis=0)], [(10.9, 0.75), (19.1, 1.25)], rtol=0.03)
    assert (trained == (15, 1)).all() and (gains(randomize="test", kp=20)[:, 0] == 20).all()


def test_a_released_roll_drop_run_keeps_the_standing_and_gains_that_it_ran_with(tmp_path):
    env = {"command": [0.5, 0, 0], "randomize": "test"}
    (tmp_path / "run.json").write_text(json.dumps({"kind": "rolldrop", "recipe": {"env": env}, "seed": 0}))
    assert Run(tmp_path, "rolldrop").settings()["recipe"]["env"] == env | {"stand_probability": 0.15, "kp": 15, "kd": 1}


@pytest.mark.parametrize(("limit", "truncated_at"), [(None, 1000), (-1, None), (7, 7)])
def test_a_time_limit_means_the_same_to_every_maker(closing, limit, truncated_at):
    makers = {
        lambda: gym.make(FLAT, max_episode_steps=limit): lambda env: env.step(np.zeros(12))[3],
        lambda: gym.make_vec(FLAT, 1, max_episode_steps=limit): lambda env: env.step(np.zeros((1, 12)))[3][0],
        lambda: tert_zoo.make_vec_env(FLAT, 1, max_episode_steps=limit): lambda env: env.step(np.zeros((1, 12)))[2][0],
    }
    for make, is_over in makers.items():
        env = closing(make())
        env.reset(seed=0) if hasattr(env, "spec") else (env.seed(0), env.reset())
        assert next((step for step in range(1, 1010) if is_over(env)), None) == truncated_at


def test_play_eval_and_train_take_a_time_limit_and_play_stops_at_any_truncation(capsys, tmp_path):
    assert main(["play", "teacher-a1", "--no-window", "--env", "max_episode_steps=10"]) == 0
    assert "in 0.2 s" in capsys.readouterr().out
    assert main(["eval", "teacher-a1", "--episodes=1", "--terrain=flat", "--env=max_episode_steps=10", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["scores"]["all"]["episode_return"] < 10 * 0.03
    assert (
        main(
            ["train", "ppo", f"--out={tmp_path}", "--set=robots=8", "--set=steps=192", "--set=env.max_episode_steps=5"]
        )
        == 0
    )
    outcome = play(tert_zoo.load("teacher-a1"), "flat", start_x=3.5, end_on_crossing=True)
    assert outcome.crossed and outcome.seconds < 4


def test_a_level_counts_once_however_it_is_given():
    for levels in ([0, 0], iter([0]), np.array([0, 0])):
        assert tert_zoo.evaluate(Scripted(lambda step: COLLAPSE), ["flat"], 1, levels)["all"].episodes == 1


def test_numpys_integers_are_seeds(closing, make_env):
    envs = closing(gym.make_vec(FLAT, np.int64(2)))
    expected = envs.reset(seed=3)[0]
    for seed in (np.int64(3), np.arange(3, 5), [np.uint8(3), np.int32(4)]):
        np.testing.assert_array_equal(envs.reset(seed=seed)[0], expected)
    np.testing.assert_array_equal(closing(tert_zoo.make_vec_env(FLAT, 2, seed=np.int64(3))).reset(), expected)
    np.testing.assert_array_equal(make_env(FLAT).reset(seed=np.int64(3))[0], expected[0])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(text, False) for text in ("False", "false", " False ")],
        *[(text, None) for text in ("None", "null")],
        *[(text, [[0, 1], 0, -0.5]) for text in ("((0, 1), 0, -.5)", "[[0,1],0,-0.5]", "(0,1),0,-0.5")],
        *[(text, {"stair-up": True}) for text in ("{'stair-up': True}", '{"stair-up": true}')],
        *[(text, ["foot_scan", "dynamics"]) for text in ("[foot_scan,dynamics]", "('foot_scan', 'dynamics')")],
        *[(text, 1_000_000) for text in ("1e6", "1_000_000")],
        *[(text, text) for text in ("off", "stair-up", "cuda:0", "", "{1, 2}", "__import__('os').getpid()")],
    ],
)
def test_values_are_read_as_python_and_json_write_them(text, value):
    assert parse_assignments([f"name={text}"]) == {"name": value}


@pytest.mark.parametrize("kind", ["single", "sync", "NextStep", "SameStep"])
def test_numpy_to_torch_converts_the_numbers_and_keeps_the_terrains_name(closing, kind):
    options = {"max_episode_steps": 2, "privileged": True}
    if kind == "single":
        env = wrappers.NumpyToTorch(gym.make(FLAT, **options))
    else:
        options |= {"vectorization_mode": kind} if kind == "sync" else {"autoreset_mode": kind}
        env = wrappers.vector.NumpyToTorch(gym.make_vec(FLAT, 2, **options))
    observation, info = closing(env).reset(seed=0)
    assert np.all(info["terrain"] == "flat")
    for _ in range(4):
        observation, *_, info = env.step(torch.zeros(env.action_space.shape))
        assert all(isinstance(value, torch.Tensor) for value in (observation["proprio"], info["position"]))


BOTH = {
    "ClipAction": (),
    "ClipReward": (0, 1),
    "DtypeObservation": (np.float64,),
    "FlattenObservation": (),
    "NormalizeObservation": (),
    "NormalizeReward": (),
    "RecordEpisodeStatistics": (),
    "RescaleAction": (np.float32(-1), np.float32(1)),
    "RescaleObservation": (np.float32(-1), np.float32(1)),
    "ReshapeObservation": ((4, 12),),
    "TransformReward": (np.negative,),
    "FilterObservation": (["dynamics"],),
}
SINGLE = {
    "Autoreset": (),
    "DelayObservation": (2,),
    "FrameStackObservation": (3,),
    "MaxAndSkipObservation": (2,),
    "RepeatAction": (2,),
    "StickyAction": (0.5,),
    "TimeAwareObservation": (),
    "TransformAction": (np.negative, None),
    "TransformObservation": (np.negative, None),
}
VECTOR = {"DictInfoToList": (), "TransformAction": (np.negative,), "TransformObservation": (np.negative,)}


@pytest.mark.parametrize(("count", "name"), [*((None, n) for n in BOTH | SINGLE), *((3, n) for n in BOTH | VECTOR)])
def test_each_stock_wrapper_runs_across_the_end_of_an_episode(closing, count, name):
    options = {"max_episode_steps": 4, "privileged": name in ("FilterObservation", "FlattenObservation")}
    if count is None:
        env = getattr(wrappers, name)(gym.make(FLAT, **options), *(BOTH | SINGLE)[name])
    else:
        env = getattr(wrappers.vector, name)(gym.make_vec(FLAT, count, **options), *(BOTH | VECTOR)[name])
    closing(env).reset(seed=0)
    ends = 0
    for _ in range(7):
        observation, _, _, truncated, _ = env.step(np.zeros(env.action_space.shape, np.float32))
        assert env.observation_space.contains(observation)
        ends += np.any(truncated)
        if count is None and truncated and name != "Autoreset":
            env.reset()
    assert ends


def test_a_large_batch_renders_every_robot_as_it_was_at_the_call(opengl):
    code = """
import gymnasium, numpy, tert_gym
envs = gymnasium.make_vec("TertA1-Flat-v0", 18, render_mode="rgb_array")
envs.reset(seed=[*range(17), 0])
frames = envs.render()
envs.reset(seed=99)
print(len(frames), numpy.array_equal(frames[17], frames[0]), numpy.array_equal(frames[16], frames[0]))
envs.close()
"""
    assert run_python("-c", code).split() == ["18", "True", "False"]
