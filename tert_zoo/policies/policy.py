"""A policy: a network, its description, and `predict`."""

import hashlib
import json
import os
import uuid
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from tert_gym.config import Options
from tert_zoo.policies.config import PolicyConfig
from tert_zoo.policies.folder import check_weights, read_config, read_weights, write_folder
from tert_zoo.policies.history import History, check_starts, check_state
from tert_zoo.policies.networks import NETWORKS
from tert_zoo.threads import single_torch_thread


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
        self._scored: tuple[dict[str, Any], str] | None = None  # the scores that it came with, and what earned them

    @classmethod
    def with_weights(cls, config: PolicyConfig, weights: Mapping[str, torch.Tensor]) -> Self:
        """A new policy on the CPU, holding a copy of exactly these weights."""
        with torch.random.fork_rng(devices=[]):
            with torch.device("meta"):  # compares names and sizes without allocating what the config asks for
                cls(config).load_state_dict({name: w.detach() for name, w in weights.items()}, assign=True)
            policy = cls(config)
        policy.load_state_dict(weights)
        if config.scores:
            policy._scored = config.scores, policy.fingerprint()
        return policy.eval()

    @property
    def env_options(self) -> dict[str, Any]:
        """The options that `gym.make` needs for this policy to act."""
        return self.config.complete_env_options()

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
        rows, device = values.reshape(-1, values.shape[-1]), self._bounds.device
        check_state(state, self._identity, len(rows))
        starts = check_starts(episode_start, len(rows))
        threads = single_torch_thread() if len(rows) == 1 else nullcontext()  # waking more costs more than they save
        with torch.inference_mode(), threads:
            if self.network.remembers:
                state = state or self.new_history(len(rows))
            own_starts = torch.from_numpy(starts).to(device) if state and np.count_nonzero(starts) else None
            action = self.act(torch.from_numpy(rows).to(device), own_starts, state, deterministic)
        return action.cpu().numpy().reshape(values.shape[:-1] + self._action_shape), state

    def save(self, folder: str | os.PathLike[str], half: bool = False) -> None:
        """Write the policy folder. A folder in which another program has a file of either name is refused.

        `half` rounds the weight matrices to half precision, which halves the file. They load as float32.
        Recorded scores are left out if the weights have changed since, by that rounding or otherwise.
        """
        weights = {name: w.half() if half and w.ndim > 1 else w for name, w in self.state_dict().items()}
        config = self.config
        if self._scored and config.scores is self._scored[0] and _fingerprint(config, weights) != self._scored[1]:
            config = replace(config, scores={})
        write_folder(Path(folder).expanduser(), config, weights)

    def fingerprint(self) -> str:
        """A digest of all that decides its deterministic actions, and of the gains and commands that they are for."""
        return _fingerprint(self.config, self.state_dict())

    @classmethod
    def from_folder(cls, folder: Path) -> Self:
        config, weights = read_config(folder), read_weights(folder)
        try:
            check_weights(weights)
            return cls.with_weights(config, weights)
        except (TypeError, ValueError, RuntimeError) as error:
            raise ValueError(f"cannot load the policy in {folder}: {' '.join(str(error).split())}") from None

    def new_history(self, count: int) -> History:
        ages = torch.zeros(count, dtype=torch.long, device=self._bounds.device)
        return History(
            self._identity, ages, self._bounds.new_zeros(count, self._bounds.shape[1]), self.network.new_memory(count)
        )

    def act(
        self, inputs: torch.Tensor, starts: torch.Tensor | None, history: History | None, deterministic: bool
    ) -> torch.Tensor:
        """`predict` on tensors: (n, inputs) to (n, actions). `history` is None if the network has no memory."""
        if history is None:
            return self._explore_and_clip(self.network(inputs), deterministic)
        ages = history.ages if starts is None else history.ages.masked_fill(starts, 0)
        action = self.network.step(inputs, history.previous_action, ages, history.memory)
        action = self._explore_and_clip(action, deterministic)
        history.ages, history.previous_action = ages + 1, action.clone()
        return action

    def _explore_and_clip(self, action: torch.Tensor, deterministic: bool) -> torch.Tensor:
        if not deterministic and self.log_std is not None:
            action = action + self.log_std.exp() * torch.randn_like(action)
        return action.clamp(*self._bounds.unbind())


def _fingerprint(config: PolicyConfig, weights: Mapping[str, torch.Tensor]) -> str:
    options = Options.parse(config.env_options)
    numbers = config.bounds(), options.dynamics_ranges(), np.array(config.command_range or [], dtype=float)
    facts: tuple[Any, ...] = (
        config.architecture,
        list(config.shapes().items()),
        config.indices,
        *(array.tolist() for array in numbers),
    )
    if isinstance(options.observation, list) or options.measured_only or options.clamp_targets:
        facts += options.observation_terms(), options.measured_only, options.clamp_targets
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True, default=lambda value: value.tolist()).encode())
    for name in sorted(weights.keys() - {"log_std"}):
        digest.update(weights[name].detach().to("cpu", torch.float32).contiguous().numpy().data)
    return digest.hexdigest()
