"""The privileged teacher as a Stable-Baselines3 policy: `PPO(TeacherPolicy, env)`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from tert_gym.checks import check_choice
from tert_gym.config import Options
from tert_gym.observations.scans import FOOT_SCAN_POINTS
from tert_zoo.policies import Policy, PolicyConfig
from tert_zoo.policies.config import policy_env_options
from tert_zoo.policies.networks.base import Inputs
from tert_zoo.policies.networks.teacher import TeacherNetwork
from tert_zoo.train.zoo_actor import ActorAndCritic

PAPER_INPUTS = ("height_scan", "contact_forces", "dynamics")
_REACH = 0.07  # m from a foot


class TeacherPolicy(ActorCriticPolicy):
    """An actor and a critic, each with its own encoder of the privileged values. The defaults are the paper's.

    Args:
        privileged: the observation keys that the encoders read.
        encoder: the encoder's hidden widths.
        latent: the size of the encoder's output.
        hidden: the hidden widths of the networks that read `proprio` and the latent.
        symmetric: whether the actor treats left and right exactly alike.
        observation: the environment's option of that name, whose terms give the inputs' scaling and mirror images.
        activation: that of both networks. "relu" is the fastest on a CPU.
        near_sighted: whether the actor sees the ground only where a foot could feel it, which makes it easier for a
            blind student to copy. The critic sees all.
    """

    scales_inputs = True

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Box,
        lr_schedule: Schedule,
        privileged: Sequence[str] = PAPER_INPUTS,
        encoder: Sequence[int] = (256, 256),
        latent: int = 12,
        hidden: Sequence[int] = (512, 256, 128),
        symmetric: bool = False,
        log_std_init: float = 0.0,
        use_sde: bool = False,
        observation: str | Sequence[str] = "legged-gym",
        optimizer_class: type[torch.optim.Adam] = torch.optim.Adam,
        activation: str = "elu",
        near_sighted: bool = False,
    ) -> None:
        if not isinstance(observation_space, spaces.Dict):
            raise ValueError("the teacher needs privileged observations; make the environment with privileged=True")
        self._options = Options(observation=observation, privileged=True)
        layouts = self._options.layouts()
        if (size := spaces.flatdim(observation_space["proprio"])) != layouts["proprio"].size:
            raise ValueError(
                f"the teacher reads {layouts['proprio'].size} proprioceptive values, not {size}; "
                "give policy_kwargs the environment's own `observation`"
            )
        check_choice("use_sde for the teacher:", use_sde, [False])
        for key in privileged:
            check_choice("privileged key", key, [name for name in observation_space if name != "proprio"])
        self.inputs = Inputs({key: spaces.flatdim(observation_space[key]) for key in ("proprio", *privileged)}, layouts)
        self.sizes: dict[str, Any] = {
            "encoder": list(encoder),
            "latent": latent,
            "hidden": list(hidden),
            "symmetric": symmetric,
        } | ({} if activation == "elu" else {"activation": activation})
        check_choice("near_sighted", near_sighted, (False, True))
        self.near_sighted = near_sighted
        super().__init__(
            observation_space,
            action_space,
            lr_schedule,
            log_std_init=log_std_init,
            optimizer_class=optimizer_class,
            features_extractor_class=_Concatenate,
            features_extractor_kwargs={"inputs": dict(self.inputs)},
        )

    def _build(self, lr_schedule: Schedule) -> None:
        actions = spaces.flatdim(self.action_space)
        self.mlp_extractor = _ActorAndCritic(self.inputs, actions, self.sizes)  # type: ignore[assignment]
        if self.near_sighted:  # its gains are saved with its weights
            self.mlp_extractor.get_buffer("actor.gain")[_beyond_reach(self.inputs)] = 0
        # Both networks end in their own output layer, since the actor's mirror must come after it.
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        self.log_std = nn.Parameter(torch.full((actions,), float(self.log_std_init)))
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), fused=True)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {"privileged": list(self.inputs)[1:], "log_std_init": self.log_std_init, **self.sizes}
        own |= {"observation": self._options.observation, "near_sighted": self.near_sighted}
        both_spaces = {"observation_space": self.observation_space, "action_space": self.action_space}
        return both_spaces | own | {"lr_schedule": self._dummy_schedule}

    def to_zoo(self, env_options: dict[str, Any] | None = None, **description: Any) -> Policy:
        """A copy of the actor as a zoo policy. `description` fills further fields of its config."""
        options = policy_env_options(self._options) if env_options is None else {"privileged": True, **env_options}
        if (terms := Options.parse(options).observation_terms()) != (own := self._options.observation_terms()):
            raise ValueError(f"this teacher was built for {own}, not {terms}; give policy_kwargs the `observation`")
        assert isinstance(self.action_space, spaces.Box)
        if (limit := float(self.action_space.high[0])) != 4:
            options["action_limit"] = limit
        config = PolicyConfig({"kind": "teacher", **self.sizes}, dict(self.inputs), options, **description)
        actor = self.mlp_extractor.get_submodule("actor").state_dict(prefix="network.")
        return Policy.with_weights(config, actor | {"log_std": self.log_std})


def _beyond_reach(inputs: Inputs) -> torch.Tensor:
    """Marks the height scan, and the points of the foot scan but for those right at a foot."""
    far: dict[str, Any] = {"height_scan": True, "foot_scan": np.tile(np.abs(FOOT_SCAN_POINTS).max(axis=1) > _REACH, 4)}
    return torch.from_numpy(
        np.concatenate([np.broadcast_to(far.get(key, False), size) for key, size in inputs.items()])
    )


class _Concatenate(BaseFeaturesExtractor):
    def __init__(self, observation_space: spaces.Dict, inputs: dict[str, int]) -> None:
        super().__init__(observation_space, sum(inputs.values()))
        self._keys = list(inputs)

    def forward(self, observation: dict[str, torch.Tensor]) -> torch.Tensor:
        return torch.cat([observation[key] for key in self._keys], dim=1)


class _ActorAndCritic(ActorAndCritic):
    def __init__(self, inputs: Inputs, actions: int, sizes: dict[str, Any]) -> None:
        actor = TeacherNetwork(inputs, actions, **sizes)
        one_sided: dict[str, Any] = sizes | {"symmetric": False}
        critic = TeacherNetwork(inputs, 1, **one_sided)
        super().__init__(actor, critic)

    def forward_critic(self, features: torch.Tensor) -> torch.Tensor:
        return self.critic(features)
