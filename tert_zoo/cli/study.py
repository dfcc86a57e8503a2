"""`tert study`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tert_zoo.cli.options import Settings, Show
from tert_zoo.cli.output import print_table, progress_bar
from tert_zoo.files import json_bytes
from tert_zoo.train.settings import override, parse_assignments, to_values

app = typer.Typer(help="Reproduce a paper's experiments.", no_args_is_help=True, rich_markup_mode=None)


@app.command("rolldrop")
def rolldrop_command(
    out: Annotated[Path, Option(help="The folder of the training runs.")] = Path("runs/rolldrop-study"),
    results: Annotated[Path | None, Option(help="The folder of the results and plots. Default: OUT/results.")] = None,
    workers: Annotated[int | None, Option(help="Policies to train at once. Default: one per core.")] = None,
    settings: Settings = None,
    show: Show = False,
) -> None:
    """Train, test and plot Roll-Drop against its baselines. Run it again to continue."""
    try:
        from tert_zoo.study import rolldrop, rolldrop_report
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'a study needs {error.name}; in your clone of tert-zoo, run: pip install ".[study]"'
        ) from None

    study = override(rolldrop.RollDropStudy(), parse_assignments(settings or []))
    if show:
        print(json_bytes(to_values(study)).decode(), end="")
        return
    results = results or out / "results"
    try:
        with progress_bar("Studying") as progress:
            groups = rolldrop.run_study(study, out, results, workers, progress)
    except KeyboardInterrupt:
        print("tert: stopped; the same command continues from the last checkpoints", file=sys.stderr)
        raise typer.Exit(130) from None
    rolldrop_report.write_plots(groups, results)
    for headers, *rows in rolldrop_report.tables(groups):
        print_table(headers, rows)
        print()
    print(f"The result files and plots are in {results}")
