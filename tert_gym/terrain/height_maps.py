"""Height maps in `.npy` and `.png` files."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from tert_gym.checks import as_numbers
from tert_gym.terrain.tile import Tile, check_map_shape

SUFFIXES = (".npy", ".png")


def is_height_map(terrain: object) -> bool:
    return isinstance(terrain, str) and terrain.lower().endswith(SUFFIXES)


def read_height_map(name: str, scale: float) -> Tile:
    """`scale` is the metres of one unit of an array, or from an image's black to its white."""
    if not (path := Path(name).expanduser()).is_file():
        raise FileNotFoundError(f"there is no height map at {path}")
    return _read(path.absolute(), path.stat().st_mtime_ns, scale)


@lru_cache(maxsize=64)
def _read(path: Path, modified: int, scale: float) -> Tile:
    try:
        heights = scale * as_numbers(
            "heights", _read_image(path) if path.suffix.lower() == ".png" else _read_array(path)
        )
        return Tile.from_heights(heights - heights.min())
    except (ValueError, OSError, EOFError) as error:
        hint = ", with the option height_scale" if "metres" in str(error) else ""
        raise ValueError(f"cannot use the height map {path}: {error}{hint}") from None


def _read_array(path: Path) -> np.ndarray:
    array = np.lib.format.open_memmap(path, "r")  # which reads only the header, and never a pickle
    check_map_shape("it", array.shape)
    return array


def _read_image(path: Path) -> np.ndarray:
    """From 0 for black to 1 for white, indexed [x, y], where x runs to the right and y to the top."""
    from PIL import PngImagePlugin

    try:
        image = PngImagePlugin.PngImageFile(path)
    except SyntaxError as error:
        raise ValueError(str(error)) from None
    with image:
        check_map_shape("it", image.size)
        if image.mode.startswith("I"):
            grey = np.asarray(image) / 65535
        else:
            colours = np.asarray(image.convert("RGBA"))[..., :3]
            if np.ptp(colours, axis=2).max() > 2:
                raise ValueError("it is in colour, and only grey levels are heights")
            grey = colours[..., 1] / 255
    return grey[::-1].T
