"""What the studies' tables and plots share."""

import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image, UnidentifiedImageError

from tert_zoo.files import write_atomically

Table = list[list[str]]  # the first row holds the headers
COLOURS = ("#0072b2", "#000000", "#009e73", "#e69f00", "#cc79a7")  # told apart by colour-blind readers too
_STUDY_MARK = "tert study"


def new_axes(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.25)
    return figure, axes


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


def describe_seeds(results: Sequence[object]) -> str:
    return "one seed" if len(results) == 1 else f"mean and range of {len(results)} seeds"


def spread(by_seed: np.ndarray, spec: str) -> str:
    """The mean, with the lowest and the highest if there are several."""
    mean = format(by_seed.mean(), spec)
    return mean if len(by_seed) == 1 else f"{mean} ({by_seed.min():{spec}}–{by_seed.max():{spec}})"
