"""The student's optimiser."""

from typing import Any

import torch
from torch import Tensor

from tert_zoo.policies.networks.sequence import SequenceNetwork
from tert_zoo.train.imitation.settings import ImitationSettings

_MOMENTUM, _ITERATIONS = 0.9, 5
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.7750, 2.0315  # Jordan et al.'s, which lift small singular values fastest


class StudentOptimizer(torch.optim.AdamW):
    """AdamW, with Muon for the blocks' matrices if the settings ask for it.

    torch's own Muon always computes in bfloat16, which most laptops only emulate.
    """

    def __init__(self, network: SequenceNetwork, settings: ImitationSettings, dtype: torch.dtype) -> None:
        matrices = [weight for weight in network.blocks.parameters() if weight.ndim == 2]
        others = [weight for weight in network.parameters() if not any(weight is matrix for matrix in matrices)]
        groups: list[dict[str, Any]] = [{"params": matrices}, {"params": others, "weight_decay": 0.0}]
        super().__init__(groups, settings.learning_rate, (0.9, 0.99), weight_decay=settings.weight_decay, fused=True)
        self._muon, self._dtype = settings.optimizer == "muon", dtype

    @torch.no_grad()
    def update(self, learning_rate: float) -> None:
        """Apply the gradients, and clear them."""
        for group in self.param_groups:
            group["lr"] = learning_rate
        if self._muon:
            for matrix in self.param_groups[0]["params"]:
                state = self.state[matrix]
                if not state:  # AdamW expects a step count in every state that it loads
                    state.update(step=matrix.new_zeros(()), momentum=torch.zeros_like(matrix))
                state["step"] += 1
                momentum = state["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM)
                direction = _orthogonalise(matrix.grad.lerp(momentum, _MOMENTUM), self._dtype)
                matrix.mul_(1 - learning_rate * self.param_groups[0]["weight_decay"])
                # This scale gives the size of an AdamW update, so that one rate serves both.
                matrix.add_(direction, alpha=-0.2 * learning_rate * max(matrix.shape) ** 0.5)
                matrix.grad = None
        self.step()
        self.zero_grad()


def _orthogonalise(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz iterations."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = ((matrix.T if tall else matrix) / matrix.norm().clamp(min=1e-12)).to(dtype).contiguous()
    if dtype == torch.float32 and 128 <= len(wide) <= wide.shape[1] / 2:  # no faster for other shapes
        wide = _newton_schulz_product(wide @ wide.T) @ wide
    else:
        for _ in range(_ITERATIONS):
            gram = wide @ wide.T
            wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC), wide, beta=_LINEAR)
    return wide.T if tall else wide


def _newton_schulz_product(gram: Tensor) -> Tensor:
    """All the iterations as one factor. It needs only small square products, but more precision than bfloat16 has."""
    product = None
    for left in reversed(range(_ITERATIONS)):
        factor = torch.addmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC)
        factor.diagonal().add_(_LINEAR)
        product = factor if product is None else factor @ product
        if left:
            gram = factor @ gram @ factor
    assert product is not None
    return product
