"""Roll-Drop's state estimator, and the network that acts on its estimates."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn

from tert_gym.config import check_choice
from tert_gym.rolldrop_observations import SCALE, SLICES
from tert_zoo.policies.base import Network
from tert_zoo.policies.mlp import mlp

_VELOCITY, _CONTACTS, _COMMAND = SLICES["linear_velocity"], SLICES["foot_contacts"], SLICES["command"]
_FLAG_SCALE = 15.0  # as large as all the other values together


class StateEstimator(nn.Module):
    """Predicts the base's linear velocity and the foot contacts from the other 189 of the 196 values."""

    def __init__(self, hidden: Sequence[int]) -> None:
        super().__init__()
        self.layers = mlp([len(SCALE) - 7, *hidden, 7])

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        """The (n, 196) observation, with estimates in place of the true velocity and contacts."""
        head, middle, tail = _measured(observation)
        velocity, logits = self._estimate(observation)
        return torch.cat([head, velocity, middle, logits.sigmoid(), tail], dim=1)

    def estimate(self, observation: np.ndarray) -> np.ndarray:
        """`forward` for NumPy arrays."""
        with torch.no_grad():
            return self(torch.from_numpy(observation).to(next(self.parameters()).device)).cpu().numpy()

    def loss(self, observation: torch.Tensor) -> torch.Tensor:
        velocity, logits = self._estimate(observation)
        contact_loss = nn.functional.binary_cross_entropy_with_logits(logits, observation[:, _CONTACTS].clamp(0, 1))
        return nn.functional.mse_loss(velocity, observation[:, _VELOCITY]) + 0.1 * contact_loss

    def _estimate(self, observation: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.layers(torch.cat(_measured(observation), dim=1)).split([3, 4], dim=1)


def _measured(observation: torch.Tensor) -> list[torch.Tensor]:
    return [
        observation[:, : _VELOCITY.start],
        observation[:, _VELOCITY.stop : _CONTACTS.start],
        observation[:, _CONTACTS.stop :],
    ]


def estimation_errors(true: np.ndarray, estimated: np.ndarray) -> dict[str, float]:
    """Of (n, 196) observations: the velocity's RMS error per axis in m/s, and the share of wrong contacts."""
    velocity = (estimated[:, _VELOCITY] - true[:, _VELOCITY]) / SCALE[_VELOCITY]
    wrong = (estimated[:, _CONTACTS] > 0.5) != (true[:, _CONTACTS] > 0.5)
    return {"velocity_error": float(np.sqrt(np.mean(velocity**2))), "contact_error": float(wrong.mean())}


def with_standing_flag(observation: torch.Tensor) -> torch.Tensor:
    """(n, 196) to (n, 197). The added value is large at a zero command, and 0 once the command's norm is 0.15.

    Without it an actor needs many millions of steps to tell standing from walking slowly in any direction.
    """
    command = observation[:, _COMMAND] / observation.new_tensor(SCALE[_COMMAND])
    standing = (3 - 20 * command.norm(dim=1, keepdim=True)).clamp(0, 1)
    return torch.cat([observation, _FLAG_SCALE * standing], dim=1)


class RollDropNetwork(Network):
    """An ELU actor on the 196 values, which never sees the seven that a real A1 cannot measure."""

    def __init__(
        self,
        inputs: Mapping[str, int],
        outputs: int,
        estimator: Sequence[int],
        hidden: Sequence[int],
        standing_flag: bool,
    ) -> None:
        super().__init__()
        if sum(inputs.values()) != len(SCALE):
            raise ValueError(f"a Roll-Drop network reads {len(SCALE)} values, not {dict(inputs)}")
        check_choice("standing_flag", standing_flag, (False, True))
        self._standing_flag = standing_flag
        self.estimator = StateEstimator(estimator)
        self.layers = mlp([len(SCALE) + standing_flag, *hidden, outputs])

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        estimated = self.estimator(observation)
        return self.layers(with_standing_flag(estimated) if self._standing_flag else estimated)
