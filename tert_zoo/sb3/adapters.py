"""Any Gymnasium environment, single or vector, as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from tert_gym.observations import select

AnyEnv = gymnasium.Env | VectorEnv | VecEnv


def as_vec_env(env: AnyEnv) -> VecEnv:
    if isinstance(env, gymnasium.Env):
        return DummyVecEnv([lambda: env])
    if isinstance(env, VectorEnv):
        return GymVecEnv(env)
    if not isinstance(env, VecEnv):
        raise ValueError(
            f"env must be a Gymnasium environment or a Stable-Baselines3 VecEnv, not a {type(env).__name__}; "
            "make one with gym.make, gym.make_vec or make_vec_env"
        )
    return env


def layers(env: Any) -> Iterator[Any]:
    """The environment, and each that it wraps in this process. Of several side by side, the first stands for all."""
    yield env
    if isinstance(env, VecEnvWrapper):
        yield from layers(env.venv)
    elif isinstance(env, GymVecEnv | gymnasium.Wrapper | gymnasium.vector.VectorWrapper):
        yield from layers(env.env)
    elif isinstance(env, DummyVecEnv | gymnasium.vector.SyncVectorEnv):
        yield from layers(env.envs[0])


class GymVecEnv(VecEnv):
    """Resets within the step that ends an episode, whatever the vector environment's own mode."""

    def __init__(self, env: VectorEnv) -> None:
        self.env = env
        self._resets_itself = env.metadata.get("autoreset_mode") == AutoresetMode.SAME_STEP
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> Any:
        observation, _ = self.env.reset(seed=self._seeds[0])
        self._reset_seeds()
        return observation

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observation, reward, terminated, truncated, info = self.env.step(self._actions)
        done = terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in done]
        for index in np.flatnonzero(done).tolist():
            last = info["final_obs"][index] if self._resets_itself else select(observation, index)
            infos[index] = _row(info["final_info"] if self._resets_itself else info, index)
            infos[index] |= {"terminal_observation": last, "TimeLimit.truncated": not terminated[index]}
        if done.any() and not self._resets_itself:
            observation, _ = self.env.reset(options={"reset_mask": done})
        return observation, reward.astype(np.float32), done, infos

    def close(self) -> None:
        self.env.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        base = self.env.unwrapped
        if isinstance(base, gymnasium.vector.SyncVectorEnv | gymnasium.vector.AsyncVectorEnv):
            # Asking a worker for what it lacks would end it.
            if not base.call("has_wrapper_attr", attr_name)[0]:
                raise AttributeError(attr_name)
            values = base.get_attr(attr_name)
            return [values[index] for index in self._get_indices(indices)]
        return [getattr(base, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"set {attr_name!r} on the Gymnasium environment itself")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        raise AttributeError(f"call {method_name!r} on the Gymnasium environment itself")

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        wrapped = any(isinstance(layer, wrapper_class) for layer in layers(self.env))
        return [wrapped for _ in self._get_indices(indices)]


def _row(info: dict[str, Any], index: int) -> dict[str, Any]:
    """One environment's part of a vector info."""
    keys = [key for key in info if f"_{key}" in info and info[f"_{key}"][index]]
    return {key: _row(info[key], index) if isinstance(info[key], dict) else info[key][index] for key in keys}
