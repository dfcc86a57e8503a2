"""Which `VecNormalize` statistics a model needs. Its archive does not hold them, but it holds traces of them."""

from typing import Any

import numpy as np
from gymnasium import spaces, wrappers
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecNormalize
from torch import nn

from tert_zoo.sb3.adapters import layers

_RESTORE = "give it the environment that it learned in: PPO.load(path, VecNormalize.load(statistics, env))"
# By the number of a preset's values: which of them is about constant while it is upright, and that constant.
_UPRIGHT = {48: (8, -1.0), 196: (2, 1.0)}


def normaliser_of(env: VecEnv) -> VecNormalize | None:
    """The wrapper that normalises the observations, at any depth, if one does."""
    gymnasiums = wrappers.NormalizeObservation, wrappers.vector.NormalizeObservation
    if any(isinstance(layer, gymnasiums) for layer in layers(env)) or env.env_is_wrapped(gymnasiums[0], [0])[0]:
        raise ValueError("a wrapper, NormalizeObservation, has statistics that a policy cannot take; use VecNormalize")
    found = [layer for layer in layers(env) if isinstance(layer, VecNormalize) and layer.norm_obs]
    if len(found) > 1:
        raise ValueError(f"{len(found)} VecNormalize wrappers normalise the observations; keep one")
    if found and found[0].observation_space != env.observation_space:
        raise ValueError("a wrapper changes the observations after VecNormalize; make VecNormalize the last one")
    return found[0] if found else None


def check_statistics(model: BaseAlgorithm, env: VecEnv | None, reads_preset: bool, scales_itself: bool) -> None:
    """Refuse an environment whose normalisation cannot be the one that the model learned with."""
    if model.num_timesteps == 0 or (env is not None and env is model.get_env() and model._last_obs is not None):
        return  # it has not learned at all, or not been loaded or moved since
    on_policy = isinstance(model, OnPolicyAlgorithm)
    had_wrapper = model._last_original_obs is not None  # an off-policy model always has this
    has_wrapper = any(isinstance(layer, VecNormalize) for layer in layers(env))
    saw_raw = True if on_policy and not had_wrapper else _gradients_show_raw_inputs(model) if reads_preset else None
    if env is not None and (normaliser := normaliser_of(env)) is not None:
        if saw_raw:
            raise ValueError("the model learned from raw observations; drop VecNormalize, or give it norm_obs=False")
        _check_same_run(model, normaliser)
    elif saw_raw is False:
        raise ValueError(f"the model learned under VecNormalize, and lacks its statistics; {_RESTORE}")
    elif saw_raw is None and on_policy and not (scales_itself or has_wrapper):
        raise ValueError(
            f"the model learned under VecNormalize, and lacks its statistics; {_RESTORE}. "
            "If it had norm_obs=False, VecNormalize(env, norm_obs=False) will do"
        )


def _check_same_run(model: BaseAlgorithm, normaliser: VecNormalize) -> None:
    moments = normaliser.obs_rms
    count = int(next(iter(moments.values())).count if isinstance(moments, dict) else moments.count)
    if count < (model.num_timesteps if normaliser.training else 1):  # a model may go on learning under frozen ones
        raise ValueError(
            f"these statistics have seen {count:,} steps, and the model {model.num_timesteps:,}, so it cannot have "
            f"learned with them; {_RESTORE}"
        )
    # Saved at the end of one run, both hold its last observation.
    ended_together = count == model.num_timesteps + model.n_envs and model._current_progress_remaining <= 0
    if ended_together and model._last_obs is not None and hasattr(normaliser, "old_obs"):
        ours, theirs = _flat(model._last_obs), _flat(normaliser.normalize_obs(normaliser.old_obs))
        if ours.shape == theirs.shape and not np.allclose(ours, theirs, atol=1e-4):
            raise ValueError(f"these statistics come from another run than the model; {_RESTORE}")


def _flat(observation: Any) -> np.ndarray:
    parts = [observation[key] for key in sorted(observation)] if isinstance(observation, dict) else [observation]
    return np.concatenate([part.ravel() for part in parts])


def _gradients_show_raw_inputs(model: BaseAlgorithm) -> bool | None:
    """None if it cannot be told.

    The weights of a constant input have the gradients of the biases, times that constant. Adam keeps their means, and
    the vertical part of gravity is such an input unless it was normalised.
    """
    actor: Any = getattr(model.policy, "actor", model.policy)
    actor = actor if hasattr(actor, "optimizer") else model.policy
    space = model.observation_space
    parts = dict(space.spaces) if isinstance(space, spaces.Dict) else {"proprio": space}
    sizes = {key: spaces.flatdim(part) for key, part in parts.items()}
    first = next((layer for layer in actor.modules() if isinstance(layer, nn.Linear)), None)
    if first is None or first.in_features != sum(sizes.values()) or sizes.get("proprio") not in _UPRIGHT:
        return None
    weights, biases = (actor.optimizer.state.get(part, {}).get("exp_avg") for part in (first.weight, first.bias))
    if weights is None or biases is None or not biases.any():
        return None
    index, constant = _UPRIGHT[sizes["proprio"]]
    index += sum(list(sizes.values())[: list(sizes).index("proprio")])
    gap = float((weights[:, index] - constant * biases).norm() / biases.norm())
    return True if gap < 0.15 else False if gap > 0.7 else None
