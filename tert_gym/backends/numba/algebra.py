"""Rotations and Featherstone's spatial vectors, on lanes."""

import math
from typing import Any

import numpy as np

from tert_gym.backends.numba.lanes import Matrix, Number, Spatial, Vector, cross, join, lanes, outer, row
from tert_gym.compiling import inlined

ZERO = (0.0, 0.0, 0.0)
IDENTITY, IDENTITY_6 = (tuple(map(tuple, np.eye(size).tolist())) for size in (3, 6))


@inlined
def clip(value: Any, low: Any, high: Any) -> Any:
    """A NaN becomes `low`."""
    return np.minimum(np.maximum(value, low), high)


@inlined
def norm(vector: Any) -> Number:
    return np.sqrt(vector @ vector)


@inlined
def largest(vector: Vector) -> Number:
    return np.maximum(np.maximum(vector[0], vector[1]), vector[2])


@inlined
def sine_and_cosine(angles: Any) -> tuple[Any, Any]:
    """From the Taylor series of half the angle, which is exact in single precision."""
    half = 0.5 * angles - math.pi * np.floor(angles * (0.5 / math.pi) + 0.5)
    x = half * half
    sine = half * (1 - x * (1 / 6 - x * (1 / 120 - x * (1 / 5040 - x * (1 / 362880 - x * (1 / 39916800))))))
    cosine = 1 - x * (1 / 2 - x * (1 / 24 - x * (1 / 720 - x * (1 / 40320 - x * (1 / 3628800 - x * (1 / 479001600))))))
    return 2 * sine * cosine, 1 - 2 * sine * sine


@inlined
def skew(vector: Vector) -> Matrix:
    """`skew(a) @ b` is `cross(a, b)`."""
    x, y, z = vector[0], vector[1], vector[2]
    return lanes(((0.0, -z, y), (z, 0.0, -x), (-y, x, 0.0)))


@inlined
def turned(rotation: Matrix, axis: Vector, angle: Number) -> Matrix:
    """A frame after it turns about one of its own unit vectors."""
    sine, cosine = sine_and_cosine(angle)
    return cosine * rotation + cross(rotation, sine * axis) + outer(rotation @ axis, (1 - cosine) * axis)


@inlined
def spatial_inertia(body: Any, rotation: Matrix, origin: Vector) -> Any:
    centre = origin + rotation @ body.centre
    moment = body.mass * centre
    angular = rotation @ body.inertia @ rotation.T - outer(moment, centre) + (moment @ centre) * lanes(IDENTITY)
    return join(join(angular, skew(moment)).T, join(skew(moment).T, body.mass * lanes(IDENTITY)).T)


@inlined
def carried(velocity: Spatial, motion: Spatial) -> Spatial:
    """How fast a motion changes when it is fixed in a moving body."""
    return join(cross(velocity[:3], motion[:3]), cross(velocity[:3], motion[3:]) + cross(velocity[3:], motion[:3]))


@inlined
def needed_force(inertia: Any, velocity: Spatial, acceleration: Spatial) -> Spatial:
    """The Newton-Euler equation."""
    momentum = inertia @ velocity
    turning = cross(velocity[:3], momentum[:3]) + cross(velocity[3:], momentum[3:])
    return inertia @ acceleration + join(turning, cross(velocity[:3], momentum[3:]))


@inlined
def modes_of(matrix: Any, identity: Any) -> Any:
    """Rows that make `modes @ matrix @ modes.T` the identity, by Gram-Schmidt. Only the lower triangle counts."""
    units = lanes(identity)
    modes = 0 * units
    for index in range(len(identity)):
        unit, response = row(units, index), row(matrix, index)
        mode = unit - (modes @ response) @ modes
        modes += outer(unit, mode * (1 / np.sqrt(mode @ response)))
    return modes
