"""What an environment means for a policy: the values that it reads, its action bounds and its A1 options."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from tert_gym.checks import as_numbers, check_choice
from tert_gym.config import Options
from tert_gym.state import DYNAMICS_LIMITS
from tert_zoo.policies.config import policy_env_options

Observe = str | int | Iterable[str] | Iterable[int] | Mapping[str, Iterable[int]] | None


def describe_policy(env: VecEnv, observe: Observe) -> dict[str, Any]:
    """Fields of the `PolicyConfig` of a policy that learns in `env`."""
    fields = _reading(env.observation_space, observe, "observation" if a1_options(env) is None else "proprio")
    return fields | describe_a1_task(env, fields["observation"]) | {"action_bounds": action_bounds(env)}


def action_bounds(env: VecEnv) -> list[Any]:
    actions = env.action_space
    if not (isinstance(actions, spaces.Box) and np.issubdtype(actions.dtype, np.floating)):
        raise ValueError(f"the policy needs a Box of continuous actions, and this environment has {actions}")
    largest = np.finfo(np.float32).max
    return np.array([actions.low, actions.high], dtype=float).clip(-largest, largest).tolist()


def narrowed(bounds: list[Any], given: Any) -> list[Any]:
    """What both allow."""
    own, wanted = np.array(bounds), as_numbers("action_bounds", given)
    if wanted.shape != own.shape:
        raise ValueError(f"action_bounds must be [low, high], of shape {own.shape}, not {given!r}")
    return wanted.clip(*own).tolist()


def describe_a1_task(env: VecEnv, keys: Iterable[str]) -> dict[str, Any]:
    """The `env_options` and `command_range` of a policy that reads these keys, if `env` is one of ours."""
    if (options := a1_options(env)) is None:
        return {}
    privileged = {"privileged": True} if list(keys) != ["proprio"] else {}
    return {"env_options": privileged | acting_options(options), "command_range": options.command_ranges().tolist()}


def a1_options(env: VecEnv) -> Options | None:
    """The options of one of our environments, however it is wrapped; None for any other."""
    return env.get_attr("task_options", [0])[0] if env.has_attr("task_options") else None


def check_a1_options(policy: Any, env: VecEnv, role: str) -> None:
    """A policy that needs gains of its own acts wrongly with any others."""
    if (options := a1_options(env)) is None:
        return
    needed, given = getattr(policy, "env_options", {}), acting_options(options)
    wanted = Options.parse(needed)
    for name, value in acting_options(wanted).items():
        if not np.array_equal(_in_effect(options, name), _in_effect(wanted, name)):
            raise ValueError(
                f"the {role} does not fit the environment: it needs {name}={value}, "
                f"not {given.get(name, getattr(options, name))}; "
                f"make the environment with **{role}.env_options, here {needed}"
            )


def _in_effect(options: Options, name: str) -> Any:
    if name in DYNAMICS_LIMITS:
        return options.dynamics_ranges()[list(DYNAMICS_LIMITS).index(name)]
    return options.observation_terms() if name == "observation" else getattr(options, name)


def acting_options(options: Options) -> dict[str, Any]:
    """Those that depart from the defaults, and change what an observation or an action means."""
    return {name: value for name, value in policy_env_options(options).items() if name != "privileged"}


def _reading(space: spaces.Space, observe: Observe, bare_name: str) -> dict[str, Any]:
    chosen: list[Any] | None = None
    if observe is not None:
        chosen = list(observe) if isinstance(observe, Iterable) and not isinstance(observe, str) else [observe]
    if isinstance(space, spaces.Dict):
        if chosen is None:
            raise ValueError(f"say what the student sees with observe=[...]; choose from {', '.join(map(repr, space))}")
        for key in chosen:
            check_choice("observation key", key, space.keys())
        reading: dict[str, Any] = {
            "observation": {key: _shape(space[key], f"observation key {key!r}") for key in chosen}
        }
        if not isinstance(observe, Mapping):
            return reading
        sizes = [spaces.flatdim(space[key]) for key in chosen]
        parts = (_indices(observe[key], size, f"the key {key!r}") for key, size in zip(chosen, sizes, strict=True))
        return reading | {"indices": [sum(sizes[:at]) + index for at, part in enumerate(parts) for index in part]}
    reading = {"observation": {bare_name: _shape(space, "the observation")}}
    if chosen is None:
        return reading
    return reading | {"indices": _indices(chosen, spaces.flatdim(space), "the observation")}


def _indices(given: Any, size: int, name: str) -> list[int]:
    chosen = list(given) if isinstance(given, Iterable) else [given]
    if not all(
        isinstance(index, Integral) and not isinstance(index, bool) and 0 <= int(index) < size for index in chosen
    ):
        raise ValueError(f"{name} is a Box, so observe takes indices from 0 to {size - 1}, not {given!r}")
    return [int(index) for index in chosen]


def _shape(space: spaces.Space, name: str) -> int | list[int]:
    if not isinstance(space, spaces.Box):
        raise ValueError(f"the policy reads Box values, and {name} is {space}")
    return space.shape[0] if len(space.shape) == 1 else list(space.shape)
