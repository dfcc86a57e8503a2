"""`tert train`."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tert_gym.config import check_choice
from tert_zoo import ranks, rendezvous
from tert_zoo.cli.options import POLICY_HELP, Settings, Show, path_option
from tert_zoo.cli.output import progress_bar
from tert_zoo.files import json_bytes
from tert_zoo.train.blind_recipes import BLIND_RECIPES, BlindRecipe
from tert_zoo.train.pipeline import PIPELINE_RECIPES, train_all
from tert_zoo.train.rolldrop import train_rolldrop
from tert_zoo.train.rolldrop_recipes import ROLLDROP_RECIPES, VARIANTS, RollDropRecipe
from tert_zoo.train.run import Report, Run
from tert_zoo.train.settings import Recipe, from_values, override, parse_assignments, to_values
from tert_zoo.train.student import train_student
from tert_zoo.train.student_recipes import RMA_RECIPES, STUDENT_RECIPES, StudentRecipe
from tert_zoo.train.teacher_recipes import TEACHER_RECIPES, PpoRecipe, TeacherRecipe
from tert_zoo.train.terrain_ppo import train_ppo
from tert_zoo.zoo import load

app = typer.Typer(help="Train a policy.", no_args_is_help=True, rich_markup_mode=None)

RecipeName = Annotated[str | None, Option(help="quick (the default), zoo, paper, or another that the command lists.")]
Out = Annotated[Path | None, path_option("The run's folder. Default: runs/COMMAND-RECIPE-SEED.")]
Seed = Annotated[int | None, Option(help="Default: 0.")]
Device = Annotated[str, Option(help="Where the networks run: cpu, cuda, ...")]
Resume = Annotated[bool, Option("--resume", help="Continue the run in --out, with its own settings.")]
CheckpointSeconds = Annotated[float, Option(min=0, help="Time between checkpoints.")]
Progress = Callable[[float, str], None]


def _add_ppo_command(kind: str, recipes: Mapping[str, TeacherRecipe | BlindRecipe], summary: str) -> None:
    @app.command(kind, help=f"{summary} Recipes: {', '.join(recipes)}.")
    def command(
        recipe: RecipeName = None,
        out: Out = None,
        seed: Seed = None,
        device: Device = "cpu",
        settings: Settings = None,
        resume: Resume = False,
        checkpoint_seconds: CheckpointSeconds = 30.0,
        show: Show = False,
    ) -> None:
        with rendezvous.joined(device) as device:
            chosen, folder, seed = _choose(kind, recipes, recipe, out, seed, settings, resume, show)
            with _training(folder, folder / "policy") as progress:
                train_ppo(chosen, folder, seed, device, resume, checkpoint_seconds, _ppo_report(chosen, progress), kind)


def _add_student_command(kind: str, recipes: Mapping[str, StudentRecipe], summary: str) -> None:
    @app.command(kind, help=f"{summary} Recipes: {', '.join(recipes)}.")
    def command(
        teacher: Annotated[str | None, Option(help=POLICY_HELP)] = None,
        recipe: RecipeName = None,
        out: Out = None,
        seed: Seed = None,
        device: Device = "cpu",
        settings: Settings = None,
        resume: Resume = False,
        checkpoint_seconds: CheckpointSeconds = 30.0,
        show: Show = False,
    ) -> None:
        with rendezvous.joined(device) as device:
            chosen, folder, seed = _choose(kind, recipes, recipe, out, seed, settings, resume, show)
            with _training(folder, folder / "policy") as progress:
                policy = None if teacher is None else ranks.on_leader(load)(teacher)
                report = _student_report(chosen, progress)
                train_student(chosen, policy, folder, seed, device, resume, checkpoint_seconds, report, kind)


_add_ppo_command("teacher", TEACHER_RECIPES, "Train the privileged teacher with PPO.")
_add_student_command("tert", STUDENT_RECIPES, "Distil a teacher into the blind Terrain Transformer.")
_add_student_command("rma", RMA_RECIPES, "Baseline: estimate a teacher's latent from 50 steps of history.")
_add_ppo_command("ppo", BLIND_RECIPES["ppo"], "Baseline: PPO on the 48 values alone.")
_add_ppo_command("stacked-ppo", BLIND_RECIPES["stacked-ppo"], "Baseline: PPO on the last few observations.")
_add_ppo_command("gru", BLIND_RECIPES["gru"], "Baseline: recurrent PPO with a GRU.")


@app.command("all")
def all_command(
    recipe: RecipeName = None,
    out: Out = None,
    seed: Seed = None,
    device: Device = "cpu",
    settings: Settings = None,
    resume: Resume = False,
    checkpoint_seconds: CheckpointSeconds = 30.0,
    show: Show = False,
) -> None:
    """Train a teacher, and then its blind student. Their settings are teacher.NAME and tert.NAME."""
    with rendezvous.joined(device) as device:
        chosen, folder, seed = _choose("all", PIPELINE_RECIPES, recipe, out, seed, settings, resume, show)
        with _training(folder, folder / "tert/policy") as progress:
            first = _ppo_report(chosen.teacher, lambda done, note: progress(done / 2, f"teacher: {note}"))
            second = _student_report(chosen.tert, lambda done, note: progress((1 + done) / 2, f"student: {note}"))
            train_all(chosen, folder, seed, device, resume, checkpoint_seconds, first, second)


@app.command("rolldrop")
def rolldrop_command(
    recipe: RecipeName = None,
    variant: Annotated[str | None, Option(help="roll-drop (the default), none, erfi, train-drop or both.")] = None,
    out: Out = None,
    seed: Seed = None,
    device: Device = "cpu",
    settings: Settings = None,
    resume: Resume = False,
    checkpoint_seconds: CheckpointSeconds = 30.0,
    show: Show = False,
) -> None:
    """Train a Roll-Drop policy and its state estimator, or one of the paper's baselines."""
    if variant is not None:
        check_choice("variant", variant, VARIANTS)
        settings = [*(f"{name}={value}" for name, value in VARIANTS[variant].items()), *(settings or [])]
    label = "" if variant in (None, "roll-drop") else f"-{variant}"
    with rendezvous.joined(device) as device:
        chosen, folder, seed = _choose("rolldrop", ROLLDROP_RECIPES, recipe, out, seed, settings, resume, show, label)
        with _training(folder, folder / "policy") as progress:
            train_rolldrop(chosen, folder, seed, device, resume, checkpoint_seconds, _rolldrop_report(chosen, progress))


def _choose(
    kind: str,
    recipes: Mapping[str, Recipe],
    name: str | None,
    out: Path | None,
    seed: int | None,
    settings: list[str] | None,
    resume: bool,
    show: bool,
    label: str = "",
) -> tuple[Recipe, Path, int]:
    """The recipe, folder and seed that the flags mean. With `show`, print the recipe and leave."""
    named = "quick" if name is None else name
    check_choice("recipe", named, recipes)
    run, base = Run(out or Path("runs", f"{kind}-{named}{label}-{seed or 0}"), kind), recipes[named]
    if resume:
        saved = run.settings()
        seed = saved["seed"] if seed is None else seed
        if name is None:
            base = from_values(type(base), saved["recipe"])
    chosen = override(base, parse_assignments(settings or []))
    if show:
        print(json_bytes(to_values(chosen)).decode(), end="")
        raise typer.Exit
    return chosen, run.folder, seed or 0


@contextmanager
def _training(folder: Path, result: Path) -> Iterator[Progress]:
    if ranks.rank() > 0:
        yield lambda done, note: None
        return
    try:
        with progress_bar("Training") as progress:
            yield progress
    except KeyboardInterrupt:
        print(f"tert: stopped; --resume continues from the last checkpoint in {folder}", file=sys.stderr)
        raise typer.Exit(130) from None
    print(f"Saved the policy in {result}; score it with tert eval, or watch it with tert play.")


def _ppo_report(recipe: PpoRecipe, progress: Progress) -> Report:
    def report(steps: int, figures: dict[str, float]) -> None:
        note = f"{steps / 1e6:.2f}M steps, crossed {_share(figures.get('crossed'))}, {figures['power']:.0f} W"
        progress(steps / recipe.steps, note)

    return report


def _student_report(recipe: StudentRecipe, progress: Progress) -> Report:
    pretraining, correction = (recipe.budget(stage).updates for stage in ("pretrain", "correct"))

    def report(steps: int, figures: dict[str, float]) -> None:
        stage = "pretraining" if figures["updates"] <= pretraining else f"crossed {_share(figures.get('success'))}"
        loss = f", loss {figures['loss']:.4f}" if "loss" in figures else ""
        progress(figures["updates"] / max(pretraining + correction, 1), f"{steps / 1e6:.2f}M steps, {stage}{loss}")

    return report


def _rolldrop_report(recipe: RollDropRecipe, progress: Progress) -> Report:
    def report(steps: int, figures: dict[str, float]) -> None:
        note = "reward {reward:.3f} of 0.6, deviation {std:.2f}, estimator error {velocity_error:.3f} m/s"
        progress(steps / recipe.steps, f"{steps / 1e6:.2f}M steps, {note.format_map(figures)}")

    return report


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.0%}"
