"""The Roll-Drop study's plots and tables, from whichever of its results exist."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tert_zoo.evaluation.rolldrop import NOISE_LEVELS
from tert_zoo.study.claims import Reading, claims_table
from tert_zoo.study.distributions import QUANTITIES
from tert_zoo.study.jobs import Groups, Result
from tert_zoo.study.report import COLOURS, Table, band, new_panels, spread
from tert_zoo.study.rolldrop import PAIR, ROLL_SWEEP, SNAPSHOTS, TRAIN_SWEEP, WATCHED
from tert_zoo.study.rolldrop_claims import CLAIMS, EXPLANATIONS, SUCCESS_BAR, last, success, tolerance
from tert_zoo.train.recipes.rolldrop import VARIANTS

PLOTS = ("noise", "training", "distributions")
_NAMES = {
    "roll-drop": "Roll-Drop",
    "none": "No randomisation",
    "erfi": "ERFI",
    "train-drop": "Dropout in training",
    "both": "Both dropouts",
}
_ARMS = {"fixed": "fixed scales", "shaped": "shaped reward"}
_LABELS = _NAMES | {f"{name}-{arm}": f"{_NAMES[name]}, {words}" for arm, words in _ARMS.items() for name in PAIR}
_EPISODE_STEPS = 200  # the paper's
_BANDS = "the mean and the range of the seeds"


def plots(groups: Groups) -> dict[str, Figure]:
    return dict(zip(PLOTS, (_noise_plot(groups), _training_plot(groups), _distribution_plot(groups)), strict=True))


def tables(groups: Groups) -> list[Table]:
    every = [
        claims_table("The paper's claim", CLAIMS, groups),
        claims_table("Our explanation", EXPLANATIONS, groups),
        _scores_table(groups),
        _gain_table(groups),
    ]
    return [table for table in every if len(table) > 1]


def _column(results: Sequence[Result], test: str, name: str) -> np.ndarray:
    """(seeds, rows) of one figure. One that a fallen robot lacks is NaN."""
    return np.array([[row[name] for row in result[test]] for result in results], dtype=float)


def _coloured(groups: Groups, names: Sequence[str]) -> Iterator[tuple[str, list[Result], str]]:
    return ((name, groups[name], colour) for name, colour in zip(names, COLOURS, strict=False) if name in groups)


def _probability(setting: str) -> Callable[[str, list[Result]], str]:
    return lambda name, results: f"p = {results[0]['settings']['recipe'][setting]:g}"


def _noise_plot(groups: Groups) -> Figure:
    figure, panels = new_panels(f"Success under noise: {_BANDS}", 3, sharey=True)
    shown = {"The five variants": list(VARIANTS)}
    shown |= {f"With {words}": [f"{name}-{arm}" for name in PAIR] for arm, words in _ARMS.items()}
    for axes, (title, names) in zip(panels, shown.items(), strict=True):
        for name, results, colour in _coloured(groups, names):
            levels, shares = (100 * _column(results, "noise", key) for key in ("noise", "success"))
            band(axes, levels[0], shares, _LABELS[name], colour)
        axes.axvline(100 * NOISE_LEVELS[-1], color="grey", linestyle=":", label="End of the paper's range")
        axes.set(title=title, xlabel="Relative noise, %", ylim=(-2, 102))
    panels[0].plot(25, 100 * SUCCESS_BAR, "*", color=COLOURS[0], markersize=10, label="The paper's Roll-Drop")
    panels[0].set_ylabel("Success, %")
    panels[0].legend(fontsize="small")
    return figure


def _training_plot(groups: Groups) -> Figure:
    def draw(axes: Axes, title: str, names: Sequence[str], curve: str, label: Callable[..., str]) -> None:
        for name, results, colour in _coloured(groups, names):
            steps, values = (np.array([result["curves"][key] for result in results]) for key in ("steps", curve))
            band(
                axes,
                steps[0] / 1e6,
                values * (_EPISODE_STEPS if curve == "reward" else 1),
                label(name, results),
                colour,
            )
            axes.legend(fontsize="small")
        axes.set(title=title, xlabel="Million steps", ylabel="Return per 4 s" if curve == "reward" else "Deviation")

    figure, panels = new_panels(f"Training: {_BANDS}", 3)
    draw(panels[0], "The five variants", list(VARIANTS), "reward", lambda name, results: _LABELS[name])
    draw(panels[1], "Dropout in rollouts", [*PAIR, *ROLL_SWEEP], "std", _probability("roll_drop"))
    draw(panels[2], "Dropout in training", ["train-drop", "none", *TRAIN_SWEEP], "reward", _probability("train_drop"))
    return figure


def _distribution_plot(groups: Groups) -> Figure:
    figure, panels = new_panels("States and actions during training, by the dropout in rollouts", 3, 2)
    shown = list(_coloured(groups, [*PAIR, *(name for name in WATCHED if name not in PAIR)]))
    for above, below, (quantity, title) in zip(panels[:3], panels[3:], QUANTITIES.items(), strict=True):
        for name, results, colour in shown:
            quantiles, means = (
                np.array([r["visited"][quantity][key] for r in results]) for key in ("quantiles", "means")
            )
            label = _probability("roll_drop")(name, results)
            above.hist(quantiles.ravel(), 20, density=True, histtype="step", color=colour, label=label)
            band(below, 100 * np.array([*SNAPSHOTS, 1]), means, label, colour)
            panels[0].legend(fontsize="small")
        above.set(xlabel=title, ylabel="Density")
        below.set(xlabel="Share of the run, %", ylabel="Mean, and the seeds' range")
    return figure


def _scores_table(groups: Groups) -> Table:
    def worst_error(result: Result) -> float:
        return np.hstack(
            [_column([result], "tracking", f"{axis}_error") for axis in ("forward", "sideways", "yaw")]
        ).max()

    columns: dict[str, tuple[Reading, str]] = {
        "Last return": (lambda result: _EPISODE_STEPS * last(result, "reward"), ".1f"),
        "Last deviation": (lambda result: last(result, "std"), ".2f"),
        "Worst tracking error": (worst_error, ".2f"),
        **{f"Success % at {noise:.0%}": (success(noise), ".0f") for noise in (0.25, 0.6)},
        "Tolerated noise, %": (lambda result: 100 * tolerance(result), ".0f"),
        "Success % with flaws": (success(0, "flawed_walk"), ".0f"),
    }

    def cell(results: list[Result], reading: Reading, spec: str) -> str:
        try:
            return spread(np.array([reading(result) for result in results]), spec)
        except KeyError:  # this group does not take that test
            return ""

    rows = ((label, groups[name]) for name, label in _LABELS.items() if name in groups)
    body = [
        [label, str(len(results)), *(cell(results, *column) for column in columns.values())] for label, results in rows
    ]
    return [["Variant", "Seeds", *columns], *body]


def _gain_table(groups: Groups) -> Table:
    figures = {
        "Falls, %": ("gains", "falls", 100, ".0f"),
        "Forward error": ("gains", "forward_error", 1, ".3f"),
        "Joint rad/s": ("gains", "joint_speed", 1, ".2f"),
        "With flaws: falls, %": ("flawed_gains", "falls", 100, ".0f"),
        "With flaws: joint rad/s": ("flawed_gains", "joint_speed", 1, ".2f"),
    }
    table = [["Trained at kp 20", "Run at kp", *figures]]
    for name, results, _ in _coloured(groups, [f"{name}-kp20" for name in PAIR]):
        for row, kp in enumerate(_column(results, "gains", "kp")[0]):
            cells = [
                spread(factor * _column(results, test, key)[:, row], spec)
                for test, key, factor, spec in figures.values()
            ]
            table.append([_NAMES[name.removesuffix("-kp20")], f"{kp:g}", *cells])
    return table
