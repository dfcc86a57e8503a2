"""`tert train`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tert_gym.config import check_choice
from tert_zoo.cli.output import progress_bar
from tert_zoo.files import json_bytes
from tert_zoo.train.recipes import TEACHER_RECIPES, TeacherRecipe
from tert_zoo.train.run import Run
from tert_zoo.train.settings import from_values, override, parse_assignments, to_values
from tert_zoo.train.teacher import train_teacher

app = typer.Typer(help="Train a policy.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def teacher(
    recipe: Annotated[str | None, Option(help="quick (the default), zoo or paper.")] = None,
    out: Annotated[Path | None, Option(help="The run's folder. Default: runs/teacher-RECIPE-SEED.")] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    device: Annotated[str, Option(help="Where the networks run: cpu, cuda, ...")] = "cpu",
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Change one of the recipe's settings. Repeatable."),
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out, with its own settings.")] = False,
    checkpoint_seconds: Annotated[float, Option(min=0, help="Time between checkpoints.")] = 30.0,
    show: Annotated[bool, Option("--show", help="Print the settings, and train nothing.")] = False,
) -> None:
    """Train the privileged teacher with PPO."""
    name = "quick" if recipe is None else recipe
    check_choice("recipe", name, TEACHER_RECIPES)
    run = Run(out or Path("runs", f"teacher-{name}-{seed or 0}"))
    base, changes = TEACHER_RECIPES[name], parse_assignments(settings or [])
    if resume:
        saved = run.settings()
        seed = saved["seed"] if seed is None else seed
        if recipe is None:
            base = from_values(TeacherRecipe, saved["recipe"])
    chosen = override(base, changes)
    if show:
        print(json_bytes(to_values(chosen)).decode(), end="")
        return

    try:
        with progress_bar("Training") as progress:

            def report(steps: int, figures: dict[str, float]) -> None:
                crossed = f"{figures['crossed']:.0%}" if "crossed" in figures else "-"
                note = f"{steps / 1e6:.2f}M steps, crossed {crossed}, {figures['power']:.0f} W"
                progress(steps / chosen.steps, note)

            train_teacher(chosen, run.folder, seed or 0, device, resume, checkpoint_seconds, report)
    except KeyboardInterrupt:
        print(f"tert: stopped; --resume continues from the last checkpoint in {run.folder}", file=sys.stderr)
        raise typer.Exit(130) from None
    print(f"Saved the policy in {run.policy_folder}; score it with tert eval, or watch it with tert play.")
