"""The description of a policy: what it reads, what it gives, and how it was made."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from tert_gym import robot
from tert_gym.checks import check_choice, check_integer
from tert_gym.config import NOMINAL_GAINS, Options
from tert_gym.observations import Layout, Observation
from tert_gym.observations.named import portable_names
from tert_zoo.policies.networks import NETWORKS
from tert_zoo.policies.networks.base import Inputs
from tert_zoo.policies.networks.mlp import MAX_WIDTH

# What a policy may ask of the environment. The ground, friction and mass are not its to choose.
POLICY_ENV_OPTIONS = ("observation", "privileged", "kp", "kd", "action_limit", "measured_only", "clamp_targets")


def policy_env_options(options: Options) -> dict[str, Any]:
    """The `env_options` of a policy that learned under these options: those that depart from the defaults."""
    values = {name: np.array(getattr(options, name)).tolist() for name in POLICY_ENV_OPTIONS}
    if not isinstance(options.observation, str):
        values["observation"] = portable_names(options.observation_terms())
    gains = zip(("kp", "kd"), options.dynamics_ranges()[2:].tolist(), options.nominal_gains, NOMINAL_GAINS, strict=True)
    for name, (low, high), nominal, usual in gains:
        if values[name] is None and nominal != usual:
            values[name] = low if low == high else [low, high]
    return {name: value for name, value in values.items() if value != getattr(Options, name)}


@dataclass(frozen=True)
class PolicyConfig:
    """The content of config.json; docs/policies.md describes each field."""

    architecture: dict[str, Any]
    observation: dict[str, int | list[int]]
    env_options: dict[str, Any] = field(default_factory=dict)
    indices: list[int] | None = None
    action_bounds: list[Any] | None = None
    stochastic: bool = True
    command_range: list[list[float]] | None = None
    recipe: dict[str, Any] | None = None
    seed: int | None = None
    steps: int | None = None
    scores: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("architecture", "observation", "env_options", "scores"):
            if not isinstance(getattr(self, name), dict):
                raise ValueError(f"{name} must be a mapping, not {getattr(self, name)!r}")
        check_choice("architecture kind", self.architecture.get("kind"), NETWORKS)
        for name in self.env_options:
            check_choice("env_options key", name, POLICY_ENV_OPTIONS)
        Options.parse(self.env_options)
        if self.command_range is not None:
            Options(command=self.command_range)
        if not self.observation or self.indices == []:
            raise ValueError("the policy reads nothing; it needs at least one observation key or index")
        for key, shape in self.shapes().items():
            for size in (*shape, math.prod(shape)):
                check_integer(f"the size of observation {key!r}", size, 1, MAX_WIDTH)
        check_integer("the observation's size", total := sum(map(math.prod, self.shapes().values())), 1, MAX_WIDTH)
        for index in self.indices or ():
            check_integer("an observation index", index, 0, total - 1)
        bounds = self.bounds()
        if bounds.shape[:1] != (2,) or not (bounds[0] <= bounds[1]).all():
            raise ValueError(f"action_bounds must be [low, high], not {self.action_bounds!r}")

    @property
    def drives_a1(self) -> bool:
        """Whether the policy is for our environments, and not for some other Gymnasium task."""
        return "proprio" in self.observation and self.bounds().shape[1:] == (len(robot.JOINT_NAMES),)

    def with_env_options(self, changes: Mapping[str, Any]) -> Self:
        """The scores are dropped if anything changes, as they no longer hold."""
        if changes and not self.drives_a1:
            raise ValueError(f"this policy is not for the A1, so it takes no env_options such as {dict(changes)}")
        options = self.env_options | {name: np.array(value).tolist() for name, value in changes.items()}
        if options == self.env_options:
            return self
        bounds = None if "action_limit" in changes else self.action_bounds
        changed = replace(self, env_options=options, action_bounds=bounds, scores={})
        if changes.keys() & {"observation", "privileged"}:
            space, _ = Options.parse(options).spaces()
            shown = {key: part.shape for key, part in getattr(space, "spaces", {"proprio": space}).items()}
            if not self.shapes().items() <= shown.items():
                raise ValueError(f"this policy reads {self.observation}, and with {dict(changes)} it would get {shown}")
        return changed

    def complete_env_options(self) -> dict[str, Any]:
        """`env_options`, with the gains spelt out where an id that gives this observation has others of its own."""
        options = copy.deepcopy(self.env_options)
        if "observation" in policy_env_options(parsed := Options.parse(options)):
            for name, ends in zip(("kp", "kd"), parsed.dynamics_ranges()[2:].tolist(), strict=True):
                options[name] = ends if options.get(name) is None else options[name]
        return options

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each key in one observation."""
        return {key: (size,) if isinstance(size, int) else tuple(size) for key, size in self.observation.items()}

    def layouts(self) -> dict[str, Layout]:
        """The terms of each key that an A1 environment with these `env_options` can give."""
        return Options.parse(self.env_options | {"privileged": True}).layouts()

    def input_sizes(self) -> Inputs:
        """How many values the network reads, key by key."""
        sizes = {key: math.prod(shape) for key, shape in self.shapes().items()}
        return Inputs(sizes if self.indices is None else {"indices": len(self.indices)}, self.layouts())

    def bounds(self) -> np.ndarray:
        """(2, *action shape): the lowest and the highest action."""
        if self.action_bounds is not None:
            return np.array(self.action_bounds, dtype=np.float32)
        limit = Options.parse(self.env_options).action_limit
        return np.outer((-limit, limit), np.ones(len(robot.JOINT_NAMES))).astype(np.float32)

    def read(self, observation: Observation | Mapping[str, np.ndarray]) -> np.ndarray:
        """The network's float32 input: (inputs,) for one observation, and (n, inputs) for a batch."""
        if isinstance(observation, tuple):
            raise ValueError("predict takes an observation, not a tuple; unpack reset(): observation, info = ...")
        shapes = self.shapes()
        first = next(iter(shapes))
        given = observation if isinstance(observation, Mapping) else {first: observation}
        if missing := [key for key in shapes if key not in given]:
            raise ValueError(f"the observation lacks {', '.join(missing)}, which this policy reads{self._advice()}")
        parts = {key: np.asarray(given[key], dtype=np.float32) for key in shapes}
        batch, flat = parts[first].shape[:1] if parts[first].ndim > len(shapes[first]) else (), []
        for key, shape in shapes.items():
            if parts[key].shape != (expected := batch + shape):
                raise ValueError(f"observation {key!r} has shape {parts[key].shape}, not {expected}{self._advice()}")
            flat.append(parts[key].reshape(*batch, math.prod(shape)))
        inputs = np.concatenate(flat, -1)
        if self.indices is not None:
            inputs = inputs[..., self.indices]
        if np.count_nonzero(np.isfinite(inputs)) < inputs.size:
            key = next(key for key, part in parts.items() if not np.isfinite(part).all())
            raise ValueError(f"observation {key!r} holds NaN or infinity; every value must be finite")
        return inputs

    def _advice(self) -> str:
        return f"; make the environment with **policy.env_options, here {self.env_options}" if self.env_options else ""
