"""A zoo GRU as the actor of sb3-contrib's `RecurrentPPO`."""

from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from tert_zoo.policies import Policy
from tert_zoo.policies.networks.blind import GruNetwork
from tert_zoo.train.zoo_actor import Reader, ZooActor, initialise


class RecurrentZooActorPolicy(ZooActor, RecurrentActorCriticPolicy):
    """GRUs stand in for the two LSTMs. The slot of an LSTM's cell state holds the state of the mirrored world."""

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Box,
        lr_schedule: Schedule,
        config: dict[str, Any],
        critic: Sequence[int] = (128,),
        critic_warm_up: int = 0,
        log_std_init: float = 0.0,
        use_sde: bool = False,
        optimizer_class: type[torch.optim.Adam] = torch.optim.Adam,
    ) -> None:
        self._describe(config, critic, critic_warm_up, use_sde)
        memory = self.config.architecture["memory"]
        super().__init__(
            observation_space,
            action_space,
            lr_schedule,
            net_arch=[],
            log_std_init=log_std_init,
            optimizer_class=optimizer_class,
            features_extractor_class=Reader,
            features_extractor_kwargs={"config": self.config},
            lstm_hidden_size=memory,
        )
        actor = Policy(self.config).network
        assert isinstance(actor, GruNetwork)
        self.lstm_actor = _AsLstm(actor)  # type: ignore[assignment]
        self.lstm_critic = _AsLstm(GruNetwork(self.config.input_sizes(), 1, memory, critic, False))  # type: ignore[assignment]
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        initialise(self, actor)
        self.optimizer = self._new_optimizer(lr_schedule(1))

    @property
    def actor(self) -> nn.Module:
        return self.lstm_actor.get_submodule("network")

    @staticmethod
    def _process_sequence(features: Tensor, lstm_states: Any, episode_starts: Tensor, lstm: Any) -> tuple[Tensor, Any]:
        """The rollout buffer cuts its sequences at each episode's start, so only a first step can be one."""
        network, count = lstm.network, lstm_states[0].shape[1]
        kept = 1 - episode_starts.reshape(count, -1)[:, :1]
        sequences = features.reshape(count, -1, features.shape[-1]).transpose(0, 1)
        outputs, states = network(sequences, torch.cat(lstm_states[: network.sides]) * kept)
        return outputs.transpose(0, 1).flatten(0, 1), (states[:1], states[-1:])


class _AsLstm(nn.Module):
    """Has the sizes that `RecurrentPPO` reads."""

    def __init__(self, network: GruNetwork) -> None:
        super().__init__()
        self.network, self.num_layers, self.hidden_size = network, 1, network.gru.hidden_size
