"""What the studies' tables and plots share."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tert_zoo.files import write_atomically

Table = list[list[str]]  # the first row holds the headers
COLOURS = ("#0072b2", "#000000", "#009e73", "#e69f00", "#cc79a7")  # told apart by colour-blind readers too


def new_axes(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.25)
    return figure, axes


def save_plot(figure: Figure, path: Path) -> None:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110, metadata={"Software": None})
    write_atomically(path, image.getvalue())


def describe_seeds(results: Sequence[object]) -> str:
    return "one seed" if len(results) == 1 else f"mean and range of {len(results)} seeds"


def spread(by_seed: np.ndarray, spec: str) -> str:
    """The mean, with the lowest and the highest if there are several."""
    mean = format(by_seed.mean(), spec)
    return mean if len(by_seed) == 1 else f"{mean} ({by_seed.min():{spec}}–{by_seed.max():{spec}})"
