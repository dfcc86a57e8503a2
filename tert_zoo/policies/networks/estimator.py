"""Roll-Drop's state estimator, and the network that acts on its estimates."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tert_gym.checks import check_choice
from tert_gym.observations import Layout
from tert_zoo.policies.networks.base import Inputs, Network
from tert_zoo.policies.networks.mlp import mlp

_FLAG_SCALE = 15.0  # as large as all the other values together
_BINARY_WEIGHT = 0.1  # in the loss


class StateEstimator(nn.Module):
    """Predicts the values that a real A1 does not measure from those that it does.

    In the paper these are the base's linear velocity and the foot contacts, 7 of the 196.
    """

    _measured: Tensor
    _continuous: Tensor
    _binary: Tensor
    _places: Tensor

    def __init__(self, layout: Layout, hidden: Sequence[int]) -> None:
        super().__init__()
        self._layout, measured, binary = layout, layout.measured, layout.each(lambda term: term.binary)
        masks = {"_measured": measured, "_continuous": ~measured & ~binary, "_binary": ~measured & binary}
        columns = {name: np.flatnonzero(mask) for name, mask in masks.items()}
        for name, indices in (columns | {"_places": np.concatenate(list(columns.values())).argsort()}).items():
            self.register_buffer(name, torch.tensor(indices), persistent=False)
        self._binary_columns = columns["_binary"]
        self.layers = mlp([int(measured.sum()), *hidden, max(int((~measured).sum()), 1)])

    def forward(self, observation: Tensor) -> Tensor:
        """The (n, size) observation, with estimates in place of the values that are not measured."""
        measured, values, logits = self._estimate(observation)
        return torch.cat([measured, values, logits.sigmoid()], dim=1).index_select(1, self._places)

    def estimate(self, observation: np.ndarray) -> np.ndarray:
        """`forward` for NumPy arrays."""
        with torch.no_grad():
            return self(torch.from_numpy(observation).to(self._places.device)).cpu().numpy()

    def loss(self, observation: Tensor) -> Tensor:
        _, values, logits = self._estimate(observation)
        loss = functional.mse_loss(values, observation[:, self._continuous]) if values.numel() else values.sum()
        if not logits.numel():
            return loss
        truths = observation[:, self._binary].clamp(0, 1)
        return loss + _BINARY_WEIGHT * functional.binary_cross_entropy_with_logits(logits, truths)

    def errors(self, true: np.ndarray, estimated: np.ndarray) -> dict[str, float]:
        """Of (n, size) observations: the velocity's RMS error per axis in m/s, and the share of wrong contacts."""
        errors = {}
        if (velocity := self._layout.slices.get("linear_velocity")) is not None:
            misses = (estimated[:, velocity] - true[:, velocity]) / self._layout.scale[velocity]
            errors["velocity_error"] = float(np.sqrt(np.mean(misses**2)))
        if len(contacts := self._binary_columns):
            errors["contact_error"] = float(np.mean((estimated[:, contacts] > 0.5) != (true[:, contacts] > 0.5)))
        return errors

    def _estimate(self, observation: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        measured, count = observation.index_select(1, self._measured), len(self._continuous)
        outputs = self.layers(measured)
        return measured, outputs[:, :count], outputs[:, count : count + len(self._binary)]


def with_standing_flag(observation: Tensor, layout: Layout) -> Tensor:
    """One value longer. That is large at a zero command, and 0 once the command's norm is 0.15.

    Without it an actor needs many millions of steps to tell standing from walking slowly in any direction.
    """
    columns = layout.slices["command"]
    command = observation[:, columns] / observation.new_tensor(layout.scale[columns])
    standing = (3 - 20 * command.norm(dim=1, keepdim=True)).clamp(0, 1)
    return torch.cat([observation, _FLAG_SCALE * standing], dim=1)


def check_standing_flag(standing_flag: bool, layout: Layout) -> None:
    check_choice("standing_flag", standing_flag, (False, True))
    if standing_flag and "command" not in layout:
        raise ValueError(f"standing_flag needs the term 'command', and the observation has {list(layout)}")


class RollDropNetwork(Network):
    """An ELU actor that never sees the values that a real A1 does not measure, but only their estimates."""

    def __init__(
        self, inputs: Inputs, outputs: int, estimator: Sequence[int], hidden: Sequence[int], standing_flag: bool
    ) -> None:
        super().__init__()
        self._layout, self._standing_flag = inputs.blind_layout(), standing_flag
        check_standing_flag(standing_flag, self._layout)
        self.estimator = StateEstimator(self._layout, estimator)
        self.layers = mlp([self._layout.size + int(standing_flag), *hidden, outputs])

    def forward(self, observation: Tensor) -> Tensor:
        estimated = self.estimator(observation)
        return self.layers(with_standing_flag(estimated, self._layout) if self._standing_flag else estimated)
