"""The student's optimiser."""

from typing import Any

import torch
from torch import Tensor

from tert_zoo.imitation.settings import ImitationSettings
from tert_zoo.policies.sequence import SequenceNetwork

_MOMENTUM = 0.9
_QUINTIC = (3.4445, -4.7750, 2.0315)  # Jordan et al.'s, which lifts small singular values fastest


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
    """The matrix with its singular values brought near 1, by five Newton-Schulz iterations."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = ((matrix.T if tall else matrix) / matrix.norm().clamp(min=1e-12)).to(dtype).contiguous()
    linear, cubic, quintic = _QUINTIC
    for _ in range(5):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), wide, beta=linear)
    return wide.T if tall else wide
