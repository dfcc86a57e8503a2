"""Turning a zoo policy back into a Stable-Baselines3 model that goes on learning."""

import math
from dataclasses import replace
from typing import Any

import gymnasium
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from tert_zoo.imitation.collector import as_vec_env
from tert_zoo.imitation.description import check_a1_options
from tert_zoo.policies import Policy
from tert_zoo.train.zoo_actor import ZooActor
from tert_zoo.train.zoo_ppo import PPO_KINDS, Ppo, zoo_ppo

_UNRECORDED_STD = 0.25
_ROLLOUT_STEPS, _LEAST_ROLLOUT, _MINIBATCHES = 24, 2048, 4


def to_sb3(policy: Policy, env: gymnasium.Env | VecEnv, critic_warm_up: int = 500, **ppo_arguments: Any) -> Ppo:
    """A `PPO` whose actor is a copy of the policy's network, scaling included. Its critic is new.

    A GRU gets sb3-contrib's `RecurrentPPO`, and a stacked policy gets `env` inside `VecFrameStack`.

    Args:
        policy: one that came from PPO, legged_gym's included.
        env: made with `**policy.env_options`, and giving raw observations.
        critic_warm_up: gradient steps in which only the critic learns, as a random one would spoil the gait.
        ppo_arguments: any of `PPO`'s. The defaults take small steps.
    """
    config, env = policy.config, as_vec_env(env)
    if config.architecture["kind"] not in PPO_KINDS:
        raise ValueError(
            f"this {config.architecture['kind']!r} policy came from imitation, not from PPO; "
            "fine-tune its teacher, and distil that with `tert train tert`"
        )
    _check_fits(policy, env)
    least_steps = _MINIBATCHES * math.ceil(_LEAST_ROLLOUT / (_MINIBATCHES * env.num_envs))
    steps = ppo_arguments.get("n_steps", max(_ROLLOUT_STEPS, least_steps))
    defaults = {
        "n_steps": steps,
        "batch_size": max(steps * env.num_envs // _MINIBATCHES, 2),
        "n_epochs": 4,
        "learning_rate": 5e-5,
        "target_kl": 0.02,
        "device": "cpu",
    }
    policy_kwargs = {"log_std_init": math.log(_UNRECORDED_STD), "critic_warm_up": critic_warm_up}
    policy_kwargs |= ppo_arguments.pop("policy_kwargs", {})
    model = zoo_ppo(replace(config, scores={}), env, policy_kwargs, **defaults | ppo_arguments)
    assert isinstance(model.policy, ZooActor)
    model.policy.actor.load_state_dict(policy.network.state_dict())
    if policy.log_std is not None:
        model.policy.log_std.data.copy_(policy.log_std)
    return model


def _check_fits(policy: Policy, env: VecEnv) -> None:
    if (normaliser := unwrap_vec_normalize(env)) is not None and normaliser.norm_obs:
        raise ValueError("the policy scales its own inputs; drop VecNormalize, or give it norm_obs=False")
    check_a1_options(policy, env, "policy")
    policy.config.read(env.observation_space.sample())
    if env.action_space.shape != (shape := policy.config.bounds().shape[1:]):
        raise ValueError(f"the policy's actions have shape {shape}, and the environment takes {env.action_space}")
