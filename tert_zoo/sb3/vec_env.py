"""The batched task as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from tert_gym import ENV_OPTIONS
from tert_gym.checks import check_choice
from tert_gym.config import Options
from tert_gym.env import A1Env, plain_seed, split_info
from tert_gym.observations import Observation, overwrite, select
from tert_gym.state import Snapshot
from tert_gym.task import StepResult, Task
from tert_gym.viewer import Viewer
from tert_gym.viewer.frames import DRAWN_AT_ONCE


def make_vec_env(env_id: str, n_envs: int = 1, seed: int | None = None, **options: Any) -> "A1VecEnv":
    """The batch of `gym.make_vec(env_id, n_envs, **options)`, for Stable-Baselines3."""
    env_id = env_id.removeprefix("tert_gym:")
    check_choice("environment id", env_id, ENV_OPTIONS)
    spec = gymnasium.spec(env_id)
    env = A1VecEnv(Task(n_envs, Options.parse(spec.kwargs | options), spec.max_episode_steps))
    if seed is not None:
        env.seed(plain_seed(seed))
    return env


class A1VecEnv(VecEnv):
    """Resets within the step that ends an episode, and reports each `episode` as SB3's `Monitor` does."""

    def __init__(self, task: Task) -> None:
        self.task, self.task_options = task, task.options
        self.viewer = Viewer(task)
        self.render_mode = task.options.render_mode
        super().__init__(task.count, task.observation_space, task.action_space)
        self.metadata = dict(A1Env.metadata)
        self._returns = np.zeros(task.count)

    def reset(self) -> Observation:
        if any(self._options):
            self._reset_options()
            raise ValueError("reset takes no options; pass options to make_vec_env")
        for index, seed in enumerate(self._seeds):
            if seed is not None:
                self.task.seed(index, seeding.np_random(plain_seed(seed))[0])
        self._reset_seeds()
        observation, info = self.task.reset()
        self.reset_infos = split_info(info)
        self._returns[:] = 0
        return observation

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        result = self.task.step(self._actions)
        self._returns += result.reward
        reward, infos = self._reward(result).astype(np.float32), self._infos(result)
        done = result.terminated | result.truncated
        ended = np.flatnonzero(done)
        if len(ended):
            last_infos = split_info({key: value[ended] for key, value in result.info.items()})
            for index, info in zip(ended.tolist(), last_infos, strict=True):
                infos[index] = info | {
                    "terminal_observation": select(result.observation, index),
                    "TimeLimit.truncated": not result.terminated[index],
                    "episode": {"r": float(self._returns[index]), "l": int(self.task.steps[index])},
                }
            observation, first_info = self.task.reset(ended)
            overwrite(result.observation, ended, observation)
            for index, info in zip(ended.tolist(), split_info(first_info), strict=True):
                self.reset_infos[index] = info
            self._returns[ended] = 0
        self.viewer.update_window()
        return result.observation, reward, done, infos

    def set_command(self, command: Any, robots: Any = None) -> None:
        """As the vector environment's."""
        self.task.commands.hold(command, robots)

    @property
    def state(self) -> Snapshot | None:
        """The robots' true state now; None before the first reset."""
        return self.task.copy_of_state()

    def _reward(self, result: StepResult) -> np.ndarray:
        return result.reward

    def _infos(self, result: StepResult) -> list[dict[str, Any]]:
        return split_info(result.info | {"TimeLimit.truncated": np.zeros(self.num_envs, dtype=bool)})

    def get_images(self) -> Sequence[np.ndarray | None]:
        return (self.viewer.render_batch() or [])[:DRAWN_AT_ONCE]

    def close(self) -> None:
        self.viewer.close()
        self.task.close()

    # The robots share one task, so an attribute or method is the whole batch's.

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name!r} on a running batch; pass it to make_vec_env")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        check_choice("method for single robots", method_name, ["render"])
        if self.render_mode == "human":
            return [self.viewer.render()]
        return [self.viewer.render(index) for index in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
