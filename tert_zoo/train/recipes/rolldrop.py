"""Roll-Drop's recipes, and the five variants that the paper compares."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from tert_gym import ENV_OPTIONS
from tert_gym.checks import check_choice, check_integer, check_number
from tert_gym.config import Options
from tert_gym.observations import Layout
from tert_zoo.policies import Policy, PolicyConfig
from tert_zoo.policies.networks.estimator import StateEstimator, check_standing_flag, with_standing_flag
from tert_zoo.train.recipes.ppo import EstimatorSettings, PpoRecipe
from tert_zoo.train.rolldrop_policy import RollDropPolicy, check_probability
from tert_zoo.train.rolldrop_shaping import RollDropShaping
from tert_zoo.train.running_statistics import RunningStatistics
from tert_zoo.train.shaped_reward import ShapedReward


@dataclass(frozen=True)
class RollDropRecipe(EstimatorSettings, PpoRecipe):
    """The defaults are the paper's, and raisimGym's where it is silent."""

    steps: int = 10_000 * 128 * 200
    robots: int = 128
    episode_steps: int = 200
    env: dict[str, Any] = field(default_factory=lambda: {"penalty_curriculum": [0.3, 0.997]})
    staggered_starts: bool = True
    shaping: RollDropShaping | None = None  # None learns from the environment's own reward

    roll_drop: float = 1e-4
    train_drop: float = 0.0
    hidden: tuple[int, ...] = (512, 256, 256)
    standing_flag: bool = False  # an extra input that marks a zero command
    running_statistics: bool = False  # whether they normalise the inputs, in place of fixed scales
    min_std: float = 0.2

    rollout_steps: int = 200
    epochs: int = 8
    gamma: float = 0.996
    entropy: float = 0.0
    value_weight: float = 0.5
    gradient_clip: float = 0.5
    learning_rate: float = 1e-4
    first_kl: float | None = None  # dropout adds to the divergence, so steering would slow some variants
    last_kl: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("estimator_epochs", "estimator_batch"):
            check_integer(name, getattr(self, name), 1, math.inf)
        if len(self.hidden) < 2:
            raise ValueError(f"hidden={list(self.hidden)} needs two or more layers: Roll-Drop follows the second")
        for width in self.estimator:
            check_integer("a layer's width", width, 1, 8192)
        for name in ("roll_drop", "train_drop"):
            check_probability(name, getattr(self, name))
        check_number("estimator_learning_rate", self.estimator_learning_rate, 1e-8, 10)
        check_number("min_std", self.min_std, 0, self.first_std)
        check_choice("running_statistics", self.running_statistics, (False, True))
        check_standing_flag(self.standing_flag, self._layout())
        for name in ("privileged", "measured_only"):
            check_choice(f"env.{name} for Roll-Drop:", getattr(self.options(), name), [False])
        if self.shaping is not None:
            check_choice("env.reward for the shaped reward:", self.options().reward, ["rolldrop"])

    def options(self) -> Options:
        """Those of TertA1-RollDrop-v0, changed by `env`."""
        return Options.parse(ENV_OPTIONS["TertA1-RollDrop-v0"] | self.env)

    def shaped_reward(self, count: int, run_share: Callable[[], float]) -> ShapedReward | None:
        return None if self.shaping is None else self.shaping.reward(self.options().reward_terms(), count)

    def new_estimator(self) -> StateEstimator:
        estimator = StateEstimator(layout := self._layout(), self.estimator)
        if self.running_statistics:
            statistics = RunningStatistics(np.flatnonzero(layout.measured).tolist())
            estimator.layers = nn.Sequential(statistics, estimator.layers)
        return estimator

    def actor(self) -> tuple[type[ActorCriticPolicy], dict[str, Any]]:
        arguments = {name: getattr(self, name) for name in ("roll_drop", "train_drop", "min_std")}
        arguments["features_extractor_class"] = _Inputs
        arguments["features_extractor_kwargs"] = {
            "layout": self._layout(),
            "standing_flag": self.standing_flag,
            "running_statistics": self.running_statistics,
        }
        adam = {"eps": 1e-5, "fused": True}
        return RollDropPolicy, arguments | {
            "net_arch": list(self.hidden),
            "activation_fn": nn.ELU,
            "optimizer_kwargs": adam,
        }

    def to_zoo(self, actor: Any, estimator: StateEstimator | None, **description: Any) -> Policy:
        assert estimator is not None
        sizes = {"estimator": list(self.estimator), "hidden": list(self.hidden), "standing_flag": self.standing_flag}
        config = PolicyConfig({"kind": "rolldrop", **sizes}, {"proprio": self._layout().size}, **description)
        layers = nn.Sequential(*actor.mlp_extractor.policy_net, actor.action_net)
        statistics, estimating = estimator.layers if self.running_statistics else (None, estimator.layers)
        weights = layers.state_dict(prefix="network.layers.")
        weights |= estimating.state_dict(prefix="network.estimator.layers.")
        if isinstance(statistics, RunningStatistics):
            weights = statistics.folded_into(weights, "network.estimator.layers.0")
            weights = actor.features_extractor.statistics.folded_into(weights, "network.layers.0")
        return Policy.with_weights(config, weights | {"log_std": actor.log_std})

    def _layout(self) -> Layout:
        return self.options().layouts()["proprio"]


class _Inputs(BaseFeaturesExtractor):
    def __init__(self, space: spaces.Box, layout: Layout, standing_flag: bool, running_statistics: bool) -> None:
        super().__init__(space, layout.size + standing_flag)
        self._layout, self._standing_flag = layout, standing_flag
        self.statistics = RunningStatistics(range(layout.size)) if running_statistics else nn.Identity()

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        if not self._standing_flag:
            return self.statistics(observation)
        return torch.cat([self.statistics(observation), with_standing_flag(observation, self._layout)[:, -1:]], dim=1)


# Each variant, as changes to a recipe.
VARIANTS: dict[str, dict[str, float]] = {
    "roll-drop": {"roll_drop": 1e-4, "train_drop": 0.0, "env.erfi": 0.0},
    "none": {"roll_drop": 0.0, "train_drop": 0.0, "env.erfi": 0.0},
    "erfi": {"roll_drop": 0.0, "train_drop": 0.0, "env.erfi": 2.5},
    "train-drop": {"roll_drop": 0.0, "train_drop": 1e-3, "env.erfi": 0.0},
    "both": {"roll_drop": 1e-4, "train_drop": 1e-3, "env.erfi": 0.0},
}

_QUICK = RollDropRecipe(
    steps=3_072_000,
    robots=256,
    env={"penalty_curriculum": [0.001, 0.925], "command_steps": 100, "backend": "numba"},
    shaping=RollDropShaping(),
    hidden=(128, 128),
    standing_flag=True,
    first_std=1.3,
    estimator_epochs=1,
    estimator_batch=1024,
    estimator_learning_rate=2e-3,
    rollout_steps=16,
    epochs=1,
    gamma=0.96,
    gae_lambda=0.87,
    optimizer="muon",
    mixed_precision=True,
    learning_rate=5e-3,
    last_rate_share=0.1,
)

# The paper's network and reward. That teaches walking only if the penalties start near zero, and the deviation high.
_STUDY = replace(
    _QUICK,
    steps=10_485_760,
    robots=2048,
    env=_QUICK.env | {"penalty_curriculum": [0.001, 0.75]},
    shaping=None,
    hidden=RollDropRecipe.hidden,
    standing_flag=False,
    running_statistics=True,
    first_std=1.5,
    estimator_batch=4096,
    rollout_steps=8,
    epochs=3,
    gamma=0.97,
    gae_lambda=0.9,
    learning_rate=2e-3,
    last_rate_share=0.2,
)

# Nearly all falls come just after the start, so it has more starts, dearer falls and lasting exploration noise.
_ZOO = replace(
    _QUICK,
    steps=15_360_000,
    robots=512,
    episode_steps=120,
    env=_QUICK.env | {"penalty_curriculum": [0.001, 0.9], "command_steps": 60},
    shaping=RollDropShaping(fall=150),
    hidden=(256, 128),
    gamma=0.97,
    entropy=0.003,
    smoothness=0.01,
    overreach=0.3,
    learning_rate=3e-3,
    last_rate_share=0.05,
)

ROLLDROP_RECIPES = {"quick": _QUICK, "zoo": _ZOO, "study": _STUDY, "paper": RollDropRecipe()}
