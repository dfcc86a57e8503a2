"""A policy, and its folder on disk: config.json and model.safetensors."""

import copy
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
from torch import nn

from tert_gym import robot
from tert_gym.config import Options, check_choice
from tert_zoo.files import json_bytes, read_json_object, write_atomically
from tert_zoo.policies.networks import NETWORKS

FORMAT_VERSION = 1
CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"
# What a policy may ask of the environment. The ground, friction and mass are not its to choose.
POLICY_ENV_OPTIONS = ("privileged", "kp", "kd", "action_limit")
_ACTIONS = len(robot.JOINT_NAMES)


@dataclass(frozen=True)
class PolicyConfig:
    """The content of config.json; docs/policies.md describes each field."""

    architecture: dict[str, Any]
    observation: dict[str, int]
    env_options: dict[str, Any] = field(default_factory=dict)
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


class Policy(nn.Module):
    """A network with Stable-Baselines3's `predict`. Its weights are random unless it was loaded."""

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        self.config = config
        sizes = dict(config.architecture)
        self.network = NETWORKS[sizes.pop("kind")](config.observation, _ACTIONS, **sizes)
        self.log_std = nn.Parameter(torch.zeros(_ACTIONS))
        self._action_limit = Options.parse(config.env_options).action_limit

    @property
    def env_options(self) -> dict[str, Any]:
        """The options that `gym.make` needs for this policy to act."""
        return copy.deepcopy(self.config.env_options)

    def predict(
        self,
        observation: np.ndarray | Mapping[str, np.ndarray],
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, Any]:
        """The (12,) action for one observation, or (n, 12) for a batch, and the state for the next call."""
        inputs = torch.from_numpy(self._flatten(observation)).to(self.log_std.device)
        with torch.inference_mode():
            action = self.network(torch.atleast_2d(inputs))
            if not deterministic:
                action += self.log_std.exp() * torch.randn_like(action)
            action = action.clamp(-self._action_limit, self._action_limit).reshape(*inputs.shape[:-1], _ACTIONS)
        return action.cpu().numpy(), None

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the policy folder. A folder that holds another program's config.json is refused."""
        folder = Path(folder).expanduser()
        if (folder / CONFIG_FILE).exists() and "format_version" not in read_json_object(folder / CONFIG_FILE):
            raise FileExistsError(f"{folder / CONFIG_FILE} is not a policy's; save into another folder")
        config = json_bytes({"format_version": FORMAT_VERSION, **asdict(self.config)})
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / WEIGHTS_FILE, safetensors.torch.save(self.state_dict()))
        write_atomically(folder / CONFIG_FILE, config)

    @classmethod
    def from_folder(cls, folder: Path) -> Self:
        for name in (CONFIG_FILE, WEIGHTS_FILE):
            if not (folder / name).is_file():
                hint = f"; try {folder / 'policy'}" if (folder / "policy").is_dir() else ""
                raise FileNotFoundError(f"{folder} is not a policy folder: it has no {name}{hint}")
        values = read_json_object(folder / CONFIG_FILE)
        if (version := values.pop("format_version", None)) != FORMAT_VERSION:
            raise ValueError(
                f"{folder / CONFIG_FILE} has format_version {version!r}, and this tert-zoo reads {FORMAT_VERSION}; "
                "a higher one needs a newer tert-zoo"
            )
        try:
            config = PolicyConfig(**values)
            weights = safetensors.torch.load_file(folder / WEIGHTS_FILE)
            with torch.device("meta"):  # compares names and sizes without allocating what the config asks for
                cls(config).load_state_dict(weights, assign=True)
        except (TypeError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
            raise ValueError(f"cannot load the policy in {folder}: {' '.join(str(error).split())}") from None
        with torch.random.fork_rng(devices=[]):
            policy = cls(config)
        policy.load_state_dict(weights)
        return policy.eval()

    def _flatten(self, observation: np.ndarray | Mapping[str, np.ndarray]) -> np.ndarray:
        if isinstance(observation, tuple):
            raise ValueError("predict takes an observation, not a tuple; unpack reset(): observation, info = ...")
        given = observation if isinstance(observation, Mapping) else {"proprio": observation}
        fix = f"make the environment with **policy.env_options, here {self.config.env_options}"
        if missing := [key for key in self.config.observation if key not in given]:
            raise ValueError(f"the observation lacks {', '.join(missing)}, which this policy reads; {fix}")
        parts = {key: np.asarray(given[key], dtype=np.float32) for key in self.config.observation}
        batch = next(iter(parts.values())).shape[:-1][:1]
        for key, size in self.config.observation.items():
            if parts[key].shape != (*batch, size):
                raise ValueError(f"observation {key!r} has shape {parts[key].shape}, not {(*batch, size)}; {fix}")
            if not np.isfinite(parts[key]).all():
                raise ValueError(f"observation {key!r} holds NaN or infinity; every value must be finite")
        return np.concatenate(list(parts.values()), axis=-1)
