import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ClosedEnvironmentError, ResetNeeded

import tert_zoo

MIXED = "TertA1-Mixed-v0"
MAKERS = {
    "make": lambda **options: gym.make(MIXED, **options),
    "make_vec": lambda **options: gym.make_vec(MIXED, 2, **options),
    "make_vec_env": lambda **options: tert_zoo.make_vec_env(MIXED, 2, **options),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frictoin": 1}, r"unknown option 'frictoin'; choose from .*'friction'"),
        ({"backend": "bullet"}, r"unknown backend 'bullet'; choose from 'mujoco', 'numba'"),
        ({"randomize": True}, r"unknown randomize True; choose from 'train', 'test', 'off'"),
        ({"friction": (1.2, 0.5)}, r"friction=\(1.2, 0.5\) is reversed; write it as \(0.5, 1.2\)"),
        ({"friction": "high"}, r"friction.*must be a number from 0.01 to 5, not 'high'"),
        ({"added_mass": float("nan")}, r"added_mass.*not nan"),
        ({"kp": (1, 2, 3)}, r"kp.*\(low, high\).*not \(1, 2, 3\)"),
        ({"difficulty": 5}, r"difficulty must be a number from 0 to 0.9, not 5"),
        ({"difficulty": -0.1}, r"difficulty must be a number from 0 to 0.9, not -0.1"),
        ({"command": 0.4}, r"command=0.4 needs three entries"),
        ({"command": ((0.8, 0.2), 0, 0)}, r"command\[0\]=\(0.8, 0.2\) is reversed"),
        ({"privileged": "no"}, r"unknown privileged 'no'; choose from False, True"),
        ({"terrain": {"lava": 1}}, r"unknown terrain 'lava'; choose from 'smooth-slope'"),
        ({"terrain": {"flat": 0}}, r"nothing to draw"),
        ({"action_limit": 0}, r"action_limit must be a number from 0.01 to 100, not 0"),
    ],
)
def test_a_bad_option_names_its_value_and_the_fix(make, options, message):
    with pytest.raises(ValueError, match=message):
        make(**options)


@pytest.mark.parametrize(("backend", "limit"), [("mujoco", 16384), ("pybullet", 256)])
@pytest.mark.parametrize("count", [0, 10**12, 2.5])
def test_a_robot_count_outside_the_limits_is_refused(backend, limit, count):
    with pytest.raises(ValueError, match=f"robots on {backend} must be a whole number from 1 to {limit}, not {count}"):
        gym.make_vec(MIXED, count, backend=backend)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pybullet", None)
    monkeypatch.delitem(sys.modules, "tert_gym.backends.pybullet", raising=False)
    with pytest.raises(ImportError, match=r'pip install "\.\[pybullet\]"'):
        gym.make(MIXED, backend="pybullet")


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (np.zeros(11), r"shape \(11,\); it must be \(12,\)"),
        (np.zeros((1, 12)), r"shape \(1, 12\); it must be \(12,\)"),
        (np.where(np.arange(12) == 3, np.nan, 0), r"action\[3\] is nan"),
        (np.full(12, np.inf), r"action\[0\] is inf"),
        ("walk", r"must be an array of numbers"),
    ],
)
def test_a_bad_action_changes_nothing(make_env, action, message):
    env, twin = make_env(sensor_noise=True), make_env(sensor_noise=True)
    env.reset(seed=0), twin.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        env.unwrapped.step(action)
    np.testing.assert_equal(env.step(np.ones(12)), twin.step(np.ones(12)))


def test_a_batch_is_used_in_order(closing):
    envs = closing(gym.make_vec(MIXED, 2, autoreset_mode="Disabled", max_episode_steps=1))
    with pytest.raises(ResetNeeded):
        envs.step(np.zeros((2, 12)))
    with pytest.raises(ResetNeeded):
        envs.reset(options={"reset_mask": np.array([True, False])})
    envs.reset()
    with pytest.raises(ValueError, match=r"shape \(12,\); it must be \(2, 12\)"):
        envs.step(np.zeros(12))
    envs.step(np.zeros((2, 12)))
    with pytest.raises(ResetNeeded, match=r"robots \[0, 1\] have ended"):
        envs.step(np.zeros((2, 12)))
    envs.close()
    with pytest.raises(ClosedEnvironmentError):
        envs.reset()


def test_sb3_batches_need_one_of_our_ids():
    with pytest.raises(ValueError, match="unknown environment id 'CartPole-v1'; choose from 'TertA1-"):
        tert_zoo.make_vec_env("CartPole-v1", 2)
