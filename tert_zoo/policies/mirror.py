"""The robot's left-right symmetry: what each observation and the action become in a mirror."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from tert_gym.config import check_choice
from tert_gym.observations import FOOT_SCAN_POINTS, PROPRIO_TERMS, SCAN_POINTS

# A mirrored vector is `vector[order] * sign`.
Mirror = tuple[np.ndarray, np.ndarray]

_OTHER_SIDE = np.array([1, 0, 3, 2])  # of FL, FR, RL, RR


def _signs(*signs: int) -> Mirror:
    return np.arange(len(signs)), np.array(signs)


def _points(points: np.ndarray) -> Mirror:
    order = [int(np.abs(points - (x, -y)).sum(axis=1).argmin()) for x, y in points]
    return np.array(order), np.ones(len(points))


def _per_leg(mirror: Mirror) -> Mirror:
    order, sign = mirror
    return (_OTHER_SIDE[:, None] * len(order) + order).ravel(), np.tile(sign, 4)


def join(mirrors: Iterable[Mirror]) -> Mirror:
    """The mirror of several vectors laid end to end."""
    orders, signs = zip(*mirrors, strict=True)
    starts = np.cumsum([0, *map(len, orders[:-1])])
    return np.concatenate([order + start for order, start in zip(orders, starts, strict=True)]), np.concatenate(signs)


JOINTS = _per_leg(_signs(-1, 1, 1))
_PROPRIO = {
    "linear_velocity": _signs(1, -1, 1),
    "angular_velocity": _signs(-1, 1, -1),
    "gravity": _signs(1, -1, 1),
    "command": _signs(1, -1, -1),
    "joint_offsets": JOINTS,
    "joint_velocities": JOINTS,
    "last_action": JOINTS,
}
OBSERVATIONS = {
    "proprio": join(_PROPRIO[name] for name in PROPRIO_TERMS),
    "height_scan": _points(SCAN_POINTS),
    "contact_forces": _per_leg(_signs(1, -1, 1)),
    "dynamics": _signs(1, 1, 1, 1),
    "foot_scan": _per_leg(_points(FOOT_SCAN_POINTS)),
    "foot_timers": join([_per_leg(_signs(1))] * 2),
    "limb_contacts": _per_leg(_signs(1, 1)),
}


class Symmetry(nn.Module):
    """Lets a network act in the world and in its mirror, and average the two. If not `enabled`, there is one side."""

    order: Tensor
    sign: Tensor
    joint_order: Tensor
    joint_sign: Tensor

    def __init__(self, keys: Iterable[str], outputs: int, enabled: bool) -> None:
        super().__init__()
        check_choice("symmetric", enabled, (False, True))
        if enabled and outputs != len(JOINTS[0]):
            raise ValueError(f"a symmetric network gives {len(JOINTS[0])} actions, not {outputs}")
        self.count = 1 + enabled
        for prefix, (order, sign) in (("", join(OBSERVATIONS[key] for key in keys)), ("joint_", JOINTS)):
            self.register_buffer(f"{prefix}order", torch.tensor(order), persistent=False)
            self.register_buffer(f"{prefix}sign", torch.tensor(sign, dtype=torch.float32), persistent=False)

    def sides(self, observation: Tensor) -> list[Tensor]:
        return [observation] if self.count == 1 else [observation, _reflect(observation, self.order, self.sign)]

    def merge(self, actions: Sequence[Tensor]) -> Tensor:
        if self.count == 1:
            return actions[0]
        return 0.5 * (actions[0] + _reflect(actions[1], self.joint_order, self.joint_sign))


def _reflect(vectors: Tensor, order: Tensor, sign: Tensor) -> Tensor:
    return vectors.gather(-1, order.expand_as(vectors)) * sign
