"""The robots that a PPO recipe trains on."""

import math
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from tert_gym.observations import Observation
from tert_gym.task import StepResult, Task
from tert_zoo import ranks
from tert_zoo.policies.networks.estimator import StateEstimator
from tert_zoo.sb3.vec_env import A1VecEnv
from tert_zoo.train.recipes.ppo import PpoRecipe

_FIGURES = ("reward", "penalty_factor", "power", "forward_speed")


class TrainingEnv(A1VecEnv):
    """Pays the recipe's reward, and keeps batch means in place of an info per robot and step.

    With an estimator, it shows estimates of what a real A1 does not measure, and keeps the truth to learn from.
    """

    def __init__(self, recipe: PpoRecipe, estimator: StateEstimator | None = None) -> None:
        super().__init__(
            Task(ranks.own_robots(recipe.robots), recipe.options(), recipe.episode_steps, recipe.observed_keys())
        )
        self.run_share, self.estimator, self._recipe = 0.0, estimator, recipe
        self._shaped = recipe.shaped_reward(self.num_envs, lambda: self.run_share)
        self._figures: list[tuple[np.ndarray, ...]] = []
        self._true: list[np.ndarray] = []
        self._shown: list[np.ndarray] = []

    def reset(self) -> Observation:
        observation = super().reset()
        if self._recipe.staggered_starts:
            length = self._recipe.episode_steps if self.task.max_steps == math.inf else int(self.task.max_steps)
            self.task.steps[:] = np.arange(self.num_envs) * length // self.num_envs
        return observation if self.estimator is None else self.estimator.estimate(np.asarray(observation))

    def step_wait(self) -> VecEnvStepReturn:
        observation, reward, done, infos = super().step_wait()
        if self._shaped is not None:
            self._shaped.forget(done)
        if self.estimator is None:
            return observation, reward, done, infos
        ended = [infos[index] for index in np.flatnonzero(done).tolist()]
        self._true.append(np.asarray(observation))
        estimated = self.estimator.estimate(
            np.vstack([self._true[-1], *(info["terminal_observation"] for info in ended)])
        )
        for info, last in zip(ended, estimated[self.num_envs :], strict=True):
            info["terminal_observation"] = last
        self._shown.append(estimated[: self.num_envs])
        return self._shown[-1], reward, done, infos

    def take_rollout(self) -> tuple[dict[str, float], np.ndarray | None]:
        """Figures of the steps since the last call and, with an estimator, their (k, size) true observations.

        `reward` is the environment's mean per step with the penalties in full, whatever their curriculum paid.
        """
        figures = dict(zip(_FIGURES, np.mean(self._figures, axis=(0, 2)).tolist(), strict=True))
        figures["difficulty"] = float(np.mean([tile.difficulty for tile in self.task.tiles.values()]))
        true = None
        if self.estimator is not None:
            figures |= self.estimator.errors(true := np.concatenate(self._true), np.concatenate(self._shown))
        self._figures, self._true, self._shown = [], [], []
        return figures, true

    def _reward(self, result: StepResult) -> np.ndarray:
        return result.reward if self._shaped is None else self._shaped(result.transition)

    def _infos(self, result: StepResult) -> list[dict[str, Any]]:
        step, info = result.transition, result.info
        reward = result.reward
        if self.task_options.penalty_curriculum is not None:
            in_full = (
                info[f"reward_{name}"] / (1 if term.factor is None else step.value_of(term.factor))
                for name, term in self.task.reward_terms.items()
            )
            reward = np.maximum(sum(in_full), 0)
        self._figures.append((reward, step.penalty_factor.copy(), info["power"], info["forward_speed"]))
        return [{}] * self.num_envs
