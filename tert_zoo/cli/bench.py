"""`tert bench`."""

import json
from collections.abc import Callable
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Annotated

from typer import Option

from tert_gym.checks import check_choice
from tert_zoo.benchmark.figure import Figure, Progress
from tert_zoo.cli.options import AsJson, path_option
from tert_zoo.cli.output import print_table, progress_bar

_SUITES = (
    "environments, policies, scale, width, fidelity, quick, soak, recipes, sinkage, link, rehearsals, jitter or viewer"
)


def bench_command(
    suite: Annotated[list[str] | None, Option(help=f"{_SUITES}. Repeatable. Default: the first four.")] = None,
    rounds: Annotated[int, Option(min=1, max=1000, help="Rounds of each measurement; the median counts.")] = 20,
    device: Annotated[str, Option(help="Where the networks of the recipes run.")] = "cpu",
    against: Annotated[Path | None, path_option("Time this code beside another clone, such as a release.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure speed and memory on this machine."""
    from tert_zoo.benchmark import (
        deployment,
        environments,
        fidelity,
        policies,
        quick,
        recipes,
        scale,
        sinkage,
        soak,
        viewer,
        width,
    )
    from tert_zoo.benchmark.against import benchmark_against, check_clone

    suites: dict[str, Callable[[Progress], list[Figure]]] = {
        "environments": lambda progress: environments.benchmark_environments(rounds=rounds, progress=progress),
        "policies": lambda progress: policies.benchmark_policies(rounds=rounds, progress=progress),
        "scale": lambda progress: scale.benchmark_task_code(rounds=rounds) + scale.benchmark_warp(rounds),
        "width": lambda progress: width.benchmark_width(rounds, progress),
        "fidelity": fidelity.benchmark_fidelity,
        "quick": lambda progress: quick.benchmark_quick(against, progress),
        "soak": soak.benchmark_soak,
        "recipes": lambda progress: recipes.benchmark_recipes(device, progress),
        "sinkage": lambda progress: sinkage.benchmark_sinkage(),
        "viewer": lambda progress: viewer.benchmark_viewer(),
        "link": deployment.benchmark_link,
        "rehearsals": deployment.benchmark_rehearsals,
        "jitter": lambda progress: deployment.benchmark_jitter(),
    }
    chosen, figures = suite or list(suites)[:4], []
    if against is not None:
        check_clone(against)
        suites["against"] = lambda progress: benchmark_against(against, rounds, progress)
        chosen = [*(suite or []), "against"]
    for name in chosen:
        check_choice("suite", name, suites)
    if device != "cpu" and "recipes" not in chosen:
        raise ValueError("--device belongs to --suite recipes; the other suites measure the CPU")
    for name in chosen:
        with progress_bar(f"Measuring {name}") as progress:
            figures += (own := suites[name](progress))
        if not as_json:
            _print_tables(own)
    if as_json:
        print(json.dumps([asdict(figure) for figure in figures], indent=2))


def _print_tables(figures: list[Figure]) -> None:
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for f in figures:
        decimals = 0 if f.value >= 300 or isinstance(f.value, int) else 1 if f.value >= 30 else 2
        rows.setdefault((f.name, f.unit), {})[f.column] = f"{f.value:,.{decimals}f}"
    for (columns, has_unit), alike in groupby(rows.items(), lambda row: (list(row[1]), bool(row[0][1]))):
        lines = [[name, *cells.values(), *[unit] * has_unit] for (name, unit), cells in alike]
        print_table(["Measure", *columns, *["Unit"] * has_unit], lines)
        print()
