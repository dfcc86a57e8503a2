"""The networks that a policy folder may name. Each maps the observation's keys, laid end to end, to its output."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from tert_gym.observations import PROPRIO_TERMS
from tert_zoo.policies import mirror
from tert_zoo.policies.estimator import RollDropNetwork
from tert_zoo.policies.gpt import GPT
from tert_zoo.policies.mlp import MlpNetwork, mlp

# Centre and gain that bring each input to about unit size. Running statistics would break the mirror symmetry.
_PROPRIO: dict[str, Sequence[ArrayLike]] = {
    "linear_velocity": ((0.8, 0, 0), 1.5),
    "angular_velocity": (0.0, 3.0),
    "gravity": ((0, 0, -1), 3.0),
    "command": ((0.8, 0, 0), (2, 2, 6)),
    "joint_offsets": (0.0, 3.0),
    "joint_velocities": (0.0, 4.0),
    "last_action": (0.0, 0.75),
}
_NORMALISATION: dict[str, Sequence[ArrayLike]] = {
    "proprio": [
        np.concatenate([np.broadcast_to(_PROPRIO[name][column], term.size) for name, term in PROPRIO_TERMS.items()])
        for column in (0, 1)
    ],
    "height_scan": (-1.0, 0.5),
    "contact_forces": (0.0, 0.015),
    "dynamics": ((0.875, 2.5, 55, 0.8), (2.5, 0.4, 0.1, 10)),
    "foot_scan": (0.0, 10.0),
    "foot_timers": (0.1, 5.0),
    "limb_contacts": (0.0, 2.0),
}
_INPUT_CLIP = 5.0


class TeacherNetwork(nn.Module):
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
        if first != "proprio" or not privileged or not set(inputs) <= set(_NORMALISATION):
            raise ValueError(f"a teacher reads 'proprio', then some of {list(_NORMALISATION)[1:]}, not {list(inputs)}")
        self._own = inputs["proprio"]
        self.encoder = mlp([sum(inputs.values()) - self._own, *encoder, latent])
        self.body = mlp([self._own + latent, *hidden, outputs])
        for column, name in enumerate(("centre", "gain")):
            values = [np.broadcast_to(_NORMALISATION[key][column], size) for key, size in inputs.items()]
            self.register_buffer(name, torch.tensor(np.concatenate(values), dtype=torch.float32))
        self._mirrors = None
        if symmetric:
            self._mirrors = nn.ModuleList(
                [_Mirror(mirror.join(mirror.OBSERVATIONS[key] for key in inputs)), _Mirror(mirror.JOINTS)]
            )

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        scaled = ((observation - self.centre) * self.gain).clamp_(-_INPUT_CLIP, _INPUT_CLIP)
        if self._mirrors is None:
            return self._one_side(scaled)
        mirror_observation, mirror_action = self._mirrors
        return 0.5 * (self._one_side(scaled) + mirror_action(self._one_side(mirror_observation(scaled))))

    def _one_side(self, scaled: torch.Tensor) -> torch.Tensor:
        latent = self.encoder(scaled[:, self._own :])
        return self.body(torch.cat([scaled[:, : self._own], latent], dim=1))


class _Mirror(nn.Module):
    order: torch.Tensor
    sign: torch.Tensor

    def __init__(self, order_and_sign: mirror.Mirror) -> None:
        super().__init__()
        order, sign = order_and_sign
        self.register_buffer("order", torch.tensor(order), persistent=False)
        self.register_buffer("sign", torch.tensor(sign, dtype=torch.float32), persistent=False)

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        return vectors.gather(1, self.order.expand_as(vectors)) * self.sign


NETWORKS: dict[str, type[nn.Module]] = {
    "mlp": MlpNetwork,
    "teacher": TeacherNetwork,
    "gpt": GPT,
    "rolldrop": RollDropNetwork,
}
