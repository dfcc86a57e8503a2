import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tert_gym.conformance.bench import ground_of
from tert_gym.terrain import ROUGH_TERRAINS, Tile, make_tile
from tert_gym.terrain.builders import MOST_BOXES
from tert_gym.terrain.cover import cover
from tert_gym.terrain.ground import Ground

RISES = [0.05, 0.065, 0.085, 0.10, 0.12, 0.14, 0.155, 0.175, 0.19, 0.21]
OBSTACLE_HEIGHTS = [0.05, 0.07, 0.09, 0.11, 0.13, 0.15, 0.165, 0.19, 0.21, 0.23]


def heights(tile, x, y):
    ground = Ground(1)
    ground.lay(0, tile)
    x, y = np.broadcast_arrays(x, y)
    return ground.heights(np.arange(1), x.reshape(1, -1), y.reshape(1, -1))[0]


@pytest.mark.parametrize(("terrain", "sign"), [("stair-up", -1), ("stair-down", 1)])
@pytest.mark.parametrize("level", range(10))
def test_stairs_have_nine_full_steps_on_every_side(terrain, sign, level):
    tile = make_tile(terrain, level / 10, np.random.default_rng(0))
    out = np.arange(0.05, 4.5, 0.1)
    expected = sign * RISES[level] * np.concatenate([[9] * 13, np.repeat(np.arange(8, -1, -1), 3), [0] * 5])
    for x, y in ((out, 0), (-out, 0), (0, out), (0, -out), (out, -out)):
        np.testing.assert_allclose(heights(tile, x, y), expected, atol=1e-6)


@pytest.mark.parametrize("level", range(10))
def test_obstacles_have_blocks_holes_and_a_clear_centre(level):
    tile = make_tile("obstacle", level / 10, np.random.default_rng(1))
    assert (tile.cells.min(), tile.cells.max()) == pytest.approx((-OBSTACLE_HEIGHTS[level], OBSTACLE_HEIGHTS[level]))
    assert not tile.cells[25:55, 25:55].any()


def test_slopes_go_both_ways_at_the_stated_grade():
    tiles = [make_tile("smooth-slope", 0.9, np.random.default_rng(seed)) for seed in range(10)]
    assert {round(float(heights(tile, 0, 0)[0]), 4) for tile in tiles} == {0.5625, -0.5625}
    assert abs(np.diff(heights(tiles[0], [2.8, 3.8], 0))[0]) == pytest.approx(0.36)


def test_rough_slopes_have_five_centimetre_bumps_even_at_level_zero():
    surface = make_tile("rough-slope", 0, np.random.default_rng(0)).surface
    assert (surface.min(), surface.max()) == pytest.approx((-0.05, 0.05))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from(ROUGH_TERRAINS), st.floats(0, 0.9), st.integers(0, 2**32))
def test_any_tile_is_solid_fits_the_engines_and_is_level_beyond_its_edge(terrain, difficulty, seed):
    tile = make_tile(terrain, difficulty, np.random.default_rng(seed))
    assert len(tile.boxes) <= MOST_BOXES
    assert heights(tile, *np.meshgrid(*[np.arange(-3.95, 4, 0.1)] * 2)).min() > -2
    assert not heights(tile, [4.01, -4.01, 0, 0, 90], [0, 1, 4.01, -4.01, 90]).any()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 2**32))
def test_boxes_reproduce_any_cell_pattern(seed):
    cells = np.kron(np.random.default_rng(seed).integers(-3, 3, (10, 16)), np.ones((8, 5))).astype(np.int8)
    np.testing.assert_allclose(
        Tile("custom", 0, cover(cells) * (0.1, 0.1, 0.1, 0.1, 0.005) - (4, 4, 4, 4, 0)).cells, 0.005 * cells, atol=1e-6
    )


def test_mixed_terrain_draws_every_terrain_and_level(make_task):
    info = make_task(300).reset()[1]
    assert set(info["terrain"]) == set(ROUGH_TERRAINS)
    assert set(info["difficulty"]) == {level / 10 for level in range(10)}


def test_robots_that_share_and_leave_tiles_each_keep_their_own_heights():
    rng, ground = np.random.default_rng(0), Ground(4)
    (x, y), tiles = rng.uniform(-4, 4, (2, 1, 50)), {}
    for robot in [0, 1, 2, 3, *rng.integers(4, size=200).tolist()]:
        tiles[robot] = make_tile(rng.choice(["stair-up", "smooth-slope", "obstacle"]), rng.choice([0.2, 0.5]), rng)
        ground.lay(robot, tiles[robot])
        for index, tile in tiles.items():
            np.testing.assert_array_equal(ground.heights(np.array([index]), x, y), ground_of([tile])(x, y))
