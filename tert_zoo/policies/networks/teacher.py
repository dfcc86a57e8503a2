"""The privileged teacher's network."""

from collections.abc import Sequence

import torch

from tert_zoo.policies.networks.base import Inputs, Network
from tert_zoo.policies.networks.mirror import Symmetry
from tert_zoo.policies.networks.mlp import mlp
from tert_zoo.policies.networks.scaling import register_scaling, scale


class TeacherNetwork(Network):
    """Equations 4 and 5 of the paper: an encoder turns the privileged values into a latent, read beside `proprio`.

    A symmetric network averages its action with the mirror of its action in the mirrored world, so that it
    treats left and right exactly alike.
    """

    centre: torch.Tensor
    gain: torch.Tensor

    def __init__(
        self,
        inputs: Inputs,
        outputs: int,
        encoder: Sequence[int],
        latent: int,
        hidden: Sequence[int],
        symmetric: bool,
        activation: str = "elu",
    ) -> None:
        super().__init__()
        first, *privileged = inputs
        if first != "proprio" or not privileged:
            raise ValueError(f"a teacher reads 'proprio' and then privileged keys, not {list(inputs)}")
        register_scaling(self, layout := inputs.layout())
        self._own = inputs["proprio"]
        self.encoder = mlp([sum(inputs.values()) - self._own, *encoder, latent], activation)
        self.body = mlp([self._own + latent, *hidden, outputs], activation)
        self._symmetry = Symmetry(layout, outputs, symmetric)

    def features(self, observation: torch.Tensor) -> torch.Tensor:
        return scale(observation, self.centre, self.gain)

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        actions = self.body(self._read(self._symmetry.stacked(self.features(observation))))
        return self._symmetry.merge(actions.unbind())

    def latents(self, observation: torch.Tensor) -> torch.Tensor:
        """(n, latent), followed by the mirrored world's if the network is symmetric."""
        sides = self._symmetry.sides(self.features(observation))
        return torch.cat([self.encoder(side[:, self._own :]) for side in sides], dim=1)

    def _read(self, scaled: torch.Tensor) -> torch.Tensor:
        return torch.cat([scaled[..., : self._own], self.encoder(scaled[..., self._own :].contiguous())], dim=-1)
