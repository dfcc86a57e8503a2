"""Plain multi-layer perceptrons."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import nn

from tert_gym.checks import check_choice, check_integer, check_number
from tert_zoo.policies.networks.base import Network
from tert_zoo.policies.networks.linear import Linear

ACTIVATIONS: dict[str, type[nn.Module]] = {
    "elu": nn.ELU,
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "leaky-relu": nn.LeakyReLU,
    "selu": nn.SELU,
    "sigmoid": nn.Sigmoid,
    "silu": nn.SiLU,
    "gelu": nn.GELU,
    "mish": nn.Mish,
}
# The name and the default of the parameter, for each activation that has one. It is the constructor's first.
ACTIVATION_PARAMETERS: dict[str, tuple[str, float | str]] = {
    "elu": ("alpha", 1.0),
    "leaky-relu": ("negative_slope", 0.01),
    "gelu": ("approximate", "none"),
}
MAX_WIDTH = 1_000_000


def mlp(widths: Sequence[int], activation: str = "elu", parameter: float | str | None = None) -> nn.Sequential:
    """Linear layers with the activation between them."""
    check_choice("activation", activation, ACTIVATIONS if parameter is None else ACTIVATION_PARAMETERS)
    if activation == "gelu":
        check_choice("activation_parameter", parameter, (None, "tanh"))
    elif parameter is not None:
        check_number("activation_parameter", parameter, -100, 100)
    check_integer("the number of layers", len(widths) - 1, 1, 64)
    for width in widths:
        check_integer("a layer's width", width, 1, MAX_WIDTH)
    arguments = () if parameter is None else (parameter,)
    layers = [layer for pair in pairwise(widths) for layer in (Linear(*pair), ACTIVATIONS[activation](*arguments))]
    return nn.Sequential(*layers[:-1])


def describe_activation(module: nn.Module) -> tuple[str, float | str | None]:
    """Its name, and its parameter unless that is the default."""
    names = {kind: name for name, kind in ACTIVATIONS.items()}
    if type(module) not in names:
        choices = ", ".join(kind.__name__ for kind in names)
        raise ValueError(f"cannot convert {type(module).__name__} as an activation; choose from {choices}")
    attribute, default = ACTIVATION_PARAMETERS.get(name := names[type(module)], ("", None))
    return name, None if (value := getattr(module, attribute, None)) == default else value


class MlpNetwork(Network):
    """What rsl_rl and Stable-Baselines3 train.

    With `input_clip` it normalises as `VecNormalize` does. With `squash` it ends as SAC does, in a tanh that spans the
    actions' bounds, after any `output_clip`.
    """

    centre: torch.Tensor
    gain: torch.Tensor
    middle: torch.Tensor
    reach: torch.Tensor

    def __init__(
        self,
        inputs: Mapping[str, int],
        outputs: int,
        hidden: Sequence[int],
        activation: str = "elu",
        input_clip: float | None = None,
        activation_parameter: float | str | None = None,
        squash: bool = False,
        output_clip: float | None = None,
    ) -> None:
        super().__init__()
        size = sum(inputs.values())
        self.layers = mlp([size, *hidden, outputs], activation, activation_parameter)
        self._input_clip, self._squash, self._output_clip = input_clip, squash, output_clip
        check_choice("squash", squash, (False, True))
        if squash:
            self.register_buffer("middle", torch.zeros(outputs))
            self.register_buffer("reach", torch.ones(outputs))
        if output_clip is not None:
            check_number("output_clip", output_clip, 0, float("inf"))
        if input_clip is not None:
            check_number("input_clip", input_clip, 0, float("inf"))
            self.register_buffer("centre", torch.zeros(size))
            self.register_buffer("gain", torch.ones(size))

    def features(self, observation: torch.Tensor) -> torch.Tensor:
        if self._input_clip is None:
            return observation
        return ((observation - self.centre) * self.gain).clamp(-self._input_clip, self._input_clip)

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        output = self.layers(self.features(observation))
        if self._output_clip is not None:
            output = output.clamp(-self._output_clip, self._output_clip)
        return self.middle + self.reach * output.tanh() if self._squash else output
