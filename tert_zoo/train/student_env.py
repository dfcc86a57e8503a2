"""The robots that the student trains on."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from tert_gym.config import Options
from tert_gym.observations import Observation
from tert_gym.task import StepResult, Task
from tert_gym.task.generators import Generators
from tert_zoo import ranks
from tert_zoo.policies import Policy
from tert_zoo.sb3.vec_env import A1VecEnv
from tert_zoo.train.recipes.student import StudentRecipe


class StudentEnv(A1VecEnv):
    """The teacher's environment. Only some robots have noisy sensors, so that the student learns to use clean ones."""

    def __init__(self, recipe: StudentRecipe, teacher: Policy) -> None:
        commands = {} if teacher.config.command_range is None else {"command": teacher.config.command_range}
        options = Options.parse(teacher.env_options | commands | recipe.env | {"privileged": True})
        if not options.commands_include_standing():  # this teacher has never stood still
            options = replace(options, stand_probability=0.0)
        keys = teacher.config.observation if len(teacher.config.observation) > 1 else None
        super().__init__(Task(ranks.own_robots(recipe.robots), options, recipe.episode_steps, keys))
        self._noisy, self._noise_rng = round(recipe.noisy_share * self.num_envs), Generators(1)

    def reset(self) -> Observation:
        self._noise_rng[0] = np.random.default_rng(self._seeds[0])
        return self._with_noise(super().reset())

    def step_wait(self) -> VecEnvStepReturn:
        observation, reward, done, infos = super().step_wait()
        return self._with_noise(observation), reward, done, infos

    def _with_noise(self, observation: Any) -> Observation:
        if self._noisy:
            noisy = {"proprio": observation["proprio"][: self._noisy]}
            draw = partial(self._noise_rng.shorts, np.zeros(self._noisy, dtype=int))
            self.task.observer.add_noise(noisy, draw, sensor_factors=np.ones(self._noisy, np.float32))
        return observation

    def _infos(self, result: StepResult) -> list[dict[str, Any]]:
        return [{}] * self.num_envs
