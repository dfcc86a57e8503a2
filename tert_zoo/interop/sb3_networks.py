"""The actor of a stock Stable-Baselines3 policy, as the architecture and weights of a zoo MLP."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor, MlpExtractor
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor, nn

from tert_zoo.policies.networks.mlp import describe_activation

Weights = dict[str, Tensor]


def read_actor(policy: BasePolicy) -> tuple[dict[str, Any], Weights]:
    """The weights have no `log_std` if the exploration noise depends on the state, as a zoo policy's cannot."""
    chain, architecture, weights = _chain(policy), {"kind": "mlp"}, dict[str, Any]()
    if policy.squash_output:
        assert isinstance(policy.action_space, spaces.Box)
        low, high = (torch.tensor(bound).flatten() for bound in (policy.action_space.low, policy.action_space.high))
        weights |= {"network.middle": (low + high) / 2, "network.reach": (high - low) / 2}
        ending: dict[str, Any] = {"squash": True}
        if isinstance(chain[-1], nn.Tanh):  # TD3 holds it as a layer, and the others in their distribution
            chain.pop()
        elif isinstance(last := chain[-1], nn.Hardtanh):
            ending["output_clip"] = float(last.max_val)
            chain.pop()
    else:
        ending = {}
    linear, activations = chain[::2], {describe_activation(module) for module in chain[1::2]}
    if len(chain) % 2 == 0 or len(activations) > 1 or any(type(layer) is not nn.Linear for layer in linear):
        raise ValueError(
            f"cannot convert this {type(policy).__name__}: its actor is {[type(m).__name__ for m in chain]}, "
            "not Linear layers with one activation between them"
        )
    for index, layer in enumerate(linear):
        weights |= layer.state_dict(prefix=f"network.layers.{2 * index}.")
        weights.setdefault(f"network.layers.{2 * index}.bias", torch.zeros(len(layer.get_parameter("weight"))))
    if isinstance(policy, ActorCriticPolicy) and not policy.use_sde:
        weights["log_std"] = policy.log_std
    name, parameter = activations.pop() if activations else ("elu", None)
    sizes: dict[str, Any] = {
        "hidden": [len(layer.get_parameter("weight")) for layer in linear[:-1]],
        "activation": name,
    }
    return architecture | sizes | ({} if parameter is None else {"activation_parameter": parameter}) | ending, weights


def input_keys(policy: BasePolicy) -> list[str] | None:
    """The order in which the model lays a `Dict` end to end, which the environment's need not be."""
    extractor = _extractor(policy)
    return list(extractor.extractors) if isinstance(extractor, CombinedExtractor) else None


def read_statistics(normaliser: VecNormalize, keys: list[str] | None) -> Weights:
    moments = normaliser.obs_rms if isinstance(normaliser.obs_rms, dict) else {"": normaliser.obs_rms}
    if raw := [key for key in keys or () if key not in moments]:
        raise ValueError(f"cannot convert a VecNormalize that leaves out the keys {raw}; normalise all keys or none")
    parts = [moments[key] for key in keys or [""]]
    mean, variance = (np.concatenate([getattr(part, name).ravel() for part in parts]) for name in ("mean", "var"))
    return {"network.centre": torch.tensor(mean), "network.gain": torch.tensor((variance + normaliser.epsilon) ** -0.5)}


def _extractor(policy: Any) -> nn.Module:
    return policy.pi_features_extractor if isinstance(policy, ActorCriticPolicy) else policy.actor.features_extractor


def _chain(policy: Any) -> list[nn.Module]:
    """The actor's layers in order. Those that only act in training, such as dropout, are left out."""
    if isinstance(policy, ActorCriticPolicy):
        known = type(policy.mlp_extractor) is MlpExtractor and not hasattr(policy, "lstm_actor")
        parts = [policy.mlp_extractor.policy_net, policy.action_net] if known else []
    else:  # SAC, TD3 and their relatives
        actor = getattr(policy, "actor", None)
        parts = [getattr(actor, name) for name in ("latent_pi", "mu") if hasattr(actor, name)]
    space = policy.observation_space
    images = any(part.dtype == np.uint8 for part in (space.values() if isinstance(space, spaces.Dict) else [space]))
    if not parts or images or type(_extractor(policy)) not in (FlattenExtractor, CombinedExtractor):
        raise ValueError(
            f"cannot convert this {type(policy).__name__}; from_sb3 takes an MLP actor of PPO, A2C, SAC, TD3 or DDPG, "
            "with the default features extractor and no images"
        )
    return [layer for part in parts for layer in _leaves(part)]


def _leaves(module: nn.Module) -> list[nn.Module]:
    if isinstance(module, nn.Sequential):
        return [leaf for part in module for leaf in _leaves(part)]
    return [] if isinstance(module, nn.Dropout | nn.Identity) else [module]
