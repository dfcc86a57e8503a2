"""The Terrain Transformer study's tables and plots, from whichever of its results exist."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from tert_gym.terrain import ROUGH_TERRAINS
from tert_zoo import zoo
from tert_zoo.study.claims import claims_table
from tert_zoo.study.inspection_plots import attention_plot, tsne_plot
from tert_zoo.study.jobs import Groups, Result
from tert_zoo.study.report import COLOURS, Table, band, new_panels, spread
from tert_zoo.study.tert import ABLATIONS, COMPARED, expand
from tert_zoo.study.tert_claims import CLAIMS, SUSPICIONS
from tert_zoo.study.tert_paper import TABLE_I

PLOTS = ("curves", "ablations", "length", "tsne", "attention")
_METHODS = {
    "teacher": "Teacher",
    "tert": "TERT",
    "rma": "RMA",
    "ppo": "PPO",
    "stacked-ppo": "Stacked PPO",
    "gru": "GRU",
    "standing": "Standing still",
    "reference": "Reference policy",
}
_SHIPPED = ("teacher-a1", "tert-a1")  # from other recipes
_LABELS = _METHODS | {
    "window": "Window model",
    "no-correction": "No correction",
    "no-pretraining": "No pretraining",
    "tcn": "TCN",
    "latent": "Latent",
}
_ARMS = {
    "length": "Pretrained",
    "hidden": "Actions hidden",
    "corrected": "With correction",
    "sequences": "As many sequences",
}
_UNSEEN = {"soft": "Soft ground", "flaws": "A robot's flaws", "pybullet": "PyBullet"}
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
    """A cell gives the mean over seeds, and some the lowest and the highest; the paper's is in square brackets."""
    rows = {name: groups[name] for name in _METHODS if name in groups}
    rows |= {name: [{"scores": zoo.load(name).config.scores}] for name in _SHIPPED}
    every = [
        claims_table("The paper's claim", CLAIMS, groups),
        claims_table("Our suspicion", SUSPICIONS, groups),
        _table_one(rows),
        _by_terrain(rows, "episode_return"),
        _by_terrain(rows, "crossed"),
        _table_two(groups),
        _summary("Ablation", _labelled(groups, ("tert", "window", *ABLATIONS))),
        _by_length(groups),
    ]
    return [table for table in every if len(table) > 1]


def plots(groups: Groups) -> dict[str, Figure]:
    figures = {"curves": _curve_plot(groups)}
    if any(name in groups for name in ABLATIONS):
        figures["ablations"] = _ablation_plot(_labelled(groups, ("tert", "window", *ABLATIONS)))
    if any(_lengths(groups, arm) for arm in _ARMS):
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


def _lengths(groups: Groups, arm: str) -> list[int]:
    return sorted(int(name.removeprefix(f"{arm}-")) for name in groups if name.startswith(f"{arm}-"))


def _values(results: Sequence[Result], test: str, score: str, terrain: str = "all") -> np.ndarray:
    """(seeds,), at the factor that the score is shown at."""
    return _SCORES[score][1] * np.array([result[test][terrain][score] for result in results])


def _cell(results: Sequence[Result], test: str, score: str, terrain: str = "all") -> str:
    return spread(_values(results, test, score, terrain), _SCORES[score][2])


def _papers(name: str, score: str, terrain: str) -> str:
    theirs = TABLE_I.get(score, {}).get(name)
    return f" [{theirs[_TERRAINS.index(terrain)]:{_SCORES[score][2]}}]" if theirs else ""


def _table_one(rows: Groups) -> Table:
    table = [["Method", "Seeds", *(heading for heading, _, _ in _SCORES.values())]]
    for name, results in rows.items():
        cells = [_cell(results, "scores", score) + _papers(name, score, "all") for score in _SCORES]
        table.append([_METHODS.get(name, f"Shipped {name}"), str(len(results)), *cells])
    return table


def _by_terrain(rows: Groups, score: str) -> Table:
    heading, _, spec = _SCORES[score]
    table = [[heading, *ROUGH_TERRAINS]]
    for name in (name for name in rows if name in TABLE_I["episode_return"]):
        means = {terrain: _values(rows[name], "scores", score, terrain).mean() for terrain in ROUGH_TERRAINS}
        table.append([_METHODS[name], *(f"{mean:{spec}}{_papers(name, score, key)}" for key, mean in means.items())])
    return table


def _table_two(groups: Groups) -> Table:
    table = [["Untrained for", "Method", "Crossed, %", "Crossed stairs down, %", "Return"]]
    for test, words in _UNSEEN.items():
        for name, results in _labelled(groups, COMPARED).items():
            down = "" if test == "soft" else _cell(results, test, "crossed", "stair-down")
            table.append([words, name, _cell(results, test, "crossed"), down, _cell(results, test, "episode_return")])
    return table


def _summary(heading: str, rows: Groups) -> Table:
    table = [[heading, "Seeds", *(name for name, _, _ in _SCORES.values())]]
    for name, results in rows.items():
        table.append([name, str(len(results)), *(_cell(results, "short_scores", score) for score in _SCORES)])
    return table


def _by_length(groups: Groups) -> Table:
    table = [["Steps in sight", *_ARMS.values()]]
    for length in sorted({length for arm in _ARMS for length in _lengths(groups, arm)}):
        arms = (groups.get(f"{arm}-{length}") for arm in _ARMS)
        table.append([str(length), *(_cell(arm, "short_scores", "episode_return") if arm else "" for arm in arms)])
    return table


def _curve_plot(groups: Groups) -> Figure:
    figure, panels = new_panels("Validation during training: the mean and the range of the seeds", 2, 2, sharex="col")
    families = ("teacher", "ppo", "stacked-ppo", "gru"), (*COMPARED, *ABLATIONS)
    for column, names in enumerate(families):
        for (name, results), colour in zip(_labelled(groups, names).items(), COLOURS, strict=False):
            for axes, score in zip(panels[column::2], ("episode_return", "crossed"), strict=True):
                if curves := [result["curve"] for result in results if "curve" in result]:
                    shares, values = (
                        np.array([[p[key] for p in curve] for curve in curves]) for key in ("share", score)
                    )
                    band(axes, 100 * shares[0], _SCORES[score][1] * values, name, colour)
                    axes.set_ylabel(_SCORES[score][0])
                    panels[column].legend(fontsize="small")
        panels[2 + column].set_xlabel("Share of the run, %")
    return figure


def _ablation_plot(rows: Groups) -> Figure:
    figure, panels = new_panels("Ablations: the mean, and a tick for each seed", 2, sharey=True)
    for axes, score in zip(panels, ("episode_return", "crossed"), strict=True):
        for place, results in enumerate(rows.values()):
            values = _values(results, "short_scores", score)
            axes.barh(place, values.mean(), color=COLOURS[0], alpha=0.6)
            axes.plot(values, [place] * len(values), "|-", color="black")
        axes.set(
            xlabel=_SCORES[score][0], yticks=range(len(rows)), yticklabels=list(rows), ylim=(len(rows) - 0.4, -0.6)
        )
    return figure


def _length_plot(groups: Groups) -> Figure:
    figure, panels = new_panels("Window models: the mean, and a tick for each seed", 2)
    for axes, score in zip(panels, ("episode_return", "crossed"), strict=True):
        for (arm, label), colour in zip(_ARMS.items(), COLOURS, strict=False):
            by_length = {n: _values(groups[f"{arm}-{n}"], "short_scores", score) for n in _lengths(groups, arm)}
            axes.plot(
                list(by_length), [values.mean() for values in by_length.values()], "o-", color=colour, label=label
            )
            for length, values in by_length.items():
                axes.plot([length] * len(values), values, "_-", color=colour, alpha=0.6)
        axes.set(xlabel="Sequence length, steps", ylabel=_SCORES[score][0])
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(_ARMS))
    return figure
