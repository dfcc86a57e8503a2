"""The kind of PPO, and the wrapper, that each zoo network learns with."""

from dataclasses import asdict
from typing import Any

from gymnasium import spaces
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecExtractDictObs, VecFrameStack

from tert_zoo.policies import PolicyConfig
from tert_zoo.train.recurrent_actor import RecurrentZooActorPolicy
from tert_zoo.train.zoo_actor import ZooActorPolicy

Ppo = PPO | RecurrentPPO
PPO_KINDS = ("mlp", "teacher", "rolldrop", "stacked", "gru")


def zoo_ppo(
    config: PolicyConfig,
    env: VecEnv,
    policy_kwargs: dict[str, Any],
    algorithms: tuple[type[PPO], type[RecurrentPPO]] = (PPO, RecurrentPPO),
    **arguments: Any,
) -> Ppo:
    """An untrained model whose actor is the network that `config` describes."""
    policy_kwargs, (plain, recurrent) = policy_kwargs | {"config": asdict(config)}, algorithms
    if config.architecture["kind"] == "gru":
        return recurrent(RecurrentZooActorPolicy, env, policy_kwargs=policy_kwargs, **arguments)
    return plain(
        ZooActorPolicy, with_frames(env, config.architecture.get("frames", 1)), policy_kwargs=policy_kwargs, **arguments
    )


def with_frames(env: VecEnv, frames: int) -> VecEnv:
    """For an actor that reads the last few observations."""
    if frames == 1:
        return env
    return VecFrameStack(
        VecExtractDictObs(env, "proprio") if isinstance(env.observation_space, spaces.Dict) else env, frames
    )
