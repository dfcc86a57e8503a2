"""The fixed scaling of an observation's terms. Running statistics would break the mirror symmetry."""

import torch
from torch import nn

from tert_gym.observations import Layout

_CLIP = 5.0


def register_scaling(network: nn.Module, layout: Layout, frames: int = 1) -> None:
    """Gives it the buffers `centre` and `gain`, which are saved with its weights."""
    facts = {"centre": layout.each(lambda term: term.centre), "gain": layout.each(lambda term: term.gain)}
    for name, values in facts.items():
        network.register_buffer(name, torch.tensor(values, dtype=torch.float32).repeat(frames))


def scale(values: torch.Tensor, centre: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
    return ((values - centre) * gain).clamp_(-_CLIP, _CLIP)
