"""Terrains by name: ours, those that users register, and height-map files."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from tert_gym.registry import Registry
from tert_gym.terrain.builders import BUILDERS, TERRAINS
from tert_gym.terrain.height_maps import is_height_map, read_height_map
from tert_gym.terrain.tile import Tile

Builder = Callable[[float, np.random.Generator], Tile]
MIXED = "mixed"

REGISTRY = Registry[Builder]("terrain", BUILDERS)


def register_terrain(name: str, builder: Builder) -> None:
    """Add a terrain, for the option `terrain` and for tests.

    Args:
        name: one that is not taken.
        builder: makes an episode's `Tile` from its difficulty, 0 to 0.9, and a generator for all that it draws.
    """
    if name in (MIXED, "all"):  # the second is a row of every test
        raise ValueError(f"the terrain {name!r} is one of tert_gym's own; choose another name")
    if not callable(builder):
        raise ValueError(f"the terrain {name!r} needs a function of (difficulty, rng), not a {type(builder).__name__}")
    REGISTRY.add(name, builder)


def make_tile(terrain: str, difficulty: float, rng: np.random.Generator, height_scale: float = 1.0) -> Tile:
    if terrain in BUILDERS:
        return BUILDERS[terrain](difficulty, rng)
    if is_height_map(terrain):
        return replace(read_height_map(terrain, height_scale), terrain=terrain, difficulty=difficulty)
    builder = REGISTRY[terrain]
    try:
        tile = builder(difficulty, rng)
    except ValueError as error:
        raise ValueError(f"the terrain {terrain!r} failed at difficulty {difficulty:g}: {error}") from error
    if not isinstance(tile, Tile):
        raise ValueError(
            f"the terrain {terrain!r} gave a {type(tile).__name__}; use Tile.from_heights or Tile.from_boxes"
        )
    return replace(tile, terrain=terrain, difficulty=difficulty)


def terrain_number(terrain: str) -> int:
    """For seeds. It depends neither on what else is registered, nor on a file's folder."""
    return TERRAINS.index(terrain) if terrain in TERRAINS else 2**32 + zlib.crc32(Path(terrain).name.encode())
