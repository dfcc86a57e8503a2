"""Training the teacher with Stable-Baselines3's PPO."""

import math
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from tert_gym.config import check_integer
from tert_gym.task import StepResult, Task
from tert_zoo.devices import check_device
from tert_zoo.policies import Policy
from tert_zoo.threads import single_torch_thread
from tert_zoo.train.run import Report, Run
from tert_zoo.train.settings import to_values
from tert_zoo.train.shaping import shaped_reward
from tert_zoo.train.teacher_policy import TeacherPolicy
from tert_zoo.train.teacher_recipes import TeacherRecipe
from tert_zoo.vec_env import A1VecEnv

_LOGGED = ("power", "forward_speed")


def train_teacher(
    recipe: TeacherRecipe,
    folder: str | Path,
    seed: int = 0,
    device: str = "cpu",
    resume: bool = False,
    checkpoint_seconds: float = 30.0,
    report: Report = lambda steps, figures: None,
) -> Policy:
    """Train in a new run folder, or continue one, and return the policy. `report` hears of each iteration."""
    check_integer("seed", seed, 0, 2**32 - 1)
    check_device(device)
    run, settings = Run(Path(folder), "teacher"), {"recipe": to_values(recipe), "seed": seed}
    run.check_start(settings, resume)
    with closing(TrainingEnv(recipe)) as env:
        model = _make_ppo(recipe, env, seed, device)
        if not resume:
            run.create(settings)
        with (
            run.locked(),
            closing(_Trainer(recipe, seed, run, env, model, checkpoint_seconds, report)) as trainer,
        ):
            return trainer.train()


class TrainingEnv(A1VecEnv):
    """Pays the recipe's reward, and keeps batch means in place of an info per robot and step."""

    def __init__(self, recipe: TeacherRecipe) -> None:
        super().__init__(Task(recipe.robots, recipe.options(), recipe.episode_steps))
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


def _make_ppo(recipe: TeacherRecipe, env: TrainingEnv, seed: int, device: str) -> PPO:
    networks = {name: getattr(recipe, name) for name in ("privileged", "encoder", "latent", "hidden", "symmetric")}
    model = PPO(
        TeacherPolicy,
        env,
        n_steps=recipe.rollout_steps,
        batch_size=recipe.robots * recipe.rollout_steps // recipe.minibatches,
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


class _Trainer(BaseCallback):
    """Between PPO's iterations: steers the learning rate, moves the schedules, logs and saves."""

    def __init__(
        self,
        recipe: TeacherRecipe,
        seed: int,
        run: Run,
        env: TrainingEnv,
        ppo: PPO,
        checkpoint_seconds: float,
        report: Report,
    ) -> None:
        super().__init__()
        self._recipe, self._seed, self._run, self._env, self._ppo = recipe, seed, run, env, ppo
        self._checkpoint_seconds, self._report = checkpoint_seconds, report
        self._learning_rate = recipe.learning_rate
        self._saved_at = time.monotonic()
        self._rollout = ExitStack()
        self._saved_levels: list[int] | None = None
        ppo.lr_schedule = lambda remaining: self._learning_rate
        ppo.set_logger(Logger(None, [TensorBoardOutputFormat(str(run.log_folder))]))

    def train(self) -> Policy:
        ppo = self._ppo
        if progress := self._run.load_checkpoint(ppo.policy, ppo.policy.optimizer):
            ppo.num_timesteps, self._learning_rate = progress["steps"], progress["learning_rate"]
            self._saved_levels = progress["levels"]
        # A resumed run must not replay the episodes that it began with.
        ppo.set_random_seed(int(np.random.SeedSequence([self._seed, ppo.num_timesteps]).generate_state(1)[0]))
        if ppo.num_timesteps < self._recipe.steps:
            ppo.learn(self._recipe.steps - ppo.num_timesteps, callback=self, reset_num_timesteps=False)
        return self._save()

    def close(self) -> None:
        self._rollout.close()
        self._ppo.logger.close()

    def _on_training_start(self) -> None:
        if self._saved_levels is not None:
            self._env.task.curriculum.levels[:] = self._saved_levels  # they apply from each robot's second episode
            self._saved_levels = None

    def _on_rollout_start(self) -> None:
        recipe = self._recipe
        share = self._env.run_share = self._ppo.num_timesteps / recipe.steps
        if (kl := self.logger.name_to_value.get("train/approx_kl")) is not None:
            target = recipe.first_kl + share * (recipe.last_kl - recipe.first_kl)
            factor = np.clip(target / max(float(kl), 1e-9), 0.25, 2) ** 0.3
            self._learning_rate = float(np.clip(self._learning_rate * factor, 1e-5, 1e-2))
        if recipe.last_std is not None:
            std = recipe.first_std * (recipe.last_std / recipe.first_std) ** share
            self._ppo.policy.log_std.data.fill_(math.log(std))
        if time.monotonic() - self._saved_at >= self._checkpoint_seconds:
            self._save()
        self._rollout.enter_context(single_torch_thread())

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        self._rollout.close()
        figures = self._env.take_figures()
        for name, value in figures.items():
            self.logger.record(f"rollout/{name}", value)
        if self._ppo.ep_success_buffer:
            figures["crossed"] = float(np.mean(self._ppo.ep_success_buffer))
        self._report(self._ppo.num_timesteps, figures)

    def _save(self) -> Policy:
        recipe, teacher, steps = self._recipe, self._ppo.policy, self._ppo.num_timesteps
        assert isinstance(teacher, TeacherPolicy)
        levels = self._saved_levels or self._env.task.curriculum.levels.tolist()
        progress = {"steps": steps, "learning_rate": self._learning_rate, "levels": levels}
        self._run.save_checkpoint(teacher, teacher.optimizer, progress)
        policy = teacher.to_zoo(
            env_options={name: recipe.env[name] for name in ("kp", "kd") if name in recipe.env},
            command_range=recipe.options().command_ranges().tolist(),
            recipe=to_values(recipe),
            seed=self._seed,
            steps=steps,
        )
        policy.save(self._run.policy_folder)
        self._saved_at = time.monotonic()
        return policy
