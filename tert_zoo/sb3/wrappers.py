"""An A1 policy is played, scored and exported with no wrappers, so none may stand between it and the robot."""

import copy
import re
from contextlib import closing
from dataclasses import asdict
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.vector import VectorWrapper
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import (
    SubprocVecEnv,
    VecCheckNan,
    VecEnv,
    VecEnvWrapper,
    VecMonitor,
    VecNormalize,
    VecVideoRecorder,
)

from tert_gym.config import Options
from tert_gym.env import A1Env
from tert_gym.task import Task
from tert_gym.vector_env import A1VectorEnv
from tert_zoo.sb3.adapters import as_vec_env, layers
from tert_zoo.sb3.description import a1_options
from tert_zoo.sb3.vec_env import A1VecEnv

# These leave observations and actions alone, but for VecNormalize, whose statistics a policy takes along.
_HARMLESS = (
    *(Monitor, VecCheckNan, VecMonitor, VecNormalize, VecVideoRecorder),
    *(wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, wrappers.RecordEpisodeStatistics),
    *(wrappers.RecordVideo, wrappers.HumanRendering, wrappers.RenderCollection, wrappers.vector.RecordVideo),
    *(wrappers.vector.HumanRendering, wrappers.NormalizeReward, wrappers.ClipReward, wrappers.TransformReward),
    gymnasium.RewardWrapper,
)
_TRIAL_STEPS = 8
_ADVICE = "a zoo policy cannot carry it. VecNormalize is the only wrapper of observations or actions that it takes"


def check_wrappers(env: VecEnv) -> None:
    if (options := a1_options(env)) is None:
        return
    *outer, innermost = layers(env)
    is_batch = isinstance(innermost, A1VecEnv)  # which may have left out privileged keys
    own_spaces = (innermost.task.observation_space, innermost.task.action_space) if is_batch else options.spaces()
    for own, wrapped in zip(own_spaces, (env.observation_space, env.action_space), strict=True):
        if own != wrapped:
            raise ValueError(f"a wrapper such as VecFrameStack turns the A1's {own} into {wrapped}, and {_ADVICE}")
    for layer in outer:
        is_wrapper = isinstance(layer, VecEnvWrapper | VectorWrapper | gymnasium.Wrapper)
        if is_wrapper and not isinstance(layer, _HARMLESS) and _changes_anything(layer, options):
            raise ValueError(f"a wrapper, {type(layer).__name__}, changes the observations or actions, and {_ADVICE}")
    if isinstance(innermost, SubprocVecEnv | gymnasium.vector.AsyncVectorEnv):
        _check_remote_wrappers(innermost)


def _changes_anything(wrapper: Any, options: Options) -> bool:
    """Runs a copy of the wrapper around new robots, beside bare ones. The user's own environment is not touched."""
    settings: dict[str, Any] = asdict(options) | {"backend": "mujoco", "sim_device": None, "render_mode": None}
    settings |= {"max_episode_steps": -1, "end_on_crossing": False}

    def bare() -> Any:
        if isinstance(wrapper, VecEnvWrapper):
            return A1VecEnv(Task(wrapper.num_envs, Options(**settings)))
        return A1VectorEnv(wrapper.num_envs, **settings) if isinstance(wrapper, VectorWrapper) else A1Env(**settings)

    inside = wrapper.venv if isinstance(wrapper, VecEnvWrapper) else wrapper.env
    with closing(bare()) as wrapped, closing(bare()) as plain:
        try:
            seen = _trial(as_vec_env(copy.deepcopy(wrapper, {id(inside): wrapped})))
        except Exception as error:  # the wrapper is the user's own code
            raise _untried(type(wrapper).__name__, f"a copy of it failed with {error!r}") from error
        expected = _trial(as_vec_env(plain))
    # A wrapper may end episodes early, so each robot counts up to its first end.
    running = np.cumsum(seen[1], axis=0) == 0
    return seen[0].shape != expected[0].shape or not np.allclose(seen[0][running], expected[0][running], atol=1e-4)


def _trial(env: VecEnv) -> tuple[np.ndarray, np.ndarray]:
    """(steps, n, values) observed under wide actions, which they include, and (steps, n) ends of episodes."""
    assert isinstance(env.action_space, gymnasium.spaces.Box)
    env.seed(0)
    steps = [(env.reset(), np.zeros(env.num_envs, dtype=bool))]
    for share in np.random.default_rng(0).uniform(-1, 1, (_TRIAL_STEPS, env.num_envs, 12)).astype(np.float32):
        observation, _, done, _ = env.step(share * env.action_space.high)
        steps.append((observation, done))
    values = [np.hstack([seen[key] for key in sorted(seen)]) if isinstance(seen, dict) else seen for seen, _ in steps]
    return np.array(values), np.array([done for _, done in steps])


def _check_remote_wrappers(env: Any) -> None:
    """Only their names are asked for, as a worker dies on any answer that it cannot pickle."""
    text = env.env_method("__str__", indices=[0])[0] if isinstance(env, SubprocVecEnv) else env.call("__str__")[0]
    for name in re.findall(r"<(\w+)(?=<)", text.partition(A1Env.__name__)[0]):
        if name not in [kind.__name__ for kind in _HARMLESS]:
            raise _untried(name, "it runs in another process")


def _untried(name: str, reason: str) -> ValueError:
    return ValueError(
        f"cannot tell whether a wrapper, {name}, changes the observations or actions, as {reason}; "
        "if it does not, give an environment without it, as in from_sb3(model, env)"
    )
