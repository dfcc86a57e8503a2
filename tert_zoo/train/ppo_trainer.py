"""The one PPO trainer: Stable-Baselines3's, with a recipe's schedules, and a run's logs and checkpoints."""

import math
from contextlib import closing
from typing import Any

import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.utils import update_learning_rate
from torch import nn

from tert_gym import robot
from tert_zoo import ranks
from tert_zoo.devices import has_bfloat16
from tert_zoo.files import json_bytes, write_atomically
from tert_zoo.policies import Policy
from tert_zoo.settings import to_values
from tert_zoo.threads import single_torch_thread
from tert_zoo.train.lean_ppo import LeanPPO
from tert_zoo.train.lean_recurrent_ppo import LeanRecurrentPPO
from tert_zoo.train.muon import PolicyMuon
from tert_zoo.train.ppo_env import TrainingEnv
from tert_zoo.train.recipes.ppo import EstimatorSettings, PpoRecipe
from tert_zoo.train.rolldrop_policy import RollDropPolicy
from tert_zoo.train.running_statistics import RunningStatistics
from tert_zoo.train.setup import Setup
from tert_zoo.train.tabulated_elu import tabulate_elus

CURVES_FILE = "curves.json"
_MOST_LOGS = 500  # in TensorBoard, for each of which an iteration takes milliseconds longer


def train_ppo(setup: Setup[PpoRecipe]) -> Policy:
    torch.manual_seed(setup.seed)
    estimator, algorithm = setup.recipe.new_estimator(), _algorithm(setup.recipe)
    with closing(TrainingEnv(setup.recipe, estimator and estimator.to(setup.device))) as env:
        trainer = algorithm(setup, env)
        with setup.opened():
            return trainer.complete_run()


def _algorithm(recipe: PpoRecipe) -> type["Trainer"]:
    """A GRU takes sb3-contrib's update, unless the recipe asks for what that lacks."""
    if not issubclass(recipe.actor()[0], RecurrentActorCriticPolicy):
        return _PlainTrainer
    return (
        _LeanRecurrentTrainer if recipe.smoothness or recipe.overreach or recipe.mixed_precision else _RecurrentTrainer
    )


class Trainer(OnPolicyAlgorithm):
    """Mixed into PPO, or into RecurrentPPO. It also fits the recipe's estimator, if it has one, to each rollout."""

    def __init__(self, setup: Setup[PpoRecipe], env: TrainingEnv) -> None:
        recipe, (actor, arguments) = setup.recipe, setup.recipe.actor()
        settings: dict[str, Any] = {
            "n_steps": recipe.rollout_steps,
            "batch_size": env.num_envs * recipe.rollout_steps // recipe.minibatches,
            "n_epochs": recipe.epochs,
            "gamma": recipe.gamma,
            "gae_lambda": recipe.gae_lambda,
            "clip_range": recipe.clip_range,
            "ent_coef": recipe.entropy,
            "vf_coef": recipe.value_weight,
            "max_grad_norm": recipe.gradient_clip,
            "stats_window_size": max(recipe.robots, 100),
            "policy_kwargs": arguments | {"log_std_init": math.log(recipe.first_std), "optimizer_class": ranks.Adam},
        }
        super().__init__(actor, recipe.as_seen(env), seed=setup.seed, device=setup.device, **settings)
        self.policy.log_std.requires_grad_(recipe.last_std is None)
        self.dtype = torch.bfloat16 if recipe.mixed_precision and has_bfloat16(setup.device) else torch.float32
        tabulate_elus(self.policy)
        self.overreach = recipe.overreach
        self.reach = torch.from_numpy(robot.SOFT_ACTION_RANGE).to(self.device, torch.float32).unbind()
        if recipe.optimizer == "muon":
            self.policy.optimizer = PolicyMuon(self.policy, len(self.policy.log_std), self.dtype)
            if isinstance(self.policy, RollDropPolicy):
                self.policy.hold_min_std()
        self._setup, self._recipe, self._robots = setup, recipe, env
        self._steered_rate, self._rate_share = recipe.learning_rate, 1.0
        self._curves: dict[str, list[float | None]] = {}
        self._saved_levels: list[int] | None = None
        # What a checkpoint holds.
        self._networks: nn.Module = self.policy
        self._optimizers = {"optimizer": self.policy.optimizer}
        if env.estimator is not None:
            self._networks = nn.ModuleDict({"policy": self.policy, "estimator": env.estimator})
            self._optimizers["estimator"] = ranks.Adam(env.estimator.parameters(), fused=True)
        ranks.copy_leaders_weights(self._networks)

    @property
    def steps_done(self) -> int:
        """By all ranks together."""
        return self.num_timesteps * ranks.size()

    def complete_run(self) -> Policy:
        run = self._setup.run
        if progress := run.load_checkpoint(self._networks, **self._optimizers):
            self.num_timesteps = progress["steps"] // ranks.size()
            self._steered_rate = progress.get("learning_rate", self._steered_rate)
            self._saved_levels, self._curves = progress.get("levels"), progress.get("curves", {})
        # A resumed run must not replay the episodes that it began with, nor one rank another's.
        entropy = [self._setup.seed, self.steps_done, ranks.rank()]
        self.set_random_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        with closing(Logger(None, [TensorBoardOutputFormat(str(run.log_folder))] if ranks.rank() == 0 else [])) as log:
            self.set_logger(log)
            if (left := self._recipe.steps - self.steps_done) > 0:
                iterations = self._recipe.steps // (self._recipe.robots * self.n_steps)
                self.learn(ranks.own_share(left), log_interval=1 + iterations // _MOST_LOGS, reset_num_timesteps=False)
            return self._save()

    def _setup_learn(self, *arguments: Any, **keywords: Any) -> Any:
        """This resets the robots, after which their curricula go on from where they were."""
        result, task = super()._setup_learn(*arguments, **keywords), self._robots.task
        task.experience[:] = self.steps_done // self._recipe.robots
        if self._saved_levels is not None:  # they apply from each robot's second episode
            task.curriculum.levels[:] = np.split(np.array(self._saved_levels), ranks.size())[ranks.rank()]
            self._saved_levels = None
        return result

    def collect_rollouts(self, *arguments: Any, **keywords: Any) -> bool:
        self._move_schedules(self.steps_done / self._recipe.steps)
        self._setup.keep_snapshot(self.steps_done / self._recipe.steps, self._zoo_policy)
        if self._setup.checkpoint_is_due():
            self._save()
        go_on = super().collect_rollouts(*arguments, **keywords)
        figures, true_observations = self._robots.take_rollout()
        if true_observations is not None:
            observations = torch.from_numpy(true_observations).to(self.device)
            for module in self._networks.modules():
                if isinstance(module, RunningStatistics):
                    module.update(observations)
            self._fit_estimator(observations)
        self._report(ranks.mean_figures(figures) | {"std": self.policy.log_std.exp().mean().item()})
        return go_on

    def _update_learning_rate(self, optimizers: Any) -> None:
        self.logger.record("train/learning_rate", rate := self._steered_rate * self._rate_share)
        update_learning_rate(self.policy.optimizer, rate)

    def _move_schedules(self, run_share: float) -> None:
        self._robots.run_share, self._rate_share = run_share, self._recipe.rate_share(run_share)
        self.smoothness = self._recipe.smoothness * min(2 * run_share, 1)
        kl, target = self.logger.name_to_value.get("train/approx_kl"), self._recipe.target_kl(run_share)
        if kl is not None and target is not None:
            factor = np.clip(target / max(float(np.mean(ranks.gather(float(kl)))), 1e-9), 0.25, 2) ** 0.3
            self._steered_rate = float(np.clip(self._steered_rate * factor, 1e-5, 1e-2))
        if (std := self._recipe.std(run_share)) is not None:
            self.policy.log_std.data.fill_(math.log(std))

    def _fit_estimator(self, observations: torch.Tensor) -> None:
        recipe, estimator, optimizer = self._recipe, self._robots.estimator, self._optimizers["estimator"]
        assert estimator is not None and isinstance(recipe, EstimatorSettings)
        update_learning_rate(optimizer, recipe.estimator_learning_rate * self._rate_share)
        for _ in range(recipe.estimator_epochs):
            for rows in (
                torch.randperm(len(observations)).to(self.device).split(ranks.own_share(recipe.estimator_batch))
            ):
                optimizer.zero_grad()
                estimator.loss(observations[rows]).backward()
                optimizer.step()

    def _report(self, figures: dict[str, float]) -> None:
        earlier = len(self._curves.get("steps", ()))
        for name, value in ({"steps": self.steps_done} | figures).items():
            self._curves.setdefault(name, [None] * earlier).append(round(value, 5))
        for name, value in figures.items():
            self.logger.record(f"rollout/{name}", value)
        if self.ep_success_buffer:
            figures["crossed"] = float(np.mean(self.ep_success_buffer))
        self._setup.report(self.steps_done, figures | {"done": self.steps_done / self._recipe.steps})

    def _save(self) -> Policy:
        run = self._setup.run
        levels = self._saved_levels or np.concatenate(ranks.gather(self._robots.task.curriculum.levels)).tolist()
        progress = {
            "steps": self.steps_done,
            "learning_rate": self._steered_rate,
            "levels": levels,
            "curves": self._curves,
        }
        run.save_checkpoint(self._networks, progress=progress, **self._optimizers)
        ranks.on_leader(write_atomically)(run.folder / CURVES_FILE, json_bytes(self._curves, None))
        run.save_policy(policy := self._zoo_policy())
        return policy

    def _zoo_policy(self) -> Policy:
        return self._recipe.to_zoo(
            self.policy,
            self._robots.estimator,
            env_options=self._recipe.policy_options(),
            command_range=self._robots.task_options.command_ranges().tolist(),
            recipe=to_values(self._recipe),
            seed=self._setup.seed,
            steps=self.steps_done,
        )


class _PlainTrainer(Trainer, LeanPPO): ...


class _LeanRecurrentTrainer(Trainer, LeanRecurrentPPO): ...


class _RecurrentTrainer(Trainer, RecurrentPPO):
    def collect_rollouts(self, *arguments: Any, **keywords: Any) -> bool:
        with single_torch_thread():
            return super().collect_rollouts(*arguments, **keywords)
