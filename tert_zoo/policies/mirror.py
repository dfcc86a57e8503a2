"""The robot's left-right symmetry: what each observation and the action become in a mirror."""

from collections.abc import Iterable

import numpy as np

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
