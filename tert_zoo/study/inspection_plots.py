"""The paper's Figures 4 and 6, for any policy."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from tert_gym.terrain import ROUGH_TERRAINS
from tert_zoo.study.report import COLOURS

Panel = tuple[Mapping[str, np.ndarray], float | None]  # each terrain's (2, samples) points, and their separation


def tsne_plot(panels: Mapping[str, Panel]) -> Figure:
    figure = Figure(figsize=(4.5 * len(panels) + 0.5, 5), layout="constrained")
    dots = {}
    for index, (name, (points, separation)) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), index, xticks=[], yticks=[])
        named = "too few samples" if separation is None else f"terrain named {separation:.0%} of the time"
        axes.set_title(f"{name}\n{named}", parse_math=False)
        for terrain, (x, y) in points.items():
            dots[terrain] = axes.scatter(x, y, s=6, color=COLOURS[ROUGH_TERRAINS.index(terrain)], linewidths=0)
    figure.legend(dots.values(), dots, loc="outside lower center", ncols=3, markerscale=3)
    return figure


def attention_plot(weights: np.ndarray, name: str) -> Figure:
    """Of (steps, context) weights."""
    steps, context = weights.shape
    figure = Figure(figsize=(5.5, 6), layout="constrained")
    axes = figure.add_subplot(xlabel="Steps back", ylabel="Step of the descent")
    axes.set_title(f"{name}: attention on stairs down", parse_math=False)
    image = axes.imshow(weights, aspect="auto", extent=(context - 0.5, -0.5, steps, 0), vmin=0, interpolation="none")
    axes.locator_params(axis="x", integer=True)
    figure.colorbar(image, label="Weight, mean over layers and heads")
    return figure
