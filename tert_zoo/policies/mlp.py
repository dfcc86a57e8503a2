"""Plain multi-layer perceptrons."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import nn

from tert_gym.config import check_choice, check_integer, check_number
from tert_zoo.policies.base import Network

ACTIVATIONS: dict[str, type[nn.Module]] = {
    "elu": nn.ELU,
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "leaky-relu": nn.LeakyReLU,
    "selu": nn.SELU,
    "sigmoid": nn.Sigmoid,
}
MAX_WIDTH = 1_000_000


def mlp(widths: Sequence[int], activation: str = "elu") -> nn.Sequential:
    """Linear layers with the activation between them."""
    check_choice("activation", activation, ACTIVATIONS)
    check_integer("the number of layers", len(widths) - 1, 1, 64)
    for width in widths:
        check_integer("a layer's width", width, 1, MAX_WIDTH)
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), ACTIVATIONS[activation]())]
    return nn.Sequential(*layers[:-1])


class MlpNetwork(Network):
    """What legged_gym and Stable-Baselines3 train. With `input_clip` it normalises as `VecNormalize` does."""

    centre: torch.Tensor
    gain: torch.Tensor

    def __init__(
        self,
        inputs: Mapping[str, int],
        outputs: int,
        hidden: Sequence[int],
        activation: str = "elu",
        input_clip: float | None = None,
    ) -> None:
        super().__init__()
        size = sum(inputs.values())
        self.layers = mlp([size, *hidden, outputs], activation)
        self._input_clip = input_clip
        if input_clip is not None:
            check_number("input_clip", input_clip, 0, float("inf"))
            self.register_buffer("centre", torch.zeros(size))
            self.register_buffer("gain", torch.ones(size))

    def features(self, observation: torch.Tensor) -> torch.Tensor:
        if self._input_clip is None:
            return observation
        return ((observation - self.centre) * self.gain).clamp(-self._input_clip, self._input_clip)

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        return self.layers(self.features(observation))
