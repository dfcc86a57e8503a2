"""ELU by lookup: bfloat16 has only 65,536 values, and a CPU reads a table faster than it exponentiates."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tert_gym.compiling import Kernel


def tabulate_elus(network: nn.Module) -> None:
    """In place. The network's outputs and gradients stay as they were."""
    for name, child in list(network.named_children()):
        if type(child) is nn.ELU and child.alpha == 1:
            setattr(network, name, _TabulatedElu())
        else:
            tabulate_elus(child)


class _TabulatedElu(nn.ELU):
    def forward(self, inputs: Tensor) -> Tensor:
        return _Lookup.apply(inputs) if inputs.is_cpu and inputs.dtype == torch.bfloat16 else super().forward(inputs)


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor) -> Tensor:
        context.save_for_backward(inputs)
        outputs = inputs.new_empty(inputs.shape)
        _look_up(_table(), _bits(inputs), _bits(outputs))
        return outputs

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return torch.ops.aten.elu_backward(gradients[0], 1, 1, 1, False, context.saved_tensors[0])


@cache
def _table() -> np.ndarray:
    every_value = torch.from_numpy(np.arange(2**16, dtype=np.uint16)).view(torch.bfloat16)
    return _bits(nn.functional.elu(every_value))


def _bits(values: Tensor) -> np.ndarray:
    return values.view(torch.uint16).numpy().ravel()


@Kernel
def _look_up(table: np.ndarray, keys: np.ndarray, found: np.ndarray) -> None:
    for index in range(len(keys)):
        found[index] = table[keys[index]]
