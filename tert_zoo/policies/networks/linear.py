"""A linear layer that `predict` runs faster on a CPU."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from tert_gym.compiling import Kernel

_LARGE = 60_000  # weights; with fewer, the call costs more than the arithmetic
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


class Linear(nn.Linear):
    """torch's default is slow for one robot's tokens, whose cost is reading the weights, and on AMD's processors."""

    def forward(self, inputs: Tensor) -> Tensor:
        weight, bias = self._parameters["weight"], self._parameters["bias"]
        assert weight is not None and bias is not None
        is_large = self.in_features * self.out_features >= _LARGE
        if is_large and _is_predicting() and inputs.is_cpu and inputs.dtype == weight.dtype == torch.float32:
            if inputs.numel() <= 2 * self.in_features:
                rows = inputs.numpy().reshape(-1, self.in_features)
                outputs = np.empty((len(rows), self.out_features), dtype=np.float32)
                _two_rows(np.ascontiguousarray(rows), weight.numpy(), bias.numpy(), outputs)
                return torch.from_numpy(outputs.reshape(*inputs.shape[:-1], self.out_features))
            if _HAS_ONEDNN:
                return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
        return nn.functional.linear(inputs, weight, bias)


def _is_predicting() -> bool:
    return (
        not torch.compiler.is_compiling() and torch.is_inference_mode_enabled() and not torch.is_autocast_enabled("cpu")
    )


@partial(Kernel, reorder_sums=True)
def _two_rows(inputs: np.ndarray, weight: np.ndarray, bias: np.ndarray, outputs: np.ndarray) -> None:
    """Or one, or none."""
    for unit in range(len(weight) if len(inputs) else 0):
        first = last = np.float32(0)
        for index in range(weight.shape[1]):
            first += weight[unit, index] * inputs[0, index]
            last += weight[unit, index] * inputs[-1, index]
        outputs[0, unit], outputs[-1, unit] = bias[unit] + first, bias[unit] + last
