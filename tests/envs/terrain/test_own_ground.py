"""Tiles from a user's heights, boxes and files."""

import numpy as np
import pytest
from PIL import Image

from tert_gym import Tile
from tert_gym.backends import make_backend
from tert_gym.backends.isaacgym.mesh import world_mesh
from tert_gym.config import Options
from tert_gym.conformance.bench import ground_of, placement
from tests.probes import probe

RNG = np.random.default_rng(0)
CORNERS = RNG.uniform(-4.2, 3.5, (256, 2))
ENDS = CORNERS + RNG.uniform(0.25, 0.9, (256, 2))
BOXES = np.column_stack([CORNERS[:, 0], ENDS[:, 0], CORNERS[:, 1], ENDS[:, 1], RNG.uniform(-0.05, 0.3, 256)])
TILES = {"boxes": Tile.from_boxes(BOXES), "heights": Tile.from_heights(RNG.uniform(0, 0.3, (30, 7)), rim=0.5)}
X, Y = RNG.uniform(-4.6, 4.6, (2, 300))


def ground_in(path, **options):
    return Options(path, **options).make_tile(str(path), 0, RNG).surface


def test_a_surface_goes_through_samples_of_any_shape():
    for shape in ((2, 2), (2048, 5), (33, 700)):
        x, y = np.meshgrid(*(np.linspace(-4, 4, size) for size in shape), indexing="ij")
        heights = ground_of([Tile.from_heights(0.1 * x - 0.05 * y, rim=2)])(X, Y)[0]
        np.testing.assert_allclose(heights, np.where(np.maximum(abs(X), abs(Y)) > 4, 2, 0.1 * X - 0.05 * Y), atol=1e-5)


def test_the_ground_is_the_highest_box_and_the_rim_where_there_is_none():
    x0, x1, y0, y1, top = BOXES.T[..., None]
    over = (x0 < X) & (x1 > X) & (y0 < Y) & (y1 > Y) & (np.maximum(abs(X), abs(Y)) < 4)
    expected = np.where(over.any(axis=0), np.where(over, top, -9).max(axis=0), 0)
    assert expected.min() < 0
    np.testing.assert_allclose(ground_of([TILES["boxes"]])(X, Y)[0], expected, atol=1e-6)


@pytest.mark.parametrize("name", TILES)
def test_every_engine_has_that_ground(closing, backend, name):
    engine = closing(make_backend(backend, 1))
    engine.place(np.arange(1), [placement(TILES[name], (0, 0, 20))])
    hits = list(map(probe(engine).ground_height, X, Y))
    np.testing.assert_allclose(hits, ground_of([TILES[name]])(X, Y)[0], atol=2e-3)


@pytest.mark.parametrize("name", TILES)
def test_the_mesh_of_that_ground_has_no_gap(name):
    """The areas of a surface without gaps add up, as vectors, to that of its outline."""
    vertices, triangles, _ = world_mesh([TILES[name]])
    a, b, c = vertices[triangles].astype(float).transpose(1, 0, 2)
    np.testing.assert_allclose(np.cross(b - a, c - a).sum(axis=0) / 2, (0, 0, 56**2), atol=1e-2)


def test_images_of_one_map_give_one_ground(tmp_path):
    grey = np.add.outer(np.arange(60, 0, -1), 3 * np.arange(50)).astype(np.uint8)  # rises to the right, and to the top
    images = {"8": grey, "16": grey.astype(np.uint16) * 257, "rgb": np.dstack([grey] * 3)}
    for name, pixels in images.items():
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    Image.fromarray(images["rgb"]).convert("P", palette=Image.Palette.ADAPTIVE).save(tmp_path / "palette.PNG")
    np.save(tmp_path / "map.npy", grey[::-1].T / 255)
    first, *others = (ground_in(path, height_scale=0.5) for path in sorted(tmp_path.iterdir()))
    np.testing.assert_allclose(others, [first] * 4, atol=1e-9)
    assert (first[0, 0], first[-1, 0], first[0, -1]) == pytest.approx(np.array([0, 147, 59]) / 510)


def test_a_robot_stands_on_a_height_map(tmp_path, make_env):
    np.save(path := tmp_path / "hill.npy", np.pad(np.full((3, 3), 1.5), 1))
    env = make_env(terrain=path)
    assert env.reset(seed=0)[1]["terrain"] == str(path)
    for _ in range(30):
        env.step(np.zeros(12))
    assert env.unwrapped.state.position[0, 2] == pytest.approx(1.78, abs=0.04)


@pytest.mark.parametrize(
    ("heights", "message"),
    [
        (np.array([[0, np.nan]]), r"heights\[0, 1\] is nan"),
        (np.array([[0, 255]], np.uint8), "from 0 to 255, so they cannot be metres.*height_scale"),
        (np.zeros((3, 3, 3)), "two sides"),
        (np.array([[print]]), "cannot use the height map"),
    ],
)
def test_a_bad_map_names_the_cause(tmp_path, make_env, heights, message):
    np.save(tmp_path / "map.npy", heights)
    with pytest.raises(ValueError, match=message):
        make_env(terrain=tmp_path / "map.npy")


def test_a_huge_map_is_refused_by_its_header(tmp_path):
    np.lib.format.open_memmap(tmp_path / "map.npy", "w+", np.uint8, (30_000, 30_000))
    Image.new("L", (2049, 300)).save(png := tmp_path / "map.png")
    png.write_bytes(png.read_bytes()[:60])
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="1 to 2,048 samples"):
            ground_in(path)


@pytest.mark.parametrize(
    ("boxes", "message"),
    [(np.zeros((257, 5)), "up to 256"), ([(1, 0, 0, 1, 0.1)], "no area"), ([(0, 1, 0, 1)], r"\(k, 5\)")],
)
def test_bad_boxes_are_named(boxes, message):
    with pytest.raises(ValueError, match=message):
        Tile.from_boxes(boxes)


def test_own_and_soft_ground_are_drawn(opengl, make_task, closing):
    from tert_gym.viewer import Viewer

    task, images = make_task(terrain="soft", render_mode="rgb_array"), []
    viewer = closing(Viewer(task))
    for tiles in (None, *([tile] for tile in TILES.values())):
        task.reset(tiles=tiles)
        images.append(viewer.render().astype(int))
    assert all(np.abs(image - images[index - 1]).mean() > 5 for index, image in enumerate(images))
