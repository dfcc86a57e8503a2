"""Colours and bodywork, for every picture of the robot and the ground. None of it is simulated."""

from typing import NamedTuple

import numpy as np

from tert_gym import robot
from tert_gym.terrain import Tile

Colour = tuple[float, float, float]

DARK, LIGHT = (0.16, 0.17, 0.2), (0.66, 0.69, 0.74)
LEVEL_GROUND, _SOFT_GROUND = (0.8, 0.78, 0.72), (0.85, 0.72, 0.45)
_BY_HEIGHT = np.array([(0.36, 0.5, 0.66), LEVEL_GROUND, (0.86, 0.56, 0.3)])
CHEQUER_SHADE = 0.86

SPINE_CENTRE, SPINE_HALF_SIZE = (0.015, 0, 0.005), (0.245, 0.045, 0.045)  # m, in the trunk's frame


class Motor(NamedTuple):
    """A cylinder along a hip link's y axis, in metres."""

    link: str
    start: float
    end: float
    radius: float = 0.041


MOTORS = [Motor(f"{leg}_hip", left * 0.02, left * 0.1) for leg, left in zip(robot.LEGS, robot.LEFT, strict=True)]


def link_colour(name: str) -> Colour:
    return LIGHT if name.endswith(("thigh", "hip")) else DARK


def rim_colour(tile: Tile) -> Colour:
    return _SOFT_GROUND if tile.sinkage else LEVEL_GROUND


def height_colours(heights: np.ndarray, rim: float) -> np.ndarray:
    """(k, 3) for (k,) heights: orange above the rim, and blue below it."""
    shade = (heights - rim) / max(np.abs(heights - rim).max(initial=0), 1e-6)
    return np.array([np.interp(shade, (-1, 0, 1), channel) for channel in _BY_HEIGHT.T]).T
