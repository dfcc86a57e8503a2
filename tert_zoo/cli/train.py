"""`tert train`."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tert_zoo.cli.options import POLICY_HELP, Device, EnvOptions, Settings, Show, path_option
from tert_zoo.cli.output import progress_bar
from tert_zoo.files import json_bytes
from tert_zoo.settings import parse_assignments, to_values

_RECIPE_HELP = "quick (the default), zoo or paper. Some kinds also have robot, study or zoo-window."
# How a progress note shows each figure that a trainer may report.
_NOTES = {
    "crossed": "crossed {:.0%}",
    "success": "crossed {:.0%}",
    "reward": "reward {:.3f}",
    "power": "{:.0f} W",
    "std": "deviation {:.2f}",
    "velocity_error": "estimator error {:.3f} m/s",
    "loss": "loss {:.4f}",
}


def train_command(
    kind: Annotated[str, Argument(metavar="KIND", help="One of those above.")],
    recipe: Annotated[str | None, Option(help=_RECIPE_HELP)] = None,
    out: Annotated[Path | None, path_option("The run's folder. Default: runs/KIND-RECIPE-SEED.")] = None,
    teacher: Annotated[str | None, Option(help=f"For tert and rma. {POLICY_HELP}")] = None,
    variant: Annotated[str | None, Option(help="For rolldrop: roll-drop, none, erfi, train-drop or both.")] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    device: Device = "cpu",
    env: EnvOptions = None,
    settings: Settings = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out, with its own settings.")] = False,
    checkpoint_seconds: Annotated[float, Option(min=0, help="Time between checkpoints.")] = 30.0,
    show: Show = False,
) -> None:
    """Train a policy.

    \b
    teacher      The privileged teacher, with PPO.
    tert         Distil a teacher into the blind Terrain Transformer.
    all          Both, in turn. Their settings are teacher.NAME and tert.NAME.
    rolldrop     A Roll-Drop policy and its state estimator.
    rma          Baseline: estimate a teacher's latent from 50 steps of history.
    ppo          Baseline: PPO with nothing privileged.
    stacked-ppo  Baseline: PPO on the last few observations.
    gru          Baseline: recurrent PPO with a GRU.
    """
    from tert_zoo.training import choose_recipe, run_folder, train_policy

    changes = parse_assignments([*(f"env.{option.strip()}" for option in env or []), *(settings or [])])
    folder, is_leader = run_folder(kind, recipe, variant, seed, out), os.environ.get("RANK", "0") == "0"
    if show:
        chosen, _ = choose_recipe(kind, recipe, variant, changes, seed, folder if resume else None)
        print(json_bytes(to_values(chosen)).decode(), end="")
        return
    try:
        with progress_bar("Training") if is_leader else nullcontext(lambda done, note: None) as progress:
            train_policy(
                kind,
                recipe,
                folder,
                settings=changes,
                teacher=teacher,
                variant=variant,
                seed=seed,
                device=device,
                resume=resume,
                checkpoint_seconds=checkpoint_seconds,
                report=lambda steps, figures: progress(figures["done"], _note(steps, figures)),
            )
    except KeyboardInterrupt:
        if is_leader:
            print(f"tert: stopped; --resume continues from the last checkpoint in {folder}", file=sys.stderr)
        raise typer.Exit(130) from None
    if is_leader:
        result = folder / ("tert/policy" if kind == "all" else "policy")
        print(f"Saved the policy in {result}; score it with tert eval, or watch it with tert play.")


def _note(steps: int, figures: dict[str, float]) -> str:
    shown = (text.format(figures[name]) for name, text in _NOTES.items() if name in figures)
    return ", ".join([f"{steps / 1e6:.2f}M steps", *shown])
