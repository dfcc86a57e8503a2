"""The Terrain Transformer study's tables and plots, from whichever of its results exist."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from tert_gym.terrain import ROUGH_TERRAINS
from tert_zoo import zoo
from tert_zoo.study.inspection_plots import attention_plot, tsne_plot
from tert_zoo.study.jobs import Groups, Result
from tert_zoo.study.report import COLOURS, Table, spread
from tert_zoo.study.tert import ABLATIONS, COMPARED, expand
from tert_zoo.study.tert_paper import TABLE_I

PLOTS = ("ablations", "length", "tsne", "attention")
_METHODS = {
    "teacher": "Teacher",
    "window": "TERT, window",
    "tert": "TERT, stream",
    "rma": "RMA",
    "ppo": "PPO",
    "stacked-ppo": "Stacked PPO",
    "gru": "GRU",
    "standing": "Standing still",
    "reference": "Reference policy",
}
_SHIPPED = ("teacher-a1", "tert-a1")  # from other recipes
_LABELS = _METHODS | {
    "no-correction": "No correction",
    "no-pretraining": "No pretraining",
    "tcn": "TCN",
    "latent": "Latent",
}
# A score's heading, the factor that it is shown at, and its format.
_SCORES = {
    "crossed": ("Crossed, %", 100, ".1f"),
    "speed": ("Speed, m/s", 1, ".2f"),
    "episode_return": ("Return", 1, ".2f"),
    "smoothness": ("Smoothness", 1, ".2f"),
    "power": ("Power, W", 1, ".1f"),
}
_TERRAINS = (*ROUGH_TERRAINS, "all")


def tables(groups: Groups) -> list[Table]:
    """A cell gives the mean over seeds, with the lowest and the highest; the paper's figure is in square brackets."""
    lengths = {str(length): groups[f"length-{length}"] for length in _lengths(groups)}
    every = [
        *(_table_one(groups, score) for score in _SCORES),
        _summary("Ablation, stream", _labelled(groups, ("tert", *ABLATIONS)), "short_scores"),
        _summary("Sequence length, steps", lengths, "short_scores"),
        _transfer_table(groups),
        _separation_table(groups),
    ]
    return [table for table in every if len(table) > 1]


def plots(groups: Groups) -> dict[str, Figure]:
    figures = {}
    if ablations := _labelled(groups, ("tert", *ABLATIONS)):
        figures["ablations"] = _ablation_plot(ablations)
    if _lengths(groups):
        figures["length"] = _length_plot(groups)
    firsts = {name: results[0] for name, results in _labelled(groups, COMPARED).items() if results[0].get("tsne")}
    if firsts:
        points = {name: {key: expand(rows) for key, rows in first["tsne"].items()} for name, first in firsts.items()}
        figures["tsne"] = tsne_plot({name: (points[name], first["separation"]) for name, first in firsts.items()})
    if rows := groups.get("tert", [{}])[0].get("attention"):
        figures["attention"] = attention_plot(expand(rows), _LABELS["tert"])
    return figures


def _labelled(groups: Groups, names: Sequence[str]) -> Groups:
    return {_LABELS[name]: groups[name] for name in names if name in groups}


def _lengths(groups: Groups) -> list[int]:
    return sorted(int(name.removeprefix("length-")) for name in groups if name.startswith("length-"))


def _values(results: Sequence[Result], test: str, score: str, terrain: str = "all") -> np.ndarray:
    """(seeds,), at the factor that the score is shown at."""
    return _SCORES[score][1] * np.array([result[test][terrain][score] for result in results])


def _cell(results: Sequence[Result], test: str, score: str, terrain: str = "all") -> str:
    return spread(_values(results, test, score, terrain), _SCORES[score][2])


def _table_one(groups: Groups, score: str) -> Table:
    rows = {name: groups[name] for name in _METHODS if name in groups}
    rows |= {name: [{"scores": zoo.load(name).config.scores}] for name in _SHIPPED}
    table = [[_SCORES[score][0], *_TERRAINS]]
    for name, results in rows.items():
        test = "scores" if "scores" in results[0] else "short_scores"
        cells = [_cell(results, test, score, terrain) for terrain in _TERRAINS]
        if paper := TABLE_I.get(score, {}).get(name):
            cells = [f"{cell} [{theirs:{_SCORES[score][2]}}]" for cell, theirs in zip(cells, paper, strict=True)]
        table.append([_METHODS.get(name, f"Shipped {name}"), *cells])
    return table


def _summary(heading: str, rows: Groups, test: str) -> Table:
    header = [heading, *(name for name, _, _ in _SCORES.values())]
    return [header, *([name, *(_cell(results, test, score) for score in _SCORES)] for name, results in rows.items())]


def _transfer_table(groups: Groups) -> Table:
    table = [["On PyBullet: crossed, %", *_TERRAINS, "Speed, m/s", "Return"]]
    for name, results in _labelled(groups, COMPARED).items():
        crossed = [_cell(results, "transfer", "crossed", terrain) for terrain in _TERRAINS]
        table.append([name, *crossed, *(_cell(results, "transfer", score) for score in ("speed", "episode_return"))])
    return table


def _separation_table(groups: Groups) -> Table:
    table = [["Last hidden layer", "Terrain named, %"]]
    for name, results in _labelled(groups, COMPARED).items():
        table.append([name, spread(100 * np.array([result["separation"] for result in results], dtype=float), ".0f")])
    return table


def _ablation_plot(rows: Groups) -> Figure:
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    figure.suptitle("Ablations of the stream model: the mean, and a tick for each seed")
    for axes, score in zip(figure.subplots(1, 2, sharey=True), ("episode_return", "crossed"), strict=True):
        for place, results in enumerate(rows.values()):
            values = _values(results, "short_scores", score)
            axes.barh(place, values.mean(), color=COLOURS[0], alpha=0.6)
            axes.plot(values, [place] * len(values), "|-", color="black")
        axes.set(
            xlabel=_SCORES[score][0], yticks=range(len(rows)), yticklabels=list(rows), ylim=(len(rows) - 0.4, -0.6)
        )
    return figure


def _length_plot(groups: Groups) -> Figure:
    lengths = _lengths(groups)
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    figure.suptitle("The window model after pretraining only: the mean, and a tick for each seed")
    for axes, score in zip(figure.subplots(1, 2), ("episode_return", "crossed"), strict=True):
        by_length = [_values(groups[f"length-{length}"], "short_scores", score) for length in lengths]
        axes.plot(lengths, [values.mean() for values in by_length], "o-", color=COLOURS[0])
        for length, values in zip(lengths, by_length, strict=True):
            axes.plot([length] * len(values), values, "_-", color="black")
        axes.set(xlabel="Sequence length, steps", ylabel=_SCORES[score][0], xticks=lengths)
    return figure
