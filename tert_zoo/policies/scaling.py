"""The fixed scaling of the terrain task's observations. Running statistics would break the mirror symmetry."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike

from tert_gym.observations import PROPRIO_TERMS
from tert_zoo.policies import mirror

# Centre and gain that bring each input to about unit size.
_PROPRIO: dict[str, Sequence[ArrayLike]] = {
    "linear_velocity": ((0.8, 0, 0), 1.5),
    "angular_velocity": (0.0, 3.0),
    "gravity": ((0, 0, -1), 3.0),
    "command": ((0.8, 0, 0), (2, 2, 6)),
    "joint_offsets": (0.0, 3.0),
    "joint_velocities": (0.0, 4.0),
    "last_action": (0.0, 0.75),
}
_KEYS: dict[str, Sequence[ArrayLike]] = {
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
_SIZES = {key: len(order) for key, (order, _) in mirror.OBSERVATIONS.items()}
_CLIP = 5.0


def centre_and_gain(inputs: Mapping[str, int]) -> list[torch.Tensor]:
    """Of these keys, laid end to end."""
    if not inputs.items() <= _SIZES.items():
        raise ValueError(f"this network cannot read {dict(inputs)}; its keys and sizes must be among {_SIZES}")
    columns = ([np.broadcast_to(_KEYS[key][column], size) for key, size in inputs.items()] for column in (0, 1))
    return [torch.tensor(np.concatenate(values), dtype=torch.float32) for values in columns]


def blind_centre_and_gain(inputs: Mapping[str, int]) -> list[torch.Tensor]:
    if list(inputs) != ["proprio"]:
        raise ValueError(f"this network reads 'proprio' alone, not {list(inputs)}")
    return centre_and_gain(inputs)


def scale(values: torch.Tensor, centre: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
    return ((values - centre) * gain).clamp_(-_CLIP, _CLIP)
