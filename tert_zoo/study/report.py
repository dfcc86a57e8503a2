"""What the studies' tables and plots share."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image, UnidentifiedImageError

from tert_zoo.files import write_atomically

Table = list[list[str]]  # the first row holds the headers
COLOURS = ("#0072b2", "#000000", "#009e73", "#e69f00", "#cc79a7", "#d55e00")  # told apart by colour-blind readers too
_STUDY_MARK = "tert study"


def save_plot(figure: Figure, path: Path, author: str | None = None) -> None:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110, metadata={"Software": author})
    write_atomically(path, image.getvalue())


def check_plots_replaceable(names: Iterable[str], folder: Path) -> None:
    """A study draws its plots again each time, and knows them by the mark that it leaves in them."""
    for path in (folder / f"{name}.png" for name in names):
        if path.exists() and _author(path) != _STUDY_MARK:
            raise FileExistsError(f"{path} is not marked as a study's plot; move it, or choose another --results")


def write_plots(figures: Mapping[str, Figure], folder: Path) -> None:
    check_plots_replaceable(figures, folder)
    for name, figure in figures.items():
        save_plot(figure, folder / f"{name}.png", _STUDY_MARK)


def _author(path: Path) -> str | None:
    try:
        with Image.open(path) as image:
            return image.info.get("Software")
    except UnidentifiedImageError:
        return None


def band(axes: Axes, x: np.ndarray, by_seed: np.ndarray, label: str, colour: str) -> None:
    """The mean of (seeds, points), within their range."""
    axes.plot(x, by_seed.mean(axis=0), color=colour, label=label)
    axes.fill_between(x, by_seed.min(axis=0), by_seed.max(axis=0), color=colour, alpha=0.13, linewidth=0)


def new_panels(title: str, columns: int, rows: int = 1, **sharing: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(1 + 3.6 * columns, 0.4 + 3.2 * rows), layout="constrained")
    figure.suptitle(title)
    panels = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axes in panels:
        axes.grid(alpha=0.25)
    return figure, panels


def spread(by_seed: np.ndarray, spec: str) -> str:
    """The mean, with the lowest and the highest if there are several."""
    mean = format(by_seed.mean(), spec)
    return mean if len(by_seed) == 1 else f"{mean} ({by_seed.min():{spec}}–{by_seed.max():{spec}})"
