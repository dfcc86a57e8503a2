"""Turning a model trained with Stable-Baselines3 into a zoo policy."""

import logging
import math
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from tert_zoo.interop.sb3_networks import input_keys, read_actor, read_statistics
from tert_zoo.policies import Policy, PolicyConfig
from tert_zoo.sb3.actor import Sb3Actor
from tert_zoo.sb3.description import a1_options, acting_options, action_bounds, describe_a1_task, describe_policy
from tert_zoo.train.teacher_policy import TeacherPolicy
from tert_zoo.train.zoo_actor import ZooActor

_CHECKED_SPREADS, _CHECKED_BATCH, _TOLERANCE = (0.1, 0.5, 1, 3, 10), 32, 2e-3


def from_sb3(model: BaseAlgorithm, env: VecEnv | None = None) -> Policy:
    """A copy of a model's actor, as a zoo policy that reads raw observations, and is checked to act alike.

    Args:
        model: PPO, A2C, SAC, TD3 or DDPG with `MlpPolicy` or `MultiInputPolicy`; PPO or A2C with `RollDropPolicy` or
            `TeacherPolicy`; or one from `to_sb3`.
        env: gives the `VecNormalize` statistics, if any, and an A1's `env_options`. By default the model's own.
    """
    source = Sb3Actor(model, env := _checked_env(model, env))
    bounds = action_bounds(env)
    actor, env, steps = model.policy, source.env, _steps(model)
    assert env is not None
    if isinstance(actor, ZooActor):
        policy = _tuned(actor, env, steps, bounds)
    elif isinstance(actor, TeacherPolicy):
        policy = actor.to_zoo(**describe_a1_task(env, actor.inputs), steps=steps)
    else:
        architecture, weights = read_actor(actor)
        fields = describe_policy(env, keys := input_keys(actor))
        if source.normaliser is not None:
            architecture["input_clip"] = float(source.normaliser.clip_obs)
            weights |= read_statistics(source.normaliser, keys)
        config = PolicyConfig(architecture, **fields, stochastic="log_std" in weights, steps=steps)
        policy = Policy.with_weights(config, weights)
    _check_actions(policy, source, type(actor).__name__)
    return policy


def _checked_env(model: BaseAlgorithm, env: VecEnv | None) -> VecEnv:
    own = model.get_env()
    if (env := env or own) is None:
        raise ValueError("the model has no environment; give it the one it learned in: PPO.load(path, env)")
    if not isinstance(env, VecEnv):
        raise ValueError(f"from_sb3 takes a VecEnv, not {env!r}; give a single environment to PPO.load(path, env)")
    if (env.observation_space, env.action_space) != (model.observation_space, model.action_space):
        raise ValueError(
            f"the model acts from {model.observation_space} to {model.action_space}, and this environment "
            f"from {env.observation_space} to {env.action_space}; give the one it learned in"
        )
    if own is not None and model._last_obs is not None:  # it has learned in its own
        learned, given = (options and acting_options(options) for options in map(a1_options, (own, env)))
        if learned != given:
            raise ValueError(f"the model learned with the options {learned}, and this environment has {given}")
    return env


def _steps(model: BaseAlgorithm) -> int | None:
    """Each call of `learn` starts the model's own count again, but not that of its updates."""
    if not isinstance(model, OnPolicyAlgorithm):
        return model.num_timesteps
    by_updates = math.ceil(model._n_updates / getattr(model, "n_epochs", 1)) * model.n_steps * model.n_envs
    if by_updates <= model.num_timesteps:
        return model.num_timesteps
    return by_updates if getattr(model, "target_kl", None) is None else None  # which cuts updates short


def _tuned(actor: ZooActor, env: VecEnv, steps: int | None, bounds: list[Any]) -> Policy:
    """It is described by where it has learned since, and keeps the commands that it knew before."""
    was = actor.config
    now: dict[str, Any] = describe_a1_task(env, was.observation)
    if was.action_bounds is not None:
        now["action_bounds"] = bounds
    if not actor.has_learned():
        if steps != 0:
            logging.getLogger(__name__).warning(
                "the actor is unchanged: so far only its critic has learned. Learn for longer, or lower critic_warm_up"
            )
        return actor.to_zoo(**now | {"command_range": was.command_range})
    if was.command_range is not None and "command_range" in now:
        ends = np.hstack([was.command_range, now["command_range"]])
        now["command_range"] = np.column_stack([ends.min(axis=1), ends.max(axis=1)]).tolist()
    total = None if was.steps is None or steps is None else was.steps + steps
    return actor.to_zoo(**now, steps=total, recipe=None, seed=None)


def _check_actions(policy: Policy, source: Sb3Actor, name: str) -> None:
    """On made-up observations, spread about those that the model is used to."""
    assert source.env is not None
    space, rng, states = source.env.observation_space, np.random.default_rng(0), [None, None]

    def draw(part: spaces.Space, spread: float) -> np.ndarray:
        return rng.normal(0, spread, (_CHECKED_BATCH, *(part.shape or ()))).astype(np.float32)

    for spread in _CHECKED_SPREADS:
        seen: Any
        seen = (
            {k: draw(part, spread) for k, part in space.items()}
            if isinstance(space, spaces.Dict)
            else draw(space, spread)
        )
        if source.normaliser is not None:
            seen = _as_float32(source.normaliser.unnormalize_obs(seen))
        starts = np.full(_CHECKED_BATCH, states[0] is None)
        expected, states[0] = source.predict(seen, states[0], starts, deterministic=True)
        action, states[1] = policy.predict(seen, states[1], starts, deterministic=True)
        if (gap := np.abs(action - expected).max()) > _TOLERANCE * np.abs(expected).max() + 1e-6:
            raise ValueError(
                f"cannot convert this {name}: a zoo policy with its weights differs from it by {gap:.2g}, "
                "so it computes its actions in a way of its own"
            )


def _as_float32(observation: Any) -> Any:
    if isinstance(observation, dict):
        return {key: value.astype(np.float32) for key, value in observation.items()}
    return observation.astype(np.float32)
