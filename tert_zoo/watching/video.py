"""Frames into a video file."""

import tempfile
from pathlib import Path

import imageio.v2 as iio
import numpy as np
from PIL import Image

from tert_gym.checks import check_choice
from tert_gym.robot import CONTROL_DT
from tert_zoo.files import check_writable, write_atomically

_STEPS_PER_FRAME = {".gif": 4, ".mp4": 2}
_GIF_WIDTH, _GIF_COLOURS = 480, 48
_MOST_GIF_PIXELS = 1280 * 800  # as all its frames are held until the end


class Video:
    """`path` is replaced only by `save`. A GIF is 480 pixels wide, unless a `resolution` was asked for."""

    def __init__(self, path: Path, resolution: tuple[int, int] | None) -> None:
        check_choice("video type", suffix := path.suffix.lower(), _STEPS_PER_FRAME)
        check_writable(path, [suffix])
        if suffix == ".gif" and resolution and resolution[0] * resolution[1] > _MOST_GIF_PIXELS:
            raise ValueError(
                f"a GIF takes up to 1280 × 800 pixels, not {resolution[0]} × {resolution[1]}; write an .mp4"
            )
        if suffix == ".mp4" and resolution and (resolution[0] % 2 or resolution[1] % 2):
            raise ValueError(f"an .mp4 needs an even width and height, not {resolution[0]} × {resolution[1]}")
        self.stride, self._path, self._shrinks = _STEPS_PER_FRAME[suffix], path, resolution is None
        self._folder = tempfile.TemporaryDirectory()
        self._draft = Path(self._folder.name, f"video{suffix}")
        self._images: list[Image.Image] = []
        rate = 1 / (self.stride * CONTROL_DT)
        self._movie = iio.get_writer(self._draft, fps=rate, macro_block_size=2) if suffix == ".mp4" else None

    def add(self, frame: np.ndarray) -> None:
        if self._movie is not None:
            self._movie.append_data(frame)
            return
        image = Image.fromarray(frame)
        size = _GIF_WIDTH, image.height * _GIF_WIDTH // image.width
        self._images.append(image.resize(size, Image.Resampling.BOX) if self._shrinks else image)

    def save(self) -> None:
        if self._movie is not None:
            self._movie.close()
        else:
            # One undithered palette keeps flat areas the same from frame to frame, and the file small.
            images = self._images
            sample = Image.fromarray(np.vstack([np.asarray(image) for image in images[:: len(images) // 12 + 1]]))
            palette = sample.quantize(_GIF_COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=3)
            first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
            milliseconds = round(1000 * self.stride * CONTROL_DT)
            first.save(self._draft, save_all=True, append_images=rest, duration=milliseconds, loop=0)
        write_atomically(self._path, self._draft.read_bytes())

    def close(self) -> None:
        if self._movie is not None:
            self._movie.close()
        self._folder.cleanup()
