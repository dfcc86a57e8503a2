"""Muon (Jordan et al. 2024), for PPO and for imitation."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tert_zoo import ranks

_MOMENTUM, _ITERATIONS = 0.9, 5
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.7750, 2.0315  # which lift small singular values fastest
_SMALL = 256  # matrices whose lengths are this close, and their widths half as close, are padded and treated together


class Muon(torch.optim.AdamW):
    """Muon for `matrices`, and AdamW for the other parameters. If not `enabled`, it is AdamW for all.

    torch's own Muon always computes in bfloat16, which most laptops only emulate.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        matrices: Sequence[Tensor],
        learning_rate: float,
        dtype: torch.dtype,
        weight_decay: float = 0.0,
        enabled: bool = True,
    ) -> None:
        others = [weight for weight in parameters if not any(weight is matrix for matrix in matrices)]
        groups: list[dict[str, Any]] = [{"params": matrices}, {"params": others, "weight_decay": 0.0}]
        super().__init__(groups, learning_rate, (0.9, 0.99), weight_decay=weight_decay, fused=True)
        self._dtype, self._batches = dtype, defaultdict(list)
        for matrix in matrices if enabled else ():
            short, long = sorted(matrix.shape)
            self._batches[math.ceil(short / _SMALL * 2), math.ceil(long / _SMALL)].append(matrix)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate, decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
        for matrices in self._batches.values():
            directions = orthogonalise([self._look_ahead(matrix) for matrix in matrices], self._dtype)
            for matrix, direction in zip(matrices, directions, strict=True):
                if decay:
                    matrix.mul_(1 - rate * decay)
                # This scale gives the size of an AdamW update, so that one rate serves both.
                matrix.add_(direction, alpha=-0.2 * rate * max(matrix.shape) ** 0.5)
                matrix.grad = None
        return super().step(closure)

    def _look_ahead(self, matrix: Any) -> Tensor:
        """Nesterov's momentum."""
        state = self.state[matrix]
        if not state:  # AdamW expects a step count in every state that it loads
            state.update(step=matrix.new_zeros(()), momentum=torch.zeros_like(matrix))
        state["step"] += 1
        return matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)


class PolicyMuon(Muon):
    """For an actor and a critic, whose output layers are left to Adam. It follows the mean of the ranks' gradients."""

    def __init__(self, policy: nn.Module, actions: int, dtype: torch.dtype) -> None:
        hidden = [weight for weight in policy.parameters() if weight.ndim == 2 and len(weight) not in (1, actions)]
        super().__init__(policy.parameters(), hidden, 0.0, dtype)

    def step(self, closure: Any = None) -> Any:
        ranks.average_gradients(parameter for group in self.param_groups for parameter in group["params"])
        return super().step(closure)


def orthogonalise(matrices: Sequence[Tensor], dtype: torch.dtype) -> list[Tensor]:
    """Each with its singular values brought near 1, by Newton-Schulz iterations. Padding with zeros changes nothing."""
    shapes = [sorted(matrix.shape) for matrix in matrices]
    wide = matrices[0].new_zeros(len(matrices), *map(max, zip(*shapes, strict=True)), dtype=dtype)

    def own_part(index: int) -> Tensor:
        part = wide[index, : shapes[index][0], : shapes[index][1]]
        return part if part.shape == matrices[index].shape else part.T

    for index, matrix in enumerate(matrices):
        own_part(index).copy_(matrix / matrix.norm().clamp(min=1e-12))
    if dtype == torch.float32 and 128 <= wide.shape[1] <= wide.shape[2] / 2:  # no faster for other shapes
        wide = _newton_schulz_product(wide @ wide.mT) @ wide
    else:
        for _ in range(_ITERATIONS):
            gram = wide @ wide.mT
            wide = torch.baddbmm(wide, torch.baddbmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC), wide, beta=_LINEAR)
    return [own_part(index) for index in range(len(matrices))]


def _newton_schulz_product(gram: Tensor) -> Tensor:
    """All the iterations as one factor. It needs only small square products, but more precision than bfloat16 has."""
    product = None
    for left in reversed(range(_ITERATIONS)):
        factor = torch.baddbmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC)
        factor.diagonal(dim1=1, dim2=2).add_(_LINEAR)
        product = factor if product is None else factor @ product
        if left:
            gram = factor @ gram @ factor
    assert product is not None
    return product
