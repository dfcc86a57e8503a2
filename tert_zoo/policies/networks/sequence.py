"""What the networks that learn by imitation share: statistics of their data, and a pass over whole sequences."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from tert_zoo.policies.networks.base import Network

_INPUT_CLIP = 20.0  # standard deviations


class SequenceNetwork(Network):
    """Its output is the action, unless `targets` gives the size of something else to estimate.

    `forward(observations, previous_actions, ages)` gives the (n, steps, outputs) of whole sequences, which may hold
    several episodes:
        observations: (n, steps, inputs), raw.
        previous_actions: (n, steps, actions), each taken just before that observation; ignored at age 0.
        ages: (n, steps), how many steps of the same episode precede each step in its sequence.
    """

    remembers = True
    blocks: nn.ModuleList  # whose matrices Muon trains
    observation_mean: Tensor
    observation_std: Tensor
    action_mean: Tensor
    action_std: Tensor

    def __init__(self, inputs: Mapping[str, int], actions: int, targets: int | None) -> None:
        super().__init__()
        self.output_name = "action" if targets is None else "target"
        sizes = {"observation": sum(inputs.values()), "action": actions, self.output_name: targets or actions}
        for name, size in sizes.items():
            self.register_buffer(f"{name}_mean", torch.zeros(size))
            self.register_buffer(f"{name}_std", torch.ones(size))

    def _normalise(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        return (
            ((observations - self.observation_mean) / self.observation_std).clamp(-_INPUT_CLIP, _INPUT_CLIP),
            ((actions - self.action_mean) / self.action_std).clamp(-_INPUT_CLIP, _INPUT_CLIP),
        )

    def _denormalise(self, output: Tensor) -> Tensor:
        return torch.addcmul(
            getattr(self, f"{self.output_name}_mean"), getattr(self, f"{self.output_name}_std"), output
        )


def full_precision(tensor: Tensor) -> AbstractContextManager[Any]:
    """Turns off any autocast on its device."""
    device = "cpu" if tensor.is_cpu else tensor.device.type
    return torch.autocast(device, enabled=False) if torch.is_autocast_enabled(device) else nullcontext()


def dropped(values: Tensor, probability: float) -> Tensor:
    return nn.functional.dropout(values, probability) if probability else values
