"""What a release gives and stores, for `test_released.py` to hold every later one to.

To store a new release's, check it out and run: python -m tests.released tests/stored/NEW-FOLDER
"""

import json
import shutil
import sys
import tempfile
from contextlib import closing
from itertools import count
from pathlib import Path
from unittest import mock

import gymnasium as gym
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import tert_zoo
from tert_gym.task import Task
from tert_zoo.cli import main

TERRAIN_IDS = ["SmoothSlope", "RoughSlope", "StairUp", "StairDown", "Obstacle", "Mixed", "Flat"]
EVERYTHING = {"privileged": True, "sensor_noise": True, "relative_noise": 0.1, "erfi": 1.0, "curriculum": True}
SHORT = {"max_episode_steps": 15}  # contacts amplify rounding, which differs between processors
STANDING = {"terrain": "flat", "pushes": True, "kp": 100, "kd": 2, "friction": 0.3}
# Each case: its id, its options, its steps, and the size of its actions.
EPISODES = {
    **{name: (name, SHORT, 48, 0.3) for name in (*TERRAIN_IDS, "RollDrop", "RollDropRough")},
    "terrain-everything": ("Mixed", SHORT | EVERYTHING | {"randomize": "test", "start_x": (1, 3)}, 48, 0.3),
    "rolldrop-everything": ("RollDropRough", SHORT | EVERYTHING | {"penalty_curriculum": (0.3, 0.5)}, 48, 0.3),
    "terrain-long": ("Flat", STANDING | {"command": ((0, 1), (-1, 1), (-1, 1)), "straight_probability": 0.5}, 1008, 0),
    "rolldrop-long": ("RollDrop", {"kp": 60, "penalty_curriculum": (0.3, 0.5)}, 1008, 0),
}

_PPO = "robots=2 rollout_steps=4 steps=32 episode_steps=6 minibatches=2 epochs=2"
_TEACHER = f"{_PPO} hidden=[3] encoder=[2] latent=2 env.curriculum=true"
_STUDENT = "robots=2 episode_steps=6 width=4 heads=2 layers=1 context=12 batch_steps=24 mixed_precision=false"
_STUDENT += " pretrain_steps=8 pretrain_updates=2 pretrain_rounds=1 correct_steps=16 correct_updates=4 correct_rounds=2"
# Each `tert train` command: its settings, and the environment step at which it is interrupted.
RUNS = {
    "teacher": (_TEACHER, 10),
    "ppo": (f"{_PPO} hidden=[3]", 10),
    "stacked-ppo": (f"{_PPO} hidden=[3] frames=2", 10),
    "gru": (f"{_PPO} hidden=[3] memory=2", 10),
    "rolldrop": (f"{_PPO} hidden=[3,3] estimator=[3]", 10),
    "tert": (_STUDENT, 10),
    "rma": (_STUDENT, 10),
    "all": (" ".join([*(f"teacher.{s}" for s in _TEACHER.split()), *(f"tert.{s}" for s in _STUDENT.split())]), 26),
}


def episodes(name):
    """Two robots' values at the first reset, and at twelve of their steps, across episodes."""
    task, options, steps, size = EPISODES[name]
    with closing(gym.make_vec(f"TertA1-{task}-v0", 2, **options)) as env:
        observation, info = env.reset(seed=7)
        rows = [_numbers(observation, info["position"], info["difficulty"])]
        for step in range(1, steps + 1):
            observation, reward, terminated, truncated, info = env.step(
                size * np.sin(step / 3 + np.arange(24)).reshape(2, 12)
            )
            if step % (steps // 12) == 0:
                terms = [info[key] for key in sorted(info) if key.startswith("reward_")]
                rows.append(_numbers(observation, info["position"], 50 * reward, terminated, truncated, *terms))
    return np.concatenate(rows)


def standard_test_starts():
    """The ground, dynamics and pose that the standard test begins with."""
    seen = []

    class Looking:
        env_options = {"privileged": True}

        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            seen.append(_numbers(observation))
            raise EOFError

    try:
        tert_zoo.evaluate(Looking(), episodes=2, levels=[3, 9], start_x=(2, 3))
    except EOFError:
        return seen[0]


def actions(policy, shapes):
    """Three steps' actions for made-up observations. `shapes` has a shape for each key, or is one bare shape."""
    state, taken = None, []
    for step in range(3):
        made = {key: np.sin(step + np.arange(np.prod(shape))).reshape(shape) for key, shape in _keyed(shapes).items()}
        action, state = policy.predict(made.get(None, made), state, deterministic=True)
        taken.append(action.tolist())
    return taken


def model_shapes(model):
    space = model.observation_space
    return {key: part.shape for key, part in space.items()} if isinstance(space, gym.spaces.Dict) else space.shape


def policy_actions(folder):
    policy = tert_zoo.load(folder)
    return actions(policy, policy.config.shapes())


def final_policy(run):
    return run / ("tert/policy" if run.name == "all" else "policy")


def _keyed(shapes):
    return shapes if isinstance(shapes, dict) else {None: shapes}


def _numbers(observation, *more):
    parts = [observation[key] for key in sorted(observation)] if isinstance(observation, dict) else [observation]
    return np.concatenate([np.ravel(part) for part in (*parts, *more)], dtype=np.float32)


def _store_runs(folder, expected):
    real_step = Task.step
    for kind, (settings, stop) in RUNS.items():
        steps, run = count(1), folder / kind

        def step(task, action, steps=steps, stop=stop):
            if next(steps) == stop:
                raise KeyboardInterrupt
            return real_step(task, action)

        flags = [f"--set={setting}" for setting in settings.split()]
        flags += [f"--teacher={folder / 'teacher/policy'}"] if kind in ("tert", "rma") else []
        with mock.patch.object(Task, "step", step):
            assert main(["train", kind, f"--out={run}", "--seed=5", "--checkpoint-seconds=0", *flags]) == 130
        for logs in list(run.rglob("tensorboard")):  # their names hold the machine's
            shutil.rmtree(logs)
        with tempfile.TemporaryDirectory() as scratch:
            resumed = shutil.copytree(run, Path(scratch, kind))
            assert main(["train", kind, f"--out={resumed}", "--resume"]) == 0
            expected[f"runs/{kind}"] = [policy_actions(final_policy(each)) for each in (run, resumed)]


def _store_models(folder, expected):
    def robots(task="Flat", **options):
        return tert_zoo.make_vec_env(f"TertA1-{task}-v0", 2, seed=0, **options)

    def tuned(policy):
        policy = tert_zoo.load(policy)
        env = robots(**policy.env_options)
        return tert_zoo.to_sb3(policy, env, 2, policy_kwargs={"critic": [2]}, **small)

    small, stored = {"n_steps": 4, "batch_size": 4, "seed": 0}, Path(__file__).parent / "stored/format-1"
    teacher = {"encoder": [2], "latent": 2, "hidden": [3], "symmetric": True}
    dropping = {"net_arch": [3, 3], "roll_drop": 0.1, "min_std": 0.2}
    models = {
        "rolldrop": PPO(tert_zoo.RollDropPolicy, robots("RollDrop"), policy_kwargs=dropping, **small),
        "teacher": PPO(tert_zoo.TeacherPolicy, robots(privileged=True), policy_kwargs=teacher, **small),
        **{f"tuned-{kind}": tuned(stored / kind) for kind in ("teacher", "rolldrop", "stacked", "gru")},
    }
    (folder / "sb3").mkdir()
    for name, model in models.items():
        model.learn(8).save(folder / f"sb3/{name}.zip")
        expected[f"sb3/{name}"] = actions(model, model_shapes(model))

    env = VecNormalize(robots(privileged=True, kp=30))
    model = PPO("MultiInputPolicy", env, policy_kwargs={"net_arch": [2]}, **small).learn(8)
    tert_zoo.from_sb3(model).save(folder / "policies/normalised")
    expected["policies/normalised"] = policy_actions(folder / "policies/normalised")


def store(folder):
    folder.mkdir()
    expected = {}
    np.savez_compressed(folder / "episodes.npz", standard=standard_test_starts(), **{n: episodes(n) for n in EPISODES})
    _store_runs(folder / "runs", expected)
    _store_models(folder, expected)
    (folder / "actions.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    store(Path(sys.argv[1]))
