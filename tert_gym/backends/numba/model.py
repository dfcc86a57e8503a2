"""The A1 of `tert_gym.robot` as five chains on one base: four legs of three joints, and the trunk, which has none.

For collisions everything is made of balls, and of rods that run between them.
"""

import itertools
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from tert_gym import robot
from tert_gym.backends.numba.lanes import Matrix, Number, Vector
from tert_gym.backends.numba.structs import dtype_of

LEGS = len(robot.LEGS)
CHAINS = LEGS + 1
FOOT, THIGH, CALF, TRUNK = range(4)  # the bodies whose contact forces are reported
_TRUNK_ROUNDING = 0.005  # m, of its edges


class Body:
    mass: Number
    centre: Vector  # of mass, link frame
    inertia: Matrix  # about that centre


class Hinge:
    offset: Vector  # in the parent's frame
    axis: Vector
    carries: Body


class Shape:
    """A rod, or a ball at `start`."""

    link: int
    body: int
    start: Vector
    end: Vector
    radius: Number


class ChainModel:
    hinges: Annotated[Sequence[Hinge], 3]
    low: Vector  # rad
    high: Vector
    ball_count: int
    rod_count: int
    balls: Annotated[Sequence[Shape], 13]
    rods: Annotated[Sequence[Shape], 8]


def build_model() -> np.ndarray:
    """Each chain's `ChainModel`, as float32."""
    chains, links = np.zeros(CHAINS, dtype_of(ChainModel)), {link.name: link for link in robot.LINKS}
    for index, leg in enumerate(robot.LEGS):
        hip, thigh, calf, foot = (links[f"{leg}_{part}"] for part in ("hip", "thigh", "calf", "foot"))
        bodies = body_of(hip), body_of(thigh), body_of(calf, foot)
        chain, joints = chains[index], slice(3 * index, 3 * index + 3)
        chain["hinges"] = [
            (link.offset, link.axis, body) for link, body in zip((hip, thigh, calf), bodies, strict=True)
        ]
        chain["low"], chain["high"] = robot.JOINT_LOW[joints], robot.JOINT_HIGH[joints]
        rods = [_rod(thigh, 1, THIGH), _rod(calf, 2, CALF)]
        balls = [(2, FOOT, foot.offset, foot.offset, robot.FOOT_RADIUS)]
        balls += [(link, body, end, end, radius) for link, body, *ends, radius in rods for end in ends]
        _set_shapes(chain, balls[:-1], rods)  # the calf ends inside the foot
    _set_shapes(chains[LEGS], *_trunk_shapes())
    return chains.view(np.float32)


def body_of(link: robot.Link, *fixed: robot.Link) -> tuple[float, np.ndarray, np.ndarray]:
    """The `Body` of a link, with those that are fixed to it."""
    parts = [(link, np.array(link.centre_of_mass))] + [
        (part, np.add(part.offset, part.centre_of_mass)) for part in fixed
    ]
    mass = sum(part.mass for part, _ in parts)
    centre, inertia = np.sum([part.mass * place for part, place in parts], axis=0) / mass, np.zeros((3, 3))
    for part, place in parts:
        arm = place - centre
        inertia += part.inertia_matrix() + part.mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    return mass, centre, inertia


def _rod(link: robot.Link, index: int, body: int) -> tuple[Any, ...]:
    assert isinstance(link.shape, robot.Capsule)
    radius = link.shape.radius
    return index, body, (0, 0, -radius), (0, 0, radius - robot.SEGMENT_LENGTH), radius


def _trunk_shapes() -> tuple[list[Any], list[Any]]:
    """The box's corners, and its long edges with those of its belly. Five large balls keep points out of its faces."""
    assert isinstance(robot.TRUNK.shape, robot.Box)
    half_size, signs = np.array(robot.TRUNK.shape.half_size), np.array(list(itertools.product((-1, 1), repeat=3)))
    corners = signs * (half_size - _TRUNK_ROUNDING)
    pairs = [(a, b) for a, b in itertools.combinations(corners, 2) if max(a[2], b[2]) < 0 or (a[1:] == b[1:]).all()]
    balls = [(0, TRUNK, corner, corner, _TRUNK_ROUNDING) for corner in corners]
    balls += [(0, TRUNK, centre, centre, half_size[2]) for centre in (0, *signs[::2] * (half_size - half_size[2]))]
    return balls, [(0, TRUNK, a, b, _TRUNK_ROUNDING) for a, b in pairs]


def _set_shapes(chain: np.ndarray, balls: list[Any], rods: list[Any]) -> None:
    chain["ball_count"], chain["rod_count"] = len(balls), len(rods)
    chain["balls"][: len(balls)], chain["rods"][: len(rods)] = balls, rods
