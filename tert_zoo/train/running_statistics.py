"""Normalising a network's inputs by their running mean and variance, as raisimGym does."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tert_zoo import ranks

_LEAST_VARIANCE = 1e-8


class RunningStatistics(nn.Module):
    """Of some columns of the observation. A trained policy needs none, as they fold into its first layer."""

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, columns: Sequence[int]) -> None:
        super().__init__()
        self._columns = list(columns)
        self.register_buffer("count", torch.zeros((), dtype=torch.long))
        self.register_buffer("mean", torch.zeros(len(columns)))
        self.register_buffer("variance", torch.ones(len(columns)))

    def forward(self, values: Tensor) -> Tensor:
        """(n, columns)."""
        return (values - self.mean) * self._gain()

    def update(self, observations: Tensor) -> None:
        """With (n, size) whole observations, equally many on each rank."""
        means = observations.mean(dim=0)  # on a CPU, torch's `var_mean` is several times slower than two passes
        own = torch.stack([(observations - means).square_().mean(dim=0), means])[:, self._columns].cpu()
        for variance, mean in (each.to(self.mean.device) for each in ranks.gather(own)):
            self.count += 1
            share, gap = 1 / self.count, mean - self.mean
            self.mean += share * gap
            self.variance += share * (variance + (1 - share) * gap**2 - self.variance)

    @torch.no_grad()
    def folded_into(self, weights: dict[str, Tensor], layer: str) -> dict[str, Tensor]:
        """`weights`, with a linear layer that takes its first inputs raw where it took them normalised."""
        weight, size = weights[f"{layer}.weight"].clone(), len(self._columns)
        weight[:, :size] *= self._gain()
        bias = weights[f"{layer}.bias"] - (weight[:, :size].double() @ self.mean.double()).float()
        return weights | {f"{layer}.weight": weight, f"{layer}.bias": bias}

    def _gain(self) -> Tensor:
        return (self.variance + _LEAST_VARIANCE).rsqrt()
