"""The adapters, against Gymnasium's and Stable-Baselines3's own expectations."""

import copy
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from stable_baselines3 import PPO
from stable_baselines3.common import env_checker
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

import tert_zoo
from tert_gym import ENV_OPTIONS
from tests.helpers import COLLAPSE, run_python

MIXED = "TertA1-Mixed-v0"
EVERYTHING_ON = {
    "privileged": True,
    "sensor_noise": True,
    "pushes": True,
    "curriculum": True,
    "relative_noise": 0.1,
}


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.parametrize("options", [{}, EVERYTHING_ON], ids=["default", "everything"])
@pytest.mark.parametrize("env_id", ENV_OPTIONS)
def test_both_checkers_pass(make_env, env_id, options, backend):
    env = make_env(env_id, backend=backend, **options)
    check_env(env.unwrapped, skip_render_check=True)
    env_checker.check_env(env)


def test_an_episode_lasts_a_thousand_steps(make_env, closing):
    single, batch = make_env("TertA1-Flat-v0"), closing(gym.make_vec("TertA1-Flat-v0", 1))
    single.reset(seed=0), batch.reset(seed=0)
    for step in range(1, 1001):
        *_, truncated, info = single.step(np.zeros(12))
        assert truncated == batch.step(np.zeros((1, 12)))[3][0] == (step == 1000)
    assert info["is_success"] is False


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_the_batch_equals_sync_vector_env(closing, backend, mode):
    options = {"backend": backend, "max_episode_steps": 45, **EVERYTHING_ON}
    ours = closing(gym.make_vec(MIXED, 3, autoreset_mode=mode, **options))
    theirs = closing(gym.make_vec(MIXED, 3, "sync", {"autoreset_mode": mode}, **options))
    assert_same(ours.reset(seed=3), theirs.reset(seed=3))
    falls = time_outs = 0
    for action in np.random.default_rng(0).normal(0, 0.3, (100, 3, 12)):
        action[0] = COLLAPSE
        result = ours.step(action)
        assert_same(result, theirs.step(action))
        falls, time_outs = falls + result[2].sum(), time_outs + result[3].sum()
        if mode == AutoresetMode.DISABLED and (ended := result[2] | result[3]).any():
            assert_same(ours.reset(options={"reset_mask": ended}), theirs.reset(options={"reset_mask": ended}))
    assert falls and time_outs


def assert_same(ours, theirs):
    np.testing.assert_equal(plain(ours), plain(theirs))


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        return [plain(item) for item in value]
    return value


def test_sb3_gets_the_same_batch_with_final_observations(closing):
    options = {"max_episode_steps": 45, "privileged": True}
    sb3 = closing(tert_zoo.make_vec_env(MIXED, 2, seed=3, **options))
    batch = closing(gym.make_vec(MIXED, 2, autoreset_mode="SameStep", **options))
    assert_same(sb3.reset(), batch.reset(seed=3)[0])
    action, returns, endings = np.array([COLLAPSE, np.zeros(12)]), np.zeros(2), set()
    for _ in range(50):
        seen, reward, done, infos = sb3.step(action)
        expected, expected_reward, terminated, truncated, info = batch.step(action)
        assert_same((seen, reward, done), (expected, expected_reward.astype(np.float32), terminated | truncated))
        returns += expected_reward
        for index in np.flatnonzero(done):
            assert_same(infos[index]["terminal_observation"], info["final_obs"][index])
            assert infos[index]["episode"]["r"] == pytest.approx(returns[index])
            endings.add((index, infos[index]["TimeLimit.truncated"]))
            returns[index] = 0
    assert endings == {(0, False), (1, True)}


def test_a_fall_on_the_last_step_is_no_time_out(closing):
    def first_ending(limit):
        env = closing(tert_zoo.make_vec_env("TertA1-Flat-v0", seed=0, max_episode_steps=limit))
        env.reset()
        while "episode" not in (info := env.step(COLLAPSE[None])[3][0]):
            pass
        return info["episode"]["l"], info["TimeLimit.truncated"]

    steps, _ = first_ending(1000)
    assert first_ending(steps) == (steps, False)
    assert first_ending(steps - 1) == (steps - 1, True)


@pytest.mark.filterwarnings("error")
def test_stock_sb3_trains_and_evaluates(closing):
    env = VecNormalize(closing(tert_zoo.make_vec_env(MIXED, 4, seed=0, max_episode_steps=10)))
    model = PPO("MlpPolicy", env, n_steps=16, batch_size=32, n_epochs=1).learn(64)
    assert len(model.ep_info_buffer) == 4
    assert evaluate_policy(model, env, n_eval_episodes=4, return_episode_rewards=True)[1] == [10] * 4


@pytest.mark.parametrize("adapter", ["single", "vector", "sb3"])
def test_returned_values_are_the_callers_to_keep_or_change(make_env, closing, adapter):
    def rollout(scribble):
        options = {"privileged": True, "max_episode_steps": 4}
        if adapter == "sb3":
            env = closing(tert_zoo.make_vec_env(MIXED, 2, seed=0, **options))
            result = env.reset()
        else:
            env = make_env(**options) if adapter == "single" else closing(gym.make_vec(MIXED, 2, **options))
            result = env.reset(seed=0)
        kept, copies = [], []
        for step in range(10):
            kept.append(result), copies.append(copy.deepcopy(result))
            if scribble:
                zero_arrays(result)
            result = env.step(np.full(12 if adapter == "single" else (2, 12), step / 10))
        return kept, copies

    kept, copies = rollout(scribble=False)
    np.testing.assert_equal(kept, copies)
    np.testing.assert_equal(rollout(scribble=True)[1], copies)


def zero_arrays(value):
    if isinstance(value, np.ndarray):
        value[...] = 0
    elif isinstance(value, dict | tuple | list):
        for item in value.values() if isinstance(value, dict) else value:
            zero_arrays(item)


def test_global_generators_are_untouched(make_env, backend):
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    env = make_env(backend=backend, **EVERYTHING_ON)
    env.reset(), env.reset(seed=1), env.step(np.zeros(12))
    np.testing.assert_equal((random.getstate(), np.random.get_state()), before)  # noqa: NPY002


def test_a_seeded_reset_restarts_the_curriculum(make_env):
    env = make_env(curriculum=True, difficulty=0.5)
    env.reset(seed=0)
    for _ in range(20):
        env.step(np.zeros(12))
    assert env.reset()[1]["difficulty"] == 0.4
    assert env.reset(seed=0)[1]["difficulty"] == 0.5


def test_a_deep_copy_fails_clearly(make_env):
    with pytest.raises(TypeError, match="cannot be copied or pickled; make another"):
        copy.deepcopy(make_env())


def test_ids_work_in_a_fresh_interpreter_and_under_spawn_without_torch(tmp_path):
    script = tmp_path / "spawned.py"
    script.write_text(
        """
import sys
import gymnasium as gym

def make():
    env = gym.make("tert_gym:TertA1-StairDown-v0")
    assert not {"torch", "tert_zoo", "pybullet"} & set(sys.modules)
    return env

if __name__ == "__main__":
    envs = gym.vector.AsyncVectorEnv([make] * 2, context="spawn")
    envs.reset(seed=0)
    print(envs.step(envs.action_space.sample())[0].shape)
    envs.close()
"""
    )
    assert run_python(script).strip() == "(2, 48)"


def test_an_engine_is_imported_only_when_chosen():
    code = """
import sys, gymnasium, tert_gym
assert not {"mujoco", "pybullet"} & set(sys.modules)
gymnasium.make("TertA1-Flat-v0", backend="pybullet").reset()
print("mujoco" in sys.modules)
"""
    assert run_python("-c", code).strip() == "False"
