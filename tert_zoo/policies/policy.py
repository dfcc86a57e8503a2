"""A policy, and its folder on disk: config.json and model.safetensors."""

import copy
import os
import uuid
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
from torch import nn

from tert_zoo.files import json_bytes, read_json_object, write_atomically
from tert_zoo.policies.config import PolicyConfig
from tert_zoo.policies.gpt import GPT
from tert_zoo.policies.history import History, check_starts, check_state
from tert_zoo.policies.networks import NETWORKS

FORMAT_VERSION = 1
CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"


class Policy(nn.Module):
    """A network with Stable-Baselines3's `predict`. Its weights are random unless it was loaded."""

    _bounds: torch.Tensor

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        self.config = config
        bounds, sizes = config.bounds(), dict(config.architecture)
        self._action_shape = bounds.shape[1:]
        self.register_buffer("_bounds", torch.tensor(bounds.reshape(2, -1)), persistent=False)
        self.network = NETWORKS[sizes.pop("kind")](config.input_sizes(), bounds[0].size, **sizes)
        self.log_std = nn.Parameter(torch.zeros(bounds[0].size)) if config.stochastic else None
        self._identity = uuid.uuid4().hex

    @classmethod
    def with_weights(cls, config: PolicyConfig, weights: Mapping[str, torch.Tensor]) -> Self:
        """A new policy on the CPU, holding a copy of exactly these weights."""
        with torch.random.fork_rng(devices=[]):
            policy = cls(config)
        policy.load_state_dict(weights)
        return policy.eval()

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
        """The action for one observation, or n actions for a batch, and the state for the next call.

        `state` is consumed: keep only the returned one. `episode_start` (n,) forgets the history of its true rows.
        """
        values = self.config.read(observation)
        inputs = torch.atleast_2d(torch.from_numpy(values)).to(self._bounds.device)
        check_state(state, self._identity, len(inputs))
        with torch.inference_mode():
            if isinstance(self.network, GPT):
                starts = torch.from_numpy(check_starts(episode_start, len(inputs))).to(inputs.device)
                state = state or self._new_history(self.network, len(inputs))
                ages = state.ages.masked_fill(starts, 0)
                action = self.network.step(inputs, state.previous_action, ages, state.memory)
                action = self._explore_and_clip(action, deterministic)
                state.ages, state.previous_action = ages + 1, action.clone()
            else:
                action = self._explore_and_clip(self.network(inputs), deterministic)
        return action.reshape(values.shape[:-1] + self._action_shape).cpu().numpy(), state

    def save(self, folder: str | os.PathLike[str], half: bool = False) -> None:
        """Write the policy folder. A folder that holds another program's config.json is refused.

        `half` rounds the weight matrices to half precision, which halves the file. They load as float32.
        """
        folder = Path(folder).expanduser()
        if (folder / CONFIG_FILE).exists() and "format_version" not in read_json_object(folder / CONFIG_FILE):
            raise FileExistsError(f"{folder / CONFIG_FILE} is not a policy's; save into another folder")
        config = json_bytes({"format_version": FORMAT_VERSION, **asdict(self.config)})
        weights = {name: w.half() if half and w.ndim > 1 else w for name, w in self.state_dict().items()}
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / WEIGHTS_FILE, safetensors.torch.save(weights))
        write_atomically(folder / CONFIG_FILE, config)

    @classmethod
    def from_folder(cls, folder: Path) -> Self:
        for name in (CONFIG_FILE, WEIGHTS_FILE):
            if not (folder / name).is_file():
                inner = [path for path in (folder / "policy", folder / "tert/policy") if path.is_dir()]
                hint = f"; try {inner[0]}" if inner else ""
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
        return cls.with_weights(config, weights)

    def _new_history(self, network: GPT, count: int) -> History:
        ages = torch.zeros(count, dtype=torch.long, device=self._bounds.device)
        return History(
            self._identity, ages, self._bounds.new_zeros(count, self._bounds.shape[1]), network.new_memory(count)
        )

    def _explore_and_clip(self, action: torch.Tensor, deterministic: bool) -> torch.Tensor:
        if self.log_std is not None and not deterministic:
            action = action + self.log_std.exp() * torch.randn_like(action)
        return action.clamp(*self._bounds)
