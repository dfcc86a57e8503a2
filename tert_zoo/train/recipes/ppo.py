"""The settings of the one PPO trainer. The teacher, the baselines and Roll-Drop differ in these, and in their actor."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecEnv

from tert_gym.checks import check_choice, check_integer, check_number
from tert_gym.config import Options
from tert_zoo.policies import Policy
from tert_zoo.policies.config import policy_env_options
from tert_zoo.policies.networks.estimator import StateEstimator
from tert_zoo.train.shaped_reward import ShapedReward


@dataclass(frozen=True)
class PpoRecipe(ABC):
    """The defaults are the Terrain Transformer paper's, and rsl_rl's where it is silent."""

    steps: int = 20_000 * 4096 * 24
    robots: int = 4096
    episode_steps: int = 1000
    env: dict[str, Any] = field(default_factory=dict)
    staggered_starts: bool = False  # first episodes of every length, so that the robots do not restart all at once

    hidden: tuple[int, ...] = (512, 256, 128)

    rollout_steps: int = 24
    epochs: int = 5
    minibatches: int = 4
    gamma: float = 0.99
    gae_lambda: float = 0.95
    clip_range: float = 0.2
    entropy: float = 0.01
    value_weight: float = 1.0
    gradient_clip: float = 1.0

    smoothness: float = 0.0  # the weight of a loss on the mean action's change, reached half way through the run
    overreach: float = 0.0  # that of a loss on how far the mean action's targets lie beyond the joints' soft limits

    optimizer: str = "adam"
    mixed_precision: bool = False  # bfloat16 matrix products, where the hardware has them
    learning_rate: float = 1e-3  # at first
    first_kl: float | None = 0.01  # the rate is steered to hold an update's KL divergence here; None does not steer
    last_kl: float | None = 0.01
    last_rate_share: float = 1.0  # the rates also fall in a line, to this share
    first_std: float = 1.0
    last_std: float | None = None  # None learns the deviation; a number makes it fall geometrically to that

    def __post_init__(self) -> None:
        for name in ("steps", "robots", "episode_steps", "rollout_steps", "epochs"):
            check_integer(name, getattr(self, name), 1, math.inf)
        check_integer("minibatches", self.minibatches, 1, self.robots * self.rollout_steps // 2)
        for width in self.hidden:
            check_integer("a layer's width", width, 1, 8192)
        for name in ("gamma", "gae_lambda", "clip_range", "entropy", "last_rate_share"):
            check_number(name, getattr(self, name), 0, 1)
        for name in ("learning_rate", "first_kl", "last_kl", "first_std", "last_std", "value_weight", "gradient_clip"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 1e-8, 10)
        for name in ("staggered_starts", "mixed_precision"):
            check_choice(name, getattr(self, name), (False, True))
        check_choice("optimizer", self.optimizer, ("adam", "muon"))
        for name in ("smoothness", "overreach"):
            check_number(name, getattr(self, name), 0, 10)
        if self.smoothness and self.rollout_steps % 2:
            raise ValueError(f"smoothness compares pairs of steps, so rollout_steps={self.rollout_steps} must be even")
        self.options().check_robots(self.robots)

    def target_kl(self, run_share: float) -> float | None:
        if self.first_kl is None or self.last_kl is None:
            return self.first_kl
        return self.first_kl + run_share * (self.last_kl - self.first_kl)

    def rate_share(self, run_share: float) -> float:
        return 1 + run_share * (self.last_rate_share - 1)

    def std(self, run_share: float) -> float | None:
        return None if self.last_std is None else self.first_std * (self.last_std / self.first_std) ** run_share

    def observed_keys(self) -> tuple[str, ...] | None:
        """The environment need not work out the others. None means all."""
        return None

    def as_seen(self, env: VecEnv) -> VecEnv:
        """By the actor and the critic."""
        return env

    def policy_options(self) -> dict[str, Any]:
        return policy_env_options(self.options())

    def new_estimator(self) -> StateEstimator | None:
        """If there is one, the actor sees its estimates in place of what a real A1 does not measure."""
        return None

    @abstractmethod
    def options(self) -> Options: ...

    @abstractmethod
    def shaped_reward(self, count: int, run_share: Callable[[], float]) -> ShapedReward | None:
        """For `count` robots. None learns from the environment's own reward."""

    @abstractmethod
    def actor(self) -> tuple[type[ActorCriticPolicy], dict[str, Any]]:
        """Stable-Baselines3's `policy` and `policy_kwargs`."""

    @abstractmethod
    def to_zoo(self, actor: Any, estimator: StateEstimator | None, **description: Any) -> Policy: ...


@dataclass(frozen=True)
class EstimatorSettings:
    """Of a recipe that has a state estimator."""

    estimator: tuple[int, ...] = (128, 128, 128)
    estimator_epochs: int = 8
    estimator_batch: int = 6400
    estimator_learning_rate: float = 1e-3
