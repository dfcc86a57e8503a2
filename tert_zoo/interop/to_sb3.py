"""Turning a zoo policy back into a Stable-Baselines3 model that goes on learning."""

import math
from dataclasses import replace
from typing import Any

from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

from tert_zoo.policies import Policy
from tert_zoo.sb3.adapters import AnyEnv, as_vec_env
from tert_zoo.sb3.description import action_bounds, check_a1_options, describe_a1_task
from tert_zoo.sb3.normalisation import normaliser_of
from tert_zoo.sb3.wrappers import check_wrappers
from tert_zoo.train.zoo_actor import ZooActor
from tert_zoo.train.zoo_ppo import PPO_KINDS, Ppo, zoo_ppo

_UNRECORDED_STD = 0.25
_ROLLOUT_STEPS, _LEAST_ROLLOUT, _MINIBATCHES = 24, 2048, 4
_WARM_UP, _WARM_UP_SHARE = 500, 0.25


def to_sb3(policy: Policy, env: AnyEnv, critic_warm_up: int | None = None, **ppo_arguments: Any) -> Ppo:
    """A `PPO` whose actor is a copy of the policy's network, scaling included. Its critic is new.

    A GRU gets sb3-contrib's `RecurrentPPO`, and a stacked policy gets `env` inside `VecFrameStack`.

    Args:
        policy: one that came from PPO, legged_gym's included.
        env: made with `**policy.env_options`, and giving raw observations.
        critic_warm_up: gradient steps in which only the critic learns, as a random one would spoil the gait.
            By default 500, or a quarter of the first call of `learn` if that is fewer.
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
    policy_kwargs = {
        "log_std_init": math.log(_UNRECORDED_STD),
        "critic_warm_up": _WARM_UP if critic_warm_up is None else critic_warm_up,
    }
    policy_kwargs |= ppo_arguments.pop("policy_kwargs", {})
    options = describe_a1_task(env, config.observation).get("env_options", config.env_options)
    config = replace(config, env_options=options, action_bounds=config.action_bounds and action_bounds(env), scores={})
    algorithms = (_FineTuningPPO, _FineTuningRecurrentPPO) if critic_warm_up is None else (PPO, RecurrentPPO)
    model = zoo_ppo(config, env, policy_kwargs, algorithms, **defaults | ppo_arguments)
    assert isinstance(model.policy, ZooActor)
    model.policy.actor.load_state_dict(policy.network.state_dict())
    if policy.log_std is not None:
        model.policy.log_std.data.copy_(policy.log_std)
    return model


class _ShortensWarmUp:
    """So that even a short first call of `learn` reaches the actor."""

    def learn(self: Any, total_timesteps: int, *arguments: Any, **keywords: Any) -> Any:
        if self._n_updates == 0:
            rollout = self.n_steps * self.n_envs
            updates = math.ceil(total_timesteps / rollout) * self.n_epochs * math.ceil(rollout / self.batch_size)
            warm_up = min(_WARM_UP, int(_WARM_UP_SHARE * updates))
            self.policy.critic_warm_up = self.policy_kwargs["critic_warm_up"] = warm_up
        return super().learn(total_timesteps, *arguments, **keywords)  # type: ignore[misc]


class _FineTuningPPO(_ShortensWarmUp, PPO):
    pass


class _FineTuningRecurrentPPO(_ShortensWarmUp, RecurrentPPO):
    pass


def _check_fits(policy: Policy, env: VecEnv) -> None:
    if normaliser_of(env) is not None:
        raise ValueError("the policy scales its own inputs; drop VecNormalize, or give it norm_obs=False")
    check_a1_options(policy, env, "policy")
    check_wrappers(env)
    policy.config.read(env.observation_space.sample())
    if env.action_space.shape != (shape := policy.config.bounds().shape[1:]):
        raise ValueError(f"the policy's actions have shape {shape}, and the environment takes {env.action_space}")
