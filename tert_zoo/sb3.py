"""Turning a model trained with Stable-Baselines3 into a zoo policy."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor, MlpExtractor
from stable_baselines3.common.vec_env import VecEnv, VecNormalize, unwrap_vec_normalize
from torch import nn

from tert_gym.task import task_spaces
from tert_zoo.imitation.description import a1_options, describe_a1_task, describe_policy
from tert_zoo.policies import Policy, PolicyConfig
from tert_zoo.policies.mlp import ACTIVATIONS
from tert_zoo.train.teacher_policy import TeacherPolicy
from tert_zoo.train.zoo_actor import ZooActor


def from_sb3(model: BaseAlgorithm, env: VecEnv | None = None) -> Policy:
    """A copy of the actor of a PPO or A2C model, as a zoo policy that reads raw observations.

    Args:
        model: with `MlpPolicy`, `MultiInputPolicy`, `RollDropPolicy` or `TeacherPolicy`, or one from `to_sb3`.
        env: gives the `VecNormalize` statistics, if any, and an A1's `env_options`. By default the model's own.
    """
    actor = model.policy
    if (env := env or model.get_env()) is None:
        raise ValueError("the model has no environment; give it the one it learned in: PPO.load(path, env)")
    if not isinstance(env, VecEnv):
        raise ValueError(f"from_sb3 takes a VecEnv, not {env!r}; give a single environment to PPO.load(path, env)")
    if (env.observation_space, env.action_space) != (model.observation_space, model.action_space):
        raise ValueError(
            f"the model acts from {model.observation_space} to {model.action_space}, and this environment "
            f"from {env.observation_space} to {env.action_space}; give the one it learned in"
        )
    normaliser = _normaliser(model, env)
    if isinstance(actor, TeacherPolicy | ZooActor):
        if normaliser is not None:
            raise ValueError(
                f"{type(actor).__name__} scales its own inputs; train it with VecNormalize's norm_obs=False"
            )
        if isinstance(actor, TeacherPolicy):
            return actor.to_zoo(**describe_a1_task(env, actor.inputs), steps=model.num_timesteps)
        steps = (actor.config.steps or 0) + model.num_timesteps
        return actor.to_zoo(**describe_a1_task(env, actor.config.observation), steps=steps, recipe=None, seed=None)
    _check_unwrapped(env)
    if not isinstance(actor, ActorCriticPolicy) or not _is_plain(actor):
        raise ValueError(
            f"cannot convert this {type(actor).__name__}; from_sb3 takes the RollDropPolicy, MlpPolicy or "
            "MultiInputPolicy of PPO or A2C, with the default features extractor, no images and use_sde=False"
        )
    names = {activation: name for name, activation in ACTIVATIONS.items()}
    if actor.activation_fn not in names:
        choices = ", ".join(activation.__name__ for activation in names)
        raise ValueError(f"cannot convert the activation {actor.activation_fn!r}; choose from {choices}")
    space = env.observation_space
    fields = describe_policy(env, list(space) if isinstance(space, spaces.Dict) else None)
    architecture: dict[str, Any] = {
        "kind": "mlp",
        "hidden": [layer.out_features for layer in _hidden_layers(actor)],
        "activation": names[actor.activation_fn],
    }
    config, weights = PolicyConfig(architecture, **fields, steps=model.num_timesteps), actor_weights(actor)
    if normaliser is not None:
        config = replace(config, architecture=architecture | {"input_clip": float(normaliser.clip_obs)})
        weights |= _statistics(normaliser)
    return Policy.with_weights(config, weights)


def _normaliser(model: BaseAlgorithm, env: VecEnv) -> VecNormalize | None:
    """The wrapper that normalises the model's observations, if one does."""
    normaliser = unwrap_vec_normalize(env)
    if normaliser is None and model._last_original_obs is not None:
        raise ValueError(
            "the model learned under VecNormalize, and this environment lacks its statistics; "
            "give from_sb3(model, VecNormalize.load(path, env))"
        )
    if normaliser is None or not normaliser.norm_obs:
        return None
    if normaliser.observation_space != env.observation_space:
        raise ValueError("a wrapper changes the observations after VecNormalize; make VecNormalize the last one")
    return normaliser


def _check_unwrapped(env: VecEnv) -> None:
    """An A1 policy is played, scored and exported without the wrappers that it learned under."""
    if (options := a1_options(env)) is None:
        return
    for own, wrapped in zip(task_spaces(options), (env.observation_space, env.action_space), strict=True):
        if own != wrapped:
            raise ValueError(
                f"a wrapper such as VecFrameStack turns the A1's {own} into {wrapped}, and a zoo policy cannot carry "
                "it; VecNormalize is the only wrapper of observations or actions that from_sb3 takes"
            )


def actor_weights(actor: ActorCriticPolicy) -> dict[str, torch.Tensor]:
    """The actor's weights, under the names that a zoo policy gives them."""
    weights: dict[str, torch.Tensor] = {"log_std": actor.log_std}
    for index, layer in enumerate([*_hidden_layers(actor), actor.action_net]):
        weights |= layer.state_dict(prefix=f"network.layers.{2 * index}.")
    return weights


def _hidden_layers(actor: ActorCriticPolicy) -> list[nn.Linear]:
    return [layer for layer in actor.mlp_extractor.policy_net if isinstance(layer, nn.Linear)]


def _is_plain(actor: ActorCriticPolicy) -> bool:
    return (
        type(actor.pi_features_extractor) in (FlattenExtractor, CombinedExtractor)
        and type(actor.mlp_extractor) is MlpExtractor
        and not any(part.dtype == np.uint8 for part in _parts(actor.observation_space).values())
        and not actor.use_sde
        and not hasattr(actor, "lstm_actor")  # sb3-contrib's recurrent policies
    )


def _parts(space: spaces.Space) -> dict[str, spaces.Space]:
    return dict(space.spaces) if isinstance(space, spaces.Dict) else {"": space}


def _statistics(normaliser: VecNormalize) -> dict[str, torch.Tensor]:
    parts = _parts(normaliser.observation_space)
    moments = normaliser.obs_rms if isinstance(normaliser.obs_rms, dict) else {"": normaliser.obs_rms}
    if raw := [key for key in parts if key not in moments]:
        raise ValueError(f"cannot convert a VecNormalize that leaves out the keys {raw}; normalise all keys or none")
    mean, variance = (np.concatenate([getattr(moments[key], m).ravel() for key in parts]) for m in ("mean", "var"))
    return {"network.centre": torch.tensor(mean), "network.gain": torch.tensor((variance + normaliser.epsilon) ** -0.5)}
