"""Training a Roll-Drop policy with Stable-Baselines3's PPO, and its state estimator beside it."""

import math
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, FlattenExtractor
from stable_baselines3.common.utils import update_learning_rate
from torch import nn

from tert_gym.config import check_integer
from tert_gym.rolldrop_observations import SCALE
from tert_zoo import ranks
from tert_zoo.devices import check_device
from tert_zoo.files import json_bytes, write_atomically
from tert_zoo.policies import Policy, PolicyConfig
from tert_zoo.policies.config import policy_env_options
from tert_zoo.policies.estimator import StateEstimator, with_standing_flag
from tert_zoo.train.ppo_trainer import PpoTrainer
from tert_zoo.train.rolldrop_env import EstimatingEnv
from tert_zoo.train.rolldrop_policy import RollDropPolicy
from tert_zoo.train.rolldrop_recipes import RollDropRecipe
from tert_zoo.train.run import Report, Run
from tert_zoo.train.settings import to_values

CURVES_FILE = "curves.json"


def train_rolldrop(
    recipe: RollDropRecipe,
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
    run, settings = Run(folder, "rolldrop"), {"recipe": to_values(recipe), "seed": seed}
    run.check_start(settings, resume)
    torch.manual_seed(seed)
    estimator = StateEstimator(recipe.estimator).to(device)
    with closing(EstimatingEnv(recipe, estimator)) as env:
        ppo = _make_ppo(recipe, env, seed, device)
        with (
            run.opened(settings, resume),
            closing(_Trainer(recipe, seed, run, env, ppo, estimator, checkpoint_seconds, report)) as trainer,
        ):
            return trainer.train()


def _make_ppo(recipe: RollDropRecipe, env: EstimatingEnv, seed: int, device: str) -> PPO:
    return PPO(
        RollDropPolicy,
        env,
        n_steps=recipe.rollout_steps,
        batch_size=env.num_envs * recipe.rollout_steps // recipe.minibatches,
        n_epochs=recipe.epochs,
        gamma=recipe.gamma,
        gae_lambda=recipe.gae_lambda,
        clip_range=recipe.clip_range,
        ent_coef=recipe.entropy,
        policy_kwargs={
            "roll_drop": recipe.roll_drop,
            "train_drop": recipe.train_drop,
            "min_std": recipe.min_std,
            "net_arch": list(recipe.hidden),
            "activation_fn": nn.ELU,
            "features_extractor_class": _WithStandingFlag if recipe.standing_flag else FlattenExtractor,
            "log_std_init": math.log(recipe.first_std),
            "optimizer_kwargs": {"eps": 1e-5, "fused": True},
        },
        seed=seed,
        device=device,
    )


class _WithStandingFlag(BaseFeaturesExtractor):
    def __init__(self, observation_space: spaces.Box) -> None:
        super().__init__(observation_space, len(SCALE) + 1)

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        return with_standing_flag(observation)


class _Trainer(PpoTrainer):
    """Fits the estimator to each rollout, lowers the learning rates, and keeps the run's curves.

    The rates follow a schedule and not the KL divergence: dropout adds to that, and would slow some variants.
    """

    def __init__(
        self,
        recipe: RollDropRecipe,
        seed: int,
        run: Run,
        env: EstimatingEnv,
        ppo: PPO,
        estimator: StateEstimator,
        checkpoint_seconds: float,
        report: Report,
    ) -> None:
        super().__init__(ppo, recipe.steps, seed, run, checkpoint_seconds, report)
        self._recipe, self._env, self._estimator = recipe, env, estimator
        self._estimator_optimizer = torch.optim.Adam(estimator.parameters(), fused=True)
        ranks.copy_leaders_weights(estimator)
        ranks.average_before_each_step(self._estimator_optimizer)
        self._networks = nn.ModuleDict({"policy": ppo.policy, "estimator": estimator})
        self._curves: dict[str, list[float]] = {}
        self._rate_share = 1.0
        ppo.lr_schedule = lambda remaining: recipe.learning_rate * self._rate_share

    def _on_training_start(self) -> None:
        self._env.task.experience[:] = self.steps_done // self._recipe.robots

    def _move_schedules(self, run_share: float) -> None:
        self._rate_share = 1 + run_share * (self._recipe.last_rate_share - 1)
        update_learning_rate(self._estimator_optimizer, self._recipe.estimator_learning_rate * self._rate_share)

    def _finish_rollout(self) -> dict[str, float]:
        observations, figures = self._env.take_rollout()
        self._fit_estimator(torch.from_numpy(observations).to(self._ppo.device))
        figures = ranks.mean_figures(figures)
        figures["std"] = self._ppo.policy.log_std.exp().mean().item()
        for name, value in figures.items():
            self.logger.record(f"rollout/{name}", value)
        for name, value in ({"steps": self.steps_done} | figures).items():
            self._curves.setdefault(name, []).append(round(value, 5))
        return figures

    def _fit_estimator(self, observations: torch.Tensor) -> None:
        for _ in range(self._recipe.estimator_epochs):
            for rows in torch.randperm(len(observations)).split(-(-self._recipe.estimator_batch // ranks.size())):
                self._estimator_optimizer.zero_grad()
                self._estimator.loss(observations[rows]).backward()
                self._estimator_optimizer.step()

    def _load_checkpoint(self) -> dict[str, Any] | None:
        optimizer = self._ppo.policy.optimizer
        if progress := self._run.load_checkpoint(self._networks, optimizer, estimator=self._estimator_optimizer):
            self._curves = progress["curves"]
        return progress

    def _save_checkpoint(self) -> None:
        progress = {"steps": self.steps_done, "curves": self._curves}
        optimizer = self._ppo.policy.optimizer
        self._run.save_checkpoint(self._networks, optimizer, progress, estimator=self._estimator_optimizer)
        ranks.on_leader(write_atomically)(self._run.folder / CURVES_FILE, json_bytes(self._curves))

    def _zoo_policy(self) -> Policy:
        recipe, options = self._recipe, self._env.task_options
        config = PolicyConfig(
            architecture={
                "kind": "rolldrop",
                "estimator": list(recipe.estimator),
                "hidden": list(recipe.hidden),
                "standing_flag": recipe.standing_flag,
            },
            observation={"proprio": len(SCALE)},
            env_options=policy_env_options(options),
            command_range=options.command_ranges().tolist(),
            recipe=to_values(recipe),
            seed=self._seed,
            steps=self.steps_done,
        )
        actor = self._ppo.policy
        layers = nn.Sequential(*actor.mlp_extractor.policy_net, actor.action_net)
        weights = layers.state_dict(prefix="network.layers.") | self._estimator.state_dict(prefix="network.estimator.")
        weights["log_std"] = actor.log_std
        return Policy.with_weights(config, weights)
