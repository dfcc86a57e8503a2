"""Where a policy breaks: the robot test, with one quantity at a time swept past what policies train on."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from tert_gym.config import RANDOMIZATION
from tert_gym.terrain import ROUGH_TERRAINS
from tert_zoo.evaluation.episodes import Predictor
from tert_zoo.evaluation.results import Scores
from tert_zoo.evaluation.robot import robot_test
from tert_zoo.study.report import COLOURS, Table


class Sweep(NamedTuple):
    label: str
    values: tuple[float, ...]
    options: Mapping[str, Any] = {}


SWEEPS = {
    "latency": Sweep("Latency, s", (0, 0.01, 0.02, 0.03, 0.04, 0.05, 0.06)),
    "added_mass": Sweep("Load, kg", (0, 2.5, 5, 7.5, 10, 12.5, 15)),
    "friction": Sweep("Friction", (0.1, 0.2, 0.3, 0.5, 1, 2, 3)),
    "motor_strength": Sweep("Motor strength", (0.4, 0.5, 0.6, 0.8, 1, 1.25, 1.5)),
    "push_speed": Sweep("Push, m/s", (0, 0.5, 1, 1.5, 2, 2.5, 3), {"pushes": True}),
}
Results = dict[str, dict[float, Scores]]  # by option, and then by its value


def sweep_limits(
    policy: Predictor, episodes: int, progress: Callable[[float], None] = lambda done: None, **options: Any
) -> Results:
    """Every point has the same episodes of the five firm terrains. `options` are those of `robot_test`."""
    if swept := sorted(options.keys() & SWEEPS):
        raise ValueError(f"the sweep sets {', '.join(swept)} itself; leave that option out")
    points = [(name, value) for name, sweep in SWEEPS.items() for value in sweep.values]
    results: Results = {name: {} for name in SWEEPS}
    for index, (name, value) in enumerate(points):
        own: dict[str, Any] = options | dict(SWEEPS[name].options) | {name: value}
        results[name][value] = robot_test(policy, ROUGH_TERRAINS, episodes, **own)["all"]
        progress((index + 1) / len(points))
    return results


def limits_table(results: Results) -> Table:
    rows = [
        [SWEEPS[name].label, f"{value:g}", f"{scores.crossed:.1%}", f"{scores.falls:.1%}"]
        for name, points in results.items()
        for value, scores in points.items()
    ]
    return [["Quantity", "Value", "Crossed", "Falls"], *rows]


def limits_plot(results: Results, policy_name: str) -> Figure:
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    figure.suptitle(f"{policy_name} in the robot test", parse_math=False)
    *panels, spare = figure.subplots(2, 3, sharey=True).flat
    for axes, (name, points) in zip(panels, results.items(), strict=True):
        values, rows = list(points), points.values()
        low, high = ([100 * row.crossed_interval[end] for row in rows] for end in (0, 1))
        axes.axvspan(*RANDOMIZATION["robot"].get(name, (0, 0)), color="0.9", label="The test's own range")
        axes.fill_between(values, low, high, color=COLOURS[0], alpha=0.2, linewidth=0, label="95% interval")
        axes.plot(values, [100 * row.crossed for row in rows], "o-", color=COLOURS[0], label="Crossed")
        axes.plot(values, [100 * row.falls for row in rows], "s--", color=COLOURS[3], markersize=4, label="Fell")
        axes.set(xlabel=SWEEPS[name].label, ylim=(-3, 103))
        axes.grid(alpha=0.25)
    for axes in panels[::3]:
        axes.set_ylabel("% of episodes")
    spare.axis("off")
    spare.legend(*panels[0].get_legend_handles_labels(), loc="center")
    return figure
