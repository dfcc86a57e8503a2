"""The privileged teacher's network."""

from collections.abc import Mapping, Sequence

import torch

from tert_zoo.policies import mirror
from tert_zoo.policies.base import Network
from tert_zoo.policies.mlp import mlp
from tert_zoo.policies.scaling import centre_and_gain, scale


class TeacherNetwork(Network):
    """Equations 4 and 5 of the paper: an encoder turns the privileged values into a latent, read beside `proprio`.

    A symmetric network averages its action with the mirror of its action in the mirrored world, so that it
    treats left and right exactly alike.
    """

    centre: torch.Tensor
    gain: torch.Tensor

    def __init__(
        self,
        inputs: Mapping[str, int],
        outputs: int,
        encoder: Sequence[int],
        latent: int,
        hidden: Sequence[int],
        symmetric: bool,
    ) -> None:
        super().__init__()
        first, *privileged = inputs
        if first != "proprio" or not privileged:
            raise ValueError(f"a teacher reads 'proprio' and then privileged keys, not {list(inputs)}")
        for name, values in zip(("centre", "gain"), centre_and_gain(inputs), strict=True):
            self.register_buffer(name, values)
        self._own = inputs["proprio"]
        self.encoder = mlp([sum(inputs.values()) - self._own, *encoder, latent])
        self.body = mlp([self._own + latent, *hidden, outputs])
        self._symmetry = mirror.Symmetry(inputs, outputs, symmetric)

    def features(self, observation: torch.Tensor) -> torch.Tensor:
        return scale(observation, self.centre, self.gain)

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        sides = self._symmetry.sides(self.features(observation))
        return self._symmetry.merge([self.body(self._read(side)) for side in sides])

    def latents(self, observation: torch.Tensor) -> torch.Tensor:
        """(n, latent), followed by the mirrored world's if the network is symmetric."""
        sides = self._symmetry.sides(self.features(observation))
        return torch.cat([self.encoder(side[:, self._own :]) for side in sides], dim=1)

    def _read(self, scaled: torch.Tensor) -> torch.Tensor:
        return torch.cat([scaled[:, : self._own], self.encoder(scaled[:, self._own :])], dim=1)
