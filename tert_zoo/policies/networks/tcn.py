"""A temporal convolution network, laid out as RMA's adaptation module."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from tert_gym.checks import check_integer, check_number
from tert_zoo.policies.networks.base import Memory
from tert_zoo.policies.networks.linear import Linear
from tert_zoo.policies.networks.sequence import SequenceNetwork, dropped, full_precision

_LATER_KERNELS = (5, 5, 3)


def check_tcn_sizes(width: int, context: int, dropout: float) -> None:
    check_integer("width", width, 1, 8192)
    check_integer("a TCN's context", context, 12, 256)
    check_number("dropout", dropout, 0, 0.9)


class TCN(SequenceNetwork):
    """Four residual, causal convolutions over exactly `context` steps.

    RMA's strides are dilations here, which gives an output at every step and lets each layer cache its inputs.
    With 50 steps the kernels are 10, 5, 5 and 3, and the last three take every fourth step.
    """

    def __init__(
        self,
        inputs: Mapping[str, int],
        outputs: int,
        width: int,
        context: int,
        dropout: float,
        targets: int | None = None,
    ) -> None:
        super().__init__(inputs, outputs, targets)
        check_tcn_sizes(width, context, dropout)
        self._dropout = dropout
        self.embed = Linear(sum(inputs.values()) + outputs, width)
        later = [_Convolution(width, kernel, context // 12) for kernel in _LATER_KERNELS]
        layers = [_Convolution(width, context - sum(layer.reach for layer in later), 1), *later]
        self.blocks, self._reaches = nn.ModuleList(layers), [layer.reach for layer in layers]
        self.head = Linear(width, targets or outputs)

    def forward(self, observations: Tensor, previous_actions: Tensor, ages: Tensor) -> Tensor:
        dropout = self._dropout if self.training else 0.0
        return self._run(observations, previous_actions, ages, self.new_memory(len(ages)), dropout)

    def new_memory(self, count: int) -> Memory:
        zeros, width = self.head.weight.new_zeros, self.head.in_features
        return {f"inputs_{layer}": zeros(count, reach, width) for layer, reach in enumerate(self._reaches)}

    def step(self, observation: Tensor, previous_action: Tensor, age: Tensor, memory: Memory) -> Tensor:
        return self._run(observation[:, None], previous_action[:, None], age[:, None], memory, 0.0)[:, 0]

    def _run(
        self, observations: Tensor, previous_actions: Tensor, ages: Tensor, memory: Memory, dropout: float
    ) -> Tensor:
        with full_precision(ages):
            observations, actions = self._normalise(observations, previous_actions)
            values = functional.leaky_relu(
                self.embed(torch.cat([observations, actions * (ages > 0)[..., None]], dim=2))
            )
        for name, block in zip(list(memory), self.blocks, strict=True):
            known = torch.cat([memory[name], values], dim=1)
            memory[name] = known[:, ages.shape[1] :]
            values = values + dropped(block(known, ages), dropout)
        with full_precision(ages):
            return self._denormalise(self.head(values))


class _Convolution(nn.Module):
    """Reads zeros from before the episode's start."""

    _lags: Tensor

    def __init__(self, width: int, kernel: int, dilation: int) -> None:
        super().__init__()
        self.reach = (kernel - 1) * dilation
        self.mix = Linear(kernel * width, width)
        self.register_buffer("_lags", dilation * torch.arange(kernel), persistent=False)

    def forward(self, known: Tensor, ages: Tensor) -> Tensor:
        """`known` is (n, reach + steps, width)."""
        places = torch.arange(self.reach, known.shape[1], device=known.device)[:, None] - self._lags
        taps = known.index_select(1, places.flatten()) * (ages[..., None] >= self._lags).reshape(ages.shape[0], -1, 1)
        return functional.leaky_relu(self.mix(taps.reshape(*ages.shape, -1)))
