"""`tert study`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tert_zoo import zoo
from tert_zoo.cli.options import (
    POLICY_HELP,
    Backend,
    Device,
    EnvOptions,
    PolicyName,
    Settings,
    Show,
    env_options,
    gains,
    path_option,
)
from tert_zoo.cli.output import print_table, progress_bar
from tert_zoo.files import check_unused, json_bytes
from tert_zoo.settings import Recipe, override, parse_assignments, to_values

app = typer.Typer(
    help="Reproduce a paper's experiments, or examine a policy.", no_args_is_help=True, rich_markup_mode=None
)

Runs = Annotated[Path, path_option("The folder of the training runs.")]
Results = Annotated[Path | None, path_option("The folder of the results and plots. Default: OUT/results.")]
Workers = Annotated[int | None, Option(help="Policies to train at once. Default: one per core.")]
Only = Annotated[list[str] | None, Option(help="Train just this group. Repeatable.")]
Picture = Annotated[Path | None, path_option("The .png file to write or replace. Default: a new COMMAND.png here.")]


@app.command("tert")
def tert_command(
    out: Runs = Path("runs/tert-study"),
    results: Results = None,
    workers: Workers = None,
    only: Only = None,
    device: Device = "cpu",
    reference: Annotated[str | None, Option(help="The reference policy, for its row of the table.")] = None,
    settings: Settings = None,
    show: Show = False,
) -> None:
    """Train, test and plot the Terrain Transformer against its baselines and ablations. Run it again to continue."""
    with _study_extra():
        from tert_zoo.study import tert, tert_report

    study, folder = _choose(tert.TertStudy(), settings, show), results or out / "results"
    _run(
        lambda progress: tert.run_study(study, out, folder, workers, progress, only or (), reference, device),
        tert_report,
        folder,
    )


@app.command("rolldrop")
def rolldrop_command(
    out: Runs = Path("runs/rolldrop-study"),
    results: Results = None,
    workers: Workers = None,
    only: Only = None,
    device: Device = "cpu",
    settings: Settings = None,
    show: Show = False,
) -> None:
    """Train, test and plot Roll-Drop against its baselines. Run it again to continue."""
    with _study_extra():
        from tert_zoo.study import rolldrop, rolldrop_report

    study, folder = _choose(rolldrop.RollDropStudy(), settings, show), results or out / "results"
    _run(
        lambda progress: rolldrop.run_study(study, out, folder, workers, progress, only or (), device),
        rolldrop_report,
        folder,
    )


@app.command("attention")
def attention_command(policy: PolicyName, out: Picture = None) -> None:
    """Plot a Transformer's attention as it walks down stairs."""
    with _study_extra():
        from tert_zoo.study import inspection, inspection_plots, report

    out = _picture(out, "attention.png")
    if not len(weights := inspection.stair_attention(zoo.load(policy))):
        raise ValueError(f"{policy} never reached the stairs, so there is nothing to plot")
    report.save_plot(inspection_plots.attention_plot(weights, policy), out)
    print(f"Wrote {out}")


@app.command("tsne")
def tsne_command(
    policies: Annotated[list[str], Argument(metavar="POLICY...", help=POLICY_HELP)], out: Picture = None
) -> None:
    """Plot the last hidden layer of each policy on the five terrains, and say how well they separate."""
    with _study_extra():
        from tert_zoo.study import inspection, inspection_plots, report

    out = _picture(out, "tsne.png")
    panels = {}
    for name, policy in {name: zoo.load(name) for name in policies}.items():
        samples = inspection.sample_hidden_layer(policy)
        if not (points := inspection.tsne(samples)):
            raise ValueError(f"{name} hardly left the tiles' centres, so there is nothing to plot")
        panels[name] = points, inspection.separation(samples)
    report.save_plot(inspection_plots.tsne_plot(panels), out)
    rows = [[name, "-" if share is None else f"{share:.0%}"] for name, (_, share) in panels.items()]
    print_table(["Policy", "Terrain named (chance: 20%)"], rows)
    print(f"Wrote {out}")


@app.command("limits")
def limits_command(
    policy: PolicyName,
    out: Picture = None,
    episodes: Annotated[int, Option(help="For each terrain and level, at each of the 35 points.")] = 4,
    backend: Backend = "mujoco",
    env: EnvOptions = None,
) -> None:
    """Plot where a policy breaks: the robot test against latency, load, friction, motor strength and pushes."""
    with _study_extra():
        from tert_zoo.study import limits, report

    out, options = _picture(out, "limits.png"), env_options(env, backend=backend)
    with progress_bar("Sweeping") as progress:
        results = limits.sweep_limits(zoo.load(policy, env_options=gains(options)), episodes, progress, **options)
    report.save_plot(limits.limits_plot(results, policy), out)
    headers, *rows = limits.limits_table(results)
    print_table(headers, rows)
    print(f"Wrote {out}")


@contextmanager
def _study_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'a study needs {error.name}; in your clone of tert-zoo, run: pip install ".[study]"'
        ) from None


def _choose(study: Recipe, settings: list[str] | None, show: bool) -> Recipe:
    """With `show`, print the settings and leave."""
    study = override(study, parse_assignments(settings or []))
    if show:
        print(json_bytes(to_values(study)).decode(), end="")
        raise typer.Exit
    return study


def _run(run_study: Callable[[Any], Any], report: ModuleType, results: Path) -> None:
    from tert_zoo.study.report import check_plots_replaceable, write_plots

    check_plots_replaceable(report.PLOTS, results)
    try:
        with progress_bar("Studying") as progress:
            groups = run_study(progress)
    except KeyboardInterrupt:
        print("tert: stopped; the same command continues from the last checkpoints", file=sys.stderr)
        raise typer.Exit(130) from None
    write_plots(report.plots(groups), results)
    for headers, *rows in report.tables(groups):
        print_table(headers, rows)
        print()
    print(f"The result files and plots are in {results}")


def _picture(path: Path | None, default: str) -> Path:
    path = path or check_unused(Path(default))
    if path.suffix.lower() != ".png" or not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: give a .png file in a folder that exists")
    return path
