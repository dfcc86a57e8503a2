"""`LeanPPO` for a GRU. It learns from each robot's whole rollout, so nothing is cut at an episode's end, or padded."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tert_zoo.policies.networks.blind import GruNetwork
from tert_zoo.train.lean_ppo import LeanPPO, Rollout, Samples


class LeanRecurrentPPO(LeanPPO):
    """For a `RecurrentZooActorPolicy`. A state is (sides, robots, memory), and zero at an episode's start."""

    def _setup_model(self) -> None:
        super()._setup_model()
        self._actor: GruNetwork = self.policy.lstm_actor.network  # type: ignore[union-attr, assignment]
        self._critic: GruNetwork = self.policy.lstm_critic.network  # type: ignore[union-attr, assignment]
        self._actor_state, self._critic_state = (
            torch.zeros(network.sides, self.n_envs, network.gru.hidden_size, device=self.device)
            for network in (self._actor, self._critic)
        )

    def collect_rollouts(self, *arguments: Any, **keywords: Any) -> bool:
        self._first_states = self._actor_state, self._critic_state
        go_on = super().collect_rollouts(*arguments, **keywords)
        self._actor_state = self._actor_state * self._kept(self._rollout.ended[-1])
        return go_on

    def _act(self, features: Tensor, ended: np.ndarray) -> Tensor:
        means, states = self._actor.unroll(features[None], self._actor_state * self._kept(ended))
        self._actor_state = states[-1]
        return means[0].float()

    def _rollout_values(self, rollout: Rollout, last_features: Tensor | None) -> tuple[Tensor, Tensor | None]:
        kept = self._kept(rollout.ended)
        values, states = self._critic.unroll(rollout.features, self._critic_state, kept)
        self._critic_state = states[-2] * kept[-1]
        if last_features is None:
            return values.float().flatten(), None
        before = states[:-1].flatten(0, 2)[list(rollout.cut_short)]
        return values.float().flatten(), self._critic.unroll(last_features[None], before[None])[0].float().flatten()

    def _steps_together(self) -> int:
        return self.n_steps

    def _means_and_values(self, batch: Samples, rows: Tensor) -> tuple[Tensor, Tensor]:
        robots = rows[:: self.n_steps]
        features, kept = (
            part.reshape(len(robots), self.n_steps, -1).transpose(0, 1) for part in (batch.features, batch.goes_on)
        )
        means, values = (
            network.unroll(features, state[:, robots], kept)[0].transpose(0, 1).flatten(0, 1).float()
            for network, state in zip((self._actor, self._critic), self._first_states, strict=True)
        )
        return means, values.flatten()

    def _kept(self, ended: np.ndarray) -> Tensor:
        return torch.from_numpy(~ended[..., None]).to(self.device)
