"""Roll-Drop as a Stable-Baselines3 policy: `PPO(RollDropPolicy, env, policy_kwargs={"roll_drop": 1e-4})`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import CombinedExtractor
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import nn

from tert_gym.checks import check_number

_SECOND_ACTIVATION = 3  # in SB3's sequence of linear layers and activations


class RollDropPolicy(ActorCriticPolicy):
    """`MlpPolicy` with one dropout layer after the actor's second hidden layer. `predict` never drops.

    Args:
        roll_drop: the probability that a unit is dropped while rollouts are collected.
        train_drop: the same for gradient updates. The paper's baselines use 0.001.
        min_std: a floor that the actions' standard deviation is raised to after each update. The paper's is 0.2.
        kwargs: those of `MlpPolicy`. A `Dict` observation is read as `MultiInputPolicy` reads it.
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        roll_drop: float = 1e-4,
        train_drop: float = 0.0,
        min_std: float = 0.0,
        **kwargs: Any,
    ) -> None:
        check_probability("roll_drop", roll_drop)
        check_probability("train_drop", train_drop)
        check_number("min_std", min_std, 0, math.inf)
        if min_std and (kwargs.get("use_sde") or not isinstance(action_space, spaces.Box)):
            raise ValueError(f"min_std={min_std!r} needs Box actions and use_sde=False; leave it at 0")
        if isinstance(observation_space, spaces.Dict):
            kwargs.setdefault("features_extractor_class", CombinedExtractor)
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)
        self.roll_drop, self.train_drop, self.min_std = float(roll_drop), float(train_drop), float(min_std)

        actor = self.mlp_extractor.policy_net
        if len(actor) <= _SECOND_ACTIVATION:
            raise ValueError(
                f"Roll-Drop follows the actor's second hidden layer, and net_arch={self.net_arch!r} gives the actor "
                f"{len(actor) // 2}; give it two or more, like net_arch=[64, 64]"
            )
        # Sharing the activation's place keeps the weights' names those of `MlpPolicy`.
        actor[_SECOND_ACTIVATION] = nn.Sequential(actor[_SECOND_ACTIVATION], _Dropout(0.0))
        self.hold_min_std()

    def hold_min_std(self) -> None:
        """After each step of `optimizer`. Call it again if you replace that."""
        if self.min_std:
            self._raise_std()
            self.optimizer.register_step_post_hook(self._raise_std)

    # SB3 is in eval mode both for rollouts and for `predict`, so the caller's method tells them apart.

    def forward(
        self, obs: torch.Tensor, deterministic: bool = False
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        with self.dropping(learning=False):
            return super().forward(obs, deterministic)

    def evaluate_actions(
        self, obs: PyTorchObs, actions: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]:
        with self.dropping(learning=True):
            return super().evaluate_actions(obs, actions)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = ("roll_drop", "train_drop", "min_std", "share_features_extractor", "normalize_images")
        return super()._get_constructor_parameters() | {name: getattr(self, name) for name in own}

    @contextmanager
    def dropping(self, learning: bool) -> Iterator[None]:
        layer = self.mlp_extractor.policy_net.get_submodule(f"{_SECOND_ACTIVATION}.1")
        assert isinstance(layer, _Dropout)
        layer.p = self.train_drop * self.training if learning else self.roll_drop
        try:
            yield
        finally:
            layer.p = 0.0

    def _raise_std(self, *optimizer_step: Any) -> None:
        self.log_std.data.clamp_(min=math.log(self.min_std))


class _Dropout(nn.Dropout):
    """Dropout that ignores the train and eval modes."""

    def forward(self, units: torch.Tensor) -> torch.Tensor:
        return nn.functional.dropout(units, self.p) if self.p else units


def check_probability(name: str, value: Any) -> None:
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 <= float(value) < 1):
        raise ValueError(f"{name} must be a probability from 0 up to but not including 1, not {value!r}")
