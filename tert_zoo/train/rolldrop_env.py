"""The Roll-Drop task as a policy in training sees it: through the state estimator."""

import math
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from tert_gym.rolldrop_rewards import GAINS, PENALTIES
from tert_gym.task import StepResult, Task
from tert_zoo import ranks
from tert_zoo.policies.estimator import StateEstimator, estimation_errors
from tert_zoo.sb3.vec_env import A1VecEnv
from tert_zoo.train.rolldrop_recipes import RollDropRecipe
from tert_zoo.train.rolldrop_shaping import Shaper


class EstimatingEnv(A1VecEnv):
    """Shows estimates in place of the true velocity and contacts, and keeps the true observations to learn from."""

    def __init__(self, recipe: RollDropRecipe, estimator: StateEstimator) -> None:
        super().__init__(Task(ranks.own_robots(recipe.robots), recipe.options(), recipe.episode_steps))
        self._estimator = estimator
        limit = self.task_options.step_limit(recipe.episode_steps)
        self._episode_steps = recipe.episode_steps if limit == math.inf else int(limit)
        self._shaper = None if recipe.shaping is None else Shaper(recipe.shaping, self.num_envs)
        self._true: list[np.ndarray] = []
        self._shown: list[np.ndarray] = []
        self._full_rewards: list[float] = []

    def reset(self) -> np.ndarray:
        observation = super().reset()
        assert isinstance(observation, np.ndarray)
        # First episodes of every length keep the robots from starting, and changing commands, all at once.
        self.task.steps[:] = np.arange(self.num_envs) * self._episode_steps // self.num_envs
        return self._estimator.estimate(observation)

    def step_async(self, actions: np.ndarray) -> None:
        self._factor = self.task.penalty_factor()
        super().step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observation, reward, done, infos = super().step_wait()
        assert isinstance(observation, np.ndarray)
        for index in np.flatnonzero(done).tolist():
            info = infos[index]
            info["terminal_observation"] = self._estimator.estimate(info["terminal_observation"][None])[0]
        self._true.append(observation)
        self._shown.append(self._estimator.estimate(observation))
        return self._shown[-1], reward, done, infos

    def take_rollout(self) -> tuple[np.ndarray, dict[str, float]]:
        """The (k, 196) true observations since the last call, and figures of those steps.

        `reward` is the mean per step with the penalties in full, whatever the curriculum paid.
        """
        true, shown = np.concatenate(self._true), np.concatenate(self._shown)
        figures = {"reward": float(np.mean(self._full_rewards)), "penalty_factor": float(self._factor.mean())}
        self._true, self._shown, self._full_rewards = [], [], []
        return true, figures | estimation_errors(true, shown)

    def _reward(self, result: StepResult) -> np.ndarray:
        return result.reward if self._shaper is None else self._shaper.reward(result, self.task.feet.air, self._factor)

    def _infos(self, result: StepResult) -> list[dict[str, Any]]:
        gains, penalties = (sum(result.info[f"reward_{name}"] for name in names) for names in (GAINS, PENALTIES))
        self._full_rewards.append(np.maximum(gains + penalties / self._factor, 0).mean())
        return [{}] * self.num_envs
