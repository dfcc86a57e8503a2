"""A fixed set of tiles to draw episodes from, for an engine whose ground cannot change."""

import numpy as np

from tert_gym.config import Options
from tert_gym.terrain import LEVELS, Tile, terrain_number

_TILES = 256  # about legged_gym's number, which also keeps thousands of robots from crowding on a few


class Catalogue:
    """The same for every seed, with equally many layouts for each terrain and level that the options can draw."""

    def __init__(self, options: Options) -> None:
        terrains = [name for name, share in options.terrain_shares().items() if share]
        difficulties = [level / LEVELS for level in range(LEVELS)]
        if options.difficulty is not None and not options.curriculum:
            difficulties = [options.difficulty]
        self._count = max(_TILES // (len(terrains) * len(difficulties)), 1)
        self._layouts: dict[tuple[str, float], list[Tile]] = {}
        for terrain in terrains:
            rng = np.random.default_rng(terrain_number(terrain))
            for difficulty in difficulties:
                self._layouts[terrain, difficulty] = [
                    options.make_tile(terrain, difficulty, rng) for _ in range(self._count)
                ]
        self.tiles = [tile for layouts in self._layouts.values() for tile in layouts]

    def draw(self, terrain: str, difficulty: float, rng: np.random.Generator) -> Tile:
        return self._layouts[terrain, difficulty][rng.integers(self._count)]
