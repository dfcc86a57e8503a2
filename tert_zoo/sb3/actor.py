"""What a Stable-Baselines3 model needs in order to act. Whatever takes one finds that out here."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv, VecExtractDictObs, VecFrameStack

from tert_gym.config import Options
from tert_zoo.policies import PolicyConfig
from tert_zoo.sb3.description import a1_options, describe_a1_task
from tert_zoo.sb3.normalisation import check_statistics, normaliser_of
from tert_zoo.sb3.wrappers import check_wrappers


def reading_raw(policy: Any, env: VecEnv | None = None, stated: Mapping[str, Any] | None = None) -> Any:
    """An SB3 model as an `Sb3Actor`, and anything else as it is. `env` is for one with no environment of its own."""
    if not isinstance(policy, BaseAlgorithm | BasePolicy):
        return policy
    own = policy.get_env() if isinstance(policy, BaseAlgorithm) else None
    return Sb3Actor(policy, own or env, stated)


class Sb3Actor:
    """A model behind a `predict` that takes batches of raw observations, with the `env_options` that it learned under.

    Args:
        model: an algorithm, or its policy alone.
        env: where it learned. Without one it is taken to be for the A1.
        stated: options that the user gives, which can stand in for `env`.
    """

    def __init__(
        self, model: BaseAlgorithm | BasePolicy, env: VecEnv | None, stated: Mapping[str, Any] | None = None
    ) -> None:
        self._model, self._space = model, model.observation_space
        policy = model.policy if isinstance(model, BaseAlgorithm) else model
        config = getattr(policy, "config", None)
        self.config = config if isinstance(config, PolicyConfig) else None  # of one from `to_sb3`
        self._frames = self.config.architecture.get("frames", 1) if self.config else 1
        scales_itself = getattr(policy, "scales_inputs", False)
        keys = list(self._space) if isinstance(self._space, spaces.Dict) else ["proprio"]

        self.env, self.normaliser = env, None
        if env is None:
            self.env_options = self.config.complete_env_options() if self.config else _from_user(policy, stated or {})
        else:
            self.env = env = _inside_our_wrappers(env) if self.config else env
            self.normaliser = normaliser_of(env)
            check_wrappers(env)
            self.env_options = describe_a1_task(env, keys).get("env_options", {})
        if scales_itself and self.normaliser is not None:
            raise ValueError(f"{type(policy).__name__} scales its own inputs; give VecNormalize norm_obs=False")
        if isinstance(model, BaseAlgorithm) and self.config is None:
            on_a1 = env is None or a1_options(env) is not None
            is_preset = isinstance(self.env_options.get("observation", ""), str)  # a list may have its terms anywhere
            check_statistics(model, env, on_a1 and is_preset, scales_itself)

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[np.ndarray, Any]:
        if isinstance(observation, Mapping) and "proprio" in observation and not isinstance(self._space, spaces.Dict):
            observation = observation["proprio"]
        if self.normaliser is not None:
            observation = self.normaliser.normalize_obs(observation)
        if self._frames == 1:
            return self._model.predict(observation, state, episode_start, deterministic)
        size = observation.shape[1]
        past = np.zeros((len(observation), self._frames * size), np.float32) if state is None else state
        past = past if episode_start is None else past * ~np.asarray(episode_start)[:, None]
        stack = np.hstack([past[:, size:], observation])
        return self._model.predict(stack, deterministic=deterministic)[0], stack


def _inside_our_wrappers(env: VecEnv) -> VecEnv:
    """Those that `to_sb3` adds, and whose work a zoo policy does itself."""
    env = env.venv if isinstance(env, VecFrameStack) else env
    return env.venv if isinstance(env, VecExtractDictObs) else env


def _from_user(policy: BasePolicy, stated: Mapping[str, Any]) -> dict[str, Any]:
    if not {"kp", "kd"} <= stated.keys():
        raise ValueError(
            "the model has no environment, and does not record the gains that it learned with; give it that "
            "environment, as in PPO.load(path, env), or state both kp and kd (None for the defaults)"
        )
    options: dict[str, Any] = {"privileged": True} if isinstance(policy.observation_space, spaces.Dict) else {}
    limit = float(policy.action_space.high.max()) if isinstance(policy.action_space, spaces.Box) else None
    return options if limit in (None, Options.action_limit) else options | {"action_limit": limit}
