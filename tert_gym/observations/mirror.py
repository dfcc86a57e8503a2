"""The robot's left-right symmetry: what a vector becomes in a mirror."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

_OTHER_SIDE = np.array([1, 0, 3, 2])  # of FL, FR, RL, RR


class Mirror(NamedTuple):
    """A mirrored vector is `vector[order] * sign`."""

    order: np.ndarray
    sign: np.ndarray


def signs(*values: int) -> Mirror:
    return Mirror(np.arange(len(values)), np.array(values))


def of_points(points: np.ndarray) -> Mirror:
    """Of one value at each (x, y)."""
    order = [int(np.abs(points - (x, -y)).sum(axis=1).argmin()) for x, y in points]
    return Mirror(np.array(order), np.ones(len(points)))


def per_leg(one_leg: Mirror) -> Mirror:
    order, sign = one_leg
    return Mirror((_OTHER_SIDE[:, None] * len(order) + order).ravel(), np.tile(sign, 4))


def join(mirrors: Iterable[Mirror]) -> Mirror:
    """The mirror of several vectors laid end to end."""
    orders, each_sign = zip(*mirrors, strict=True)
    starts = np.cumsum([0, *map(len, orders[:-1])])
    return Mirror(
        np.concatenate([order + start for order, start in zip(orders, starts, strict=True)]), np.concatenate(each_sign)
    )


VECTOR, ROTATION, COMMAND = signs(1, -1, 1), signs(-1, 1, -1), signs(1, -1, -1)
FEET, JOINTS = per_leg(signs(1)), per_leg(signs(-1, 1, 1))
NAMED = {"vector": VECTOR, "rotation": ROTATION, "feet": FEET, "joints": JOINTS}
