"""The ground: 8 m tiles, the terrains that make them, and their heights."""

from tert_gym.terrain.builders import LEVELS, MAX_DIFFICULTY, ROUGH_TERRAINS, TERRAINS
from tert_gym.terrain.named import make_tile, register_terrain, terrain_number
from tert_gym.terrain.tile import HALF_TILE, Tile

__all__ = [
    "HALF_TILE",
    "LEVELS",
    "MAX_DIFFICULTY",
    "ROUGH_TERRAINS",
    "TERRAINS",
    "Tile",
    "make_tile",
    "register_terrain",
    "terrain_number",
]
