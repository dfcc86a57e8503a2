"""Training on rough terrain with Stable-Baselines3's PPO: the teacher, and the blind baselines."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecExtractDictObs

from tert_gym.config import check_integer
from tert_gym.task import StepResult, Task
from tert_zoo import ranks
from tert_zoo.devices import check_device
from tert_zoo.policies import Policy, PolicyConfig
from tert_zoo.policies.config import policy_env_options
from tert_zoo.sb3.vec_env import A1VecEnv
from tert_zoo.train.blind_recipes import BlindRecipe
from tert_zoo.train.ppo_trainer import PpoTrainer
from tert_zoo.train.run import Report, Run
from tert_zoo.train.settings import to_values
from tert_zoo.train.shaping import shaped_reward
from tert_zoo.train.teacher_policy import TeacherPolicy
from tert_zoo.train.teacher_recipes import PpoRecipe, TeacherRecipe
from tert_zoo.train.zoo_actor import ZooActor
from tert_zoo.train.zoo_ppo import Ppo, zoo_ppo

_LOGGED = ("power", "forward_speed")


def train_ppo(
    recipe: TeacherRecipe | BlindRecipe,
    folder: str | Path,
    seed: int = 0,
    device: str = "cpu",
    resume: bool = False,
    checkpoint_seconds: float = 30.0,
    report: Report = lambda steps, figures: None,
    kind: str = "teacher",
) -> Policy:
    """Train in a new run folder, or continue one, and return the policy. `report` hears of each iteration."""
    check_integer("seed", seed, 0, 2**32 - 1)
    check_device(device)
    run, settings = Run(folder, kind), {"recipe": to_values(recipe), "seed": seed}
    run.check_start(settings, resume)
    with closing(TrainingEnv(recipe)) as env:
        model = _make_ppo(recipe, env, seed, device)
        with (
            run.opened(settings, resume),
            closing(_Trainer(recipe, seed, run, env, model, checkpoint_seconds, report)) as trainer,
        ):
            return trainer.train()


class TrainingEnv(A1VecEnv):
    """Pays the recipe's reward, and keeps batch means in place of an info per robot and step."""

    def __init__(self, recipe: PpoRecipe) -> None:
        super().__init__(Task(ranks.own_robots(recipe.robots), recipe.options(), recipe.episode_steps))
        self._shaping = recipe.shaping
        self._means: list[list[float]] = []
        self.run_share = 0.0

    def take_figures(self) -> dict[str, float]:
        figures = dict(zip(_LOGGED, np.mean(self._means, axis=0).tolist(), strict=True))
        self._means.clear()
        return figures | {"difficulty": float(np.mean([tile.difficulty for tile in self.task.tiles.values()]))}

    def _reward(self, result: StepResult) -> np.ndarray:
        return result.reward if self._shaping is None else shaped_reward(self._shaping, result, self.run_share)

    def _infos(self, result: StepResult) -> list[dict[str, Any]]:
        self._means.append([result.info[key].mean() for key in _LOGGED])
        return [{}] * self.num_envs


def _make_ppo(recipe: TeacherRecipe | BlindRecipe, env: TrainingEnv, seed: int, device: str) -> Ppo:
    make: Callable[..., Ppo]
    networks: dict[str, Any]
    if isinstance(recipe, TeacherRecipe):
        make = partial(PPO, TeacherPolicy, env)
        networks = {name: getattr(recipe, name) for name in ("privileged", "encoder", "latent", "hidden", "symmetric")}
    else:
        options = policy_env_options(replace(recipe.options(), privileged=False))
        config = PolicyConfig(recipe.architecture(), {"proprio": len(env.task.noise_widths)}, options)
        make, networks = partial(zoo_ppo, config, VecExtractDictObs(env, "proprio")), {"critic": recipe.hidden}
    model = make(
        n_steps=recipe.rollout_steps,
        batch_size=env.num_envs * recipe.rollout_steps // recipe.minibatches,
        n_epochs=recipe.epochs,
        gamma=recipe.gamma,
        gae_lambda=recipe.gae_lambda,
        clip_range=recipe.clip_range,
        ent_coef=recipe.entropy,
        vf_coef=1.0,
        max_grad_norm=1.0,
        stats_window_size=max(recipe.robots, 100),
        policy_kwargs=networks | {"log_std_init": math.log(recipe.first_std)},
        seed=seed,
        device=device,
    )
    model.policy.log_std.requires_grad_(recipe.last_std is None)
    return model


class _Trainer(PpoTrainer):
    """Steers the learning rate, and moves the schedules of the deviation and the costs."""

    def __init__(
        self,
        recipe: PpoRecipe,
        seed: int,
        run: Run,
        env: TrainingEnv,
        ppo: Ppo,
        checkpoint_seconds: float,
        report: Report,
    ) -> None:
        super().__init__(ppo, recipe.steps, seed, run, checkpoint_seconds, report)
        self._recipe, self._env = recipe, env
        self._learning_rate = recipe.learning_rate
        self._saved_levels: list[int] | None = None
        ppo.lr_schedule = lambda remaining: self._learning_rate

    def _on_training_start(self) -> None:
        if self._saved_levels is not None:
            # They apply from each robot's second episode.
            self._env.task.curriculum.levels[:] = np.split(np.array(self._saved_levels), ranks.size())[ranks.rank()]
            self._saved_levels = None

    def _move_schedules(self, run_share: float) -> None:
        recipe, self._env.run_share = self._recipe, run_share
        if (kl := self.logger.name_to_value.get("train/approx_kl")) is not None:
            target = recipe.first_kl + run_share * (recipe.last_kl - recipe.first_kl)
            factor = np.clip(target / max(float(np.mean(ranks.gather(float(kl)))), 1e-9), 0.25, 2) ** 0.3
            self._learning_rate = float(np.clip(self._learning_rate * factor, 1e-5, 1e-2))
        if recipe.last_std is not None:
            std = recipe.first_std * (recipe.last_std / recipe.first_std) ** run_share
            self._ppo.policy.log_std.data.fill_(math.log(std))

    def _finish_rollout(self) -> dict[str, float]:
        figures = ranks.mean_figures(self._env.take_figures())
        for name, value in figures.items():
            self.logger.record(f"rollout/{name}", value)
        if self._ppo.ep_success_buffer:
            figures["crossed"] = float(np.mean(self._ppo.ep_success_buffer))
        return figures

    def _load_checkpoint(self) -> dict[str, Any] | None:
        if progress := self._run.load_checkpoint(self._ppo.policy, self._ppo.policy.optimizer):
            self._learning_rate, self._saved_levels = progress["learning_rate"], progress["levels"]
        return progress

    def _save_checkpoint(self) -> None:
        levels = self._saved_levels or np.concatenate(ranks.gather(self._env.task.curriculum.levels)).tolist()
        progress = {"steps": self.steps_done, "learning_rate": self._learning_rate, "levels": levels}
        self._run.save_checkpoint(self._ppo.policy, self._ppo.policy.optimizer, progress)

    def _zoo_policy(self) -> Policy:
        recipe, actor = self._recipe, self._ppo.policy
        assert isinstance(actor, TeacherPolicy | ZooActor)
        return actor.to_zoo(
            env_options=policy_env_options(replace(recipe.options(), privileged=isinstance(actor, TeacherPolicy))),
            command_range=recipe.options().command_ranges().tolist(),
            recipe=to_values(recipe),
            seed=self._seed,
            steps=self.steps_done,
        )
