"""A zoo policy's own network as the actor of a Stable-Baselines3 policy."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from tert_gym.checks import check_integer
from tert_zoo.policies import Policy, PolicyConfig
from tert_zoo.policies.networks.base import Network
from tert_zoo.policies.networks.estimator import RollDropNetwork
from tert_zoo.policies.networks.mlp import mlp

_WARM_UP_RATE = 1e-3


class ZooActor:
    """Mixed into a policy whose `actor` is a zoo network."""

    observation_space: spaces.Space
    action_space: spaces.Space
    log_std: nn.Parameter
    log_std_init: float
    optimizer: torch.optim.Optimizer
    optimizer_class: Any
    scales_inputs = True

    @property
    def actor(self) -> nn.Module:
        raise NotImplementedError

    def to_zoo(self, **description: Any) -> Policy:
        """A copy of the actor as a zoo policy. `description` replaces fields of its config."""
        weights = self.actor.state_dict(prefix="network.") | {"log_std": self.log_std}
        return Policy.with_weights(replace(self.config, stochastic=True, **description), weights)

    def has_learned(self) -> bool:
        """Whether the actor has had a gradient step."""
        return bool(self.optimizer.state.get(self.log_std)) or any(
            map(self.optimizer.state.get, self.actor.parameters())
        )

    def _describe(self, config: dict[str, Any], critic: Sequence[int], critic_warm_up: int, use_sde: bool) -> None:
        if use_sde:
            raise ValueError("a zoo policy explores with plain Gaussian noise; leave use_sde=False")
        check_integer("critic_warm_up", critic_warm_up, 0, math.inf)
        self.config, self._critic, self.critic_warm_up = PolicyConfig(**config), list(critic), critic_warm_up

    def _new_optimizer(self, learning_rate: float) -> torch.optim.Optimizer:
        """In its first `critic_warm_up` steps the critic learns alone, and fast."""
        assert isinstance(self, nn.Module)
        optimizer, usual_rates = self.optimizer_class(self.parameters(), lr=learning_rate, fused=True), []

        def before(*call: Any) -> None:
            if max((state["step"] for state in optimizer.state.values()), default=0) < self.critic_warm_up:
                self.actor.zero_grad()
                self.log_std.grad = None
                usual_rates.append(optimizer.param_groups[0]["lr"])
                optimizer.param_groups[0]["lr"] = _WARM_UP_RATE

        def after(*call: Any) -> None:
            if usual_rates:
                optimizer.param_groups[0]["lr"] = usual_rates.pop()

        if self.critic_warm_up:
            optimizer.register_step_pre_hook(before)
            optimizer.register_step_post_hook(after)
        return optimizer

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {
            "config": asdict(self.config),
            "critic": self._critic,
            "critic_warm_up": self.critic_warm_up,
            "log_std_init": self.log_std_init,
        }
        both_spaces = {"observation_space": self.observation_space, "action_space": self.action_space}
        return both_spaces | own | {"lr_schedule": ActorCriticPolicy._dummy_schedule}


class ZooActorPolicy(ZooActor, ActorCriticPolicy):
    """The network that `config` (a `PolicyConfig` as a dict) describes, beside an MLP critic that sees the same."""

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Box,
        lr_schedule: Schedule,
        config: dict[str, Any],
        critic: Sequence[int] = (256, 128),
        critic_warm_up: int = 0,
        log_std_init: float = 0.0,
        use_sde: bool = False,
        optimizer_class: type[torch.optim.Adam] = torch.optim.Adam,
    ) -> None:
        self._describe(config, critic, critic_warm_up, use_sde)
        super().__init__(
            observation_space,
            action_space,
            lr_schedule,
            log_std_init=log_std_init,
            optimizer_class=optimizer_class,
            features_extractor_class=Reader,
            features_extractor_kwargs={"config": self.config},
        )

    @property
    def actor(self) -> nn.Module:
        return self.mlp_extractor.get_submodule("actor")

    def _build(self, lr_schedule: Schedule) -> None:
        actor = Policy(self.config).network
        if isinstance(actor, RollDropNetwork):
            actor.estimator.requires_grad_(False)  # PPO's loss would turn its estimates into something else
        critic = mlp([self.features_dim, *self._critic, 1])
        self.mlp_extractor = ActorAndCritic(actor, critic)  # type: ignore[assignment]
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        self.log_std = nn.Parameter(torch.full((spaces.flatdim(self.action_space),), float(self.log_std_init)))
        self.optimizer = self._new_optimizer(lr_schedule(1))


def initialise(networks: nn.Module, actor: nn.Module) -> None:
    """Orthogonal layers, and first actions near zero."""
    for layer in networks.modules():
        ActorCriticPolicy.init_weights(layer, gain=1)
    ActorCriticPolicy.init_weights([layer for layer in actor.modules() if isinstance(layer, nn.Linear)][-1], gain=0.05)


class ActorAndCritic(nn.Module):
    """In the place of SB3's `MlpExtractor`. Both networks end in their own output layer."""

    def __init__(self, actor: Network, critic: nn.Module) -> None:
        super().__init__()
        self.actor, self.critic = actor, critic
        initialise(self, actor)

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.forward_actor(features), self.forward_critic(features)

    def forward_actor(self, features: torch.Tensor) -> torch.Tensor:
        return self.actor(features)

    def forward_critic(self, features: torch.Tensor) -> torch.Tensor:
        return self.critic(self.actor.features(features))


class Reader(BaseFeaturesExtractor):
    """`PolicyConfig.read`, on tensors."""

    def __init__(self, observation_space: spaces.Space, config: PolicyConfig) -> None:
        super().__init__(observation_space, sum(config.input_sizes().values()) * config.architecture.get("frames", 1))
        self._keys, self._indices = list(config.observation), config.indices

    def forward(self, observation: torch.Tensor | dict[str, torch.Tensor]) -> torch.Tensor:
        parts = [observation[key] for key in self._keys] if isinstance(observation, dict) else [observation]
        values = torch.cat([part.reshape(len(part), -1) for part in parts], dim=1)
        return values if self._indices is None else values[:, self._indices]
