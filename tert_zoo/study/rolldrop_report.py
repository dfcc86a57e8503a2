"""The Roll-Drop study's plots and tables, from its result files."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tert_zoo.evaluation.rolldrop import NOISE_LEVELS
from tert_zoo.study.jobs import Groups, Result
from tert_zoo.study.report import COLOURS, Table, describe_seeds, new_axes, spread
from tert_zoo.train.recipes.rolldrop import VARIANTS

PLOTS = ("noise", "return", "std")
_LABELS = {
    "roll-drop": "Roll-Drop",
    "none": "No randomisation",
    "erfi": "ERFI",
    "train-drop": "Dropout in training",
    "both": "Both dropouts",
}
_SUCCESS_BAR = 0.8  # the paper's
_TABLE_NOISE = (0, 0.25, 0.6, 1.0)


def plots(groups: Groups) -> dict[str, Figure]:
    return dict(zip(PLOTS, (_noise_plot(groups), _return_plot(groups), _std_plot(groups)), strict=True))


def tables(groups: Groups) -> list[Table]:
    """Each cell gives the mean over seeds, with the lowest and the highest."""
    return [_noise_table(groups), _walking_table(groups), _gain_table(groups)]


def tolerated_noise(levels: Sequence[float], success: Sequence[float]) -> float:
    """The noise at which success first falls below 80%, interpolated; the last level if it never does."""
    for index, share in enumerate(success):
        if share < _SUCCESS_BAR:
            if index == 0:
                return 0.0
            return float(np.interp(_SUCCESS_BAR, (share, success[index - 1]), (levels[index], levels[index - 1])))
    return levels[-1]


def _column(results: Sequence[Result], test: str, name: str) -> np.ndarray:
    """(seeds, rows) of one figure. One that a fallen robot lacks is NaN."""
    return np.array([[row[name] for row in result[test]] for result in results], dtype=float)


def _curve(results: Sequence[Result], name: str) -> np.ndarray:
    return np.array([result["curves"][name] for result in results])


def _band(axes: Axes, x: np.ndarray, by_seed: np.ndarray, label: str, colour: str) -> None:
    axes.plot(x, by_seed.mean(axis=0), color=colour, label=label)
    axes.fill_between(x, by_seed.min(axis=0), by_seed.max(axis=0), color=colour, alpha=0.13, linewidth=0)


def _noise_plot(groups: Groups) -> Figure:
    figure, axes = new_axes(
        f"Success under noise ({describe_seeds(groups['none'])})", "Relative noise, %", "Success, %"
    )
    for name, colour in zip(VARIANTS, COLOURS, strict=True):
        levels, success = (100 * _column(groups[name], "noise", key) for key in ("noise", "success"))
        _band(axes, levels[0], success, _LABELS[name], colour)
    axes.axvline(100 * NOISE_LEVELS[-1], color="grey", linestyle=":", label="End of the paper's range")
    axes.plot(25, 100 * _SUCCESS_BAR, "*", color=COLOURS[0], markersize=10, label="The paper's Roll-Drop")
    axes.set(ylim=(-2, 102))
    axes.legend()
    return figure


def _return_plot(groups: Groups) -> Figure:
    figure, axes = new_axes(
        f"Training return ({describe_seeds(groups['none'])})", "Million steps", "Return per 4 s, penalties in full"
    )
    for name, colour in zip(VARIANTS, COLOURS, strict=True):
        _band(axes, _curve(groups[name], "steps")[0] / 1e6, _returns(groups[name]), _LABELS[name], colour)
    axes.legend()
    return figure


def _std_plot(groups: Groups) -> Figure:
    figure, axes = new_axes(
        "Learned standard deviation, by rollout dropout", "Million steps", "Mean over the 12 actions"
    )
    names = ["none", "roll-drop", *(name for name in groups if name.startswith("roll-drop-p"))]
    for name, colour in zip(names, ("#000000", "#0072b2", "#e69f00", "#d55e00"), strict=True):
        results = groups[name]
        label = f"p = {results[0]['settings']['recipe']['roll_drop']:g} ({describe_seeds(results)})"
        _band(axes, _curve(results, "steps")[0] / 1e6, _curve(results, "std"), label, colour)
    axes.legend()
    return figure


def _returns(results: Sequence[Result]) -> np.ndarray:
    """Per 200 steps, the length of the paper's episodes."""
    return 200 * _curve(results, "reward")


def _noise_table(groups: Groups) -> Table:
    levels = _column(groups["none"], "noise", "noise")[0].tolist()
    shown = [level for level in _TABLE_NOISE if level in levels]
    table = [["Variant", *(f"Success % at {level:.0%}" for level in shown), "Noise % at 80% success"]]
    for name in VARIANTS:
        success = _column(groups[name], "noise", "success")
        columns = [success[:, levels.index(level)] for level in shown]
        columns.append(np.array([tolerated_noise(levels, row) for row in success]))
        table.append([_LABELS[name], *(spread(100 * column, ".0f") for column in columns)])
    return table


def _walking_table(groups: Groups) -> Table:
    table = [["Policy", "Last return", "Last deviation", "Worst tracking error", "Falls %"]]
    for name, results in groups.items():
        errors = [_column(results, "tracking", f"{axis}_error") for axis in ("forward", "sideways", "yaw")]
        cells = [
            spread(_returns(results)[:, -1], ".1f"),
            spread(_curve(results, "std")[:, -1], ".2f"),
            spread(np.hstack(errors).max(axis=1), ".2f"),
            spread(100 * _column(results, "tracking", "falls").mean(axis=1), ".0f"),
        ]
        table.append([_LABELS.get(name, name), *cells])
    return table


def _gain_table(groups: Groups) -> Table:
    figures = {
        "Falls": ("falls", ".0%"),
        "Forward err": ("forward_error", ".3f"),
        "Yaw err": ("yaw_error", ".3f"),
        "Joint rad/s": ("joint_speed", ".3f"),
        "Height m": ("height", ".3f"),
    }
    table = [["Trained at kp 20", "Run at kp", *figures]]
    for name in ("roll-drop", "none"):
        results = groups[f"{name}-kp20"]
        for row, kp in enumerate(_column(results, "gains", "kp")[0]):
            cells = [spread(_column(results, "gains", key)[:, row], spec) for key, spec in figures.values()]
            table.append([_LABELS[name], f"{kp:g}", *cells])
    return table
