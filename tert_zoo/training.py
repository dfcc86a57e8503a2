"""`train_policy`, which `tert train` calls."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tert_gym.checks import check_choice
from tert_zoo import ranks, rendezvous
from tert_zoo.policies import Policy
from tert_zoo.settings import from_values, override
from tert_zoo.train.recipes import RECIPES, AnyRecipe, PipelineRecipe
from tert_zoo.train.recipes.rolldrop import VARIANTS
from tert_zoo.train.recipes.student import StudentRecipe
from tert_zoo.train.run import Run
from tert_zoo.train.setup import Report
from tert_zoo.train.start import train
from tert_zoo.zoo import load


def train_policy(
    kind: str,
    recipe: str | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    env: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    teacher: Policy | str | os.PathLike[str] | None = None,
    variant: str | None = None,
    seed: int | None = None,
    device: str = "cpu",
    resume: bool = False,
    checkpoint_seconds: float = 30.0,
    report: Report = lambda steps, figures: None,
) -> Policy:
    """Train a policy in a run folder, and return it. Under torchrun, the ranks train it together.

    Args:
        kind: "teacher", "tert", "all", "rma", "ppo", "stacked-ppo", "gru" or "rolldrop".
        recipe: "quick" by default, "zoo" or "paper".
        out: by default runs/KIND-RECIPE-SEED.
        env: environment options, which replace the recipe's.
        settings: changes to the recipe, such as `{"steps": 500_000, "shaping.power": 0.02}`.
        teacher: for "tert" and "rma": a policy, or anything that `load` takes.
        variant: for "rolldrop": one of the paper's baselines.
        seed: 0 by default.
        device: where the networks run.
        resume: continue the run in `out`, with its own settings.
        checkpoint_seconds: the time between checkpoints.
        report: is called as training goes with the steps so far, and with figures such as `done`, from 0 to 1.
    """
    changes = {f"env.{name}": value for name, value in (env or {}).items()} | dict(settings or {})
    with rendezvous.joined(device) as device:
        folder = run_folder(kind, recipe, variant, seed, out)
        chosen, seed = choose_recipe(kind, recipe, variant, changes, seed, folder if resume else None)
        if teacher is not None and not isinstance(chosen, StudentRecipe):
            raise ValueError(f"a teacher belongs to the kinds 'tert' and 'rma', not to {kind!r}")
        if teacher is not None and not isinstance(teacher, Policy):
            teacher = ranks.on_leader(load)(teacher)
        return train(chosen, folder, seed, device, resume, checkpoint_seconds, report, kind, teacher)


def run_folder(
    kind: str, recipe: str | None, variant: str | None, seed: int | None, out: str | os.PathLike[str] | None
) -> Path:
    label = "" if variant in (None, "roll-drop") else f"-{variant}"
    return Path(out or f"runs/{kind}-{recipe or 'quick'}{label}-{seed or 0}").expanduser()


def choose_recipe(
    kind: str, name: str | None, variant: str | None, changes: dict[str, Any], seed: int | None, resumed: Path | None
) -> tuple[AnyRecipe, int]:
    """The recipe and the seed that these arguments mean. What they leave open comes from the `resumed` run."""
    check_choice("kind of training", kind, RECIPES)
    check_choice("recipe", named := "quick" if name is None else name, RECIPES[kind])
    recipe = RECIPES[kind][named]
    if variant is not None:
        if kind != "rolldrop":
            raise ValueError(f"a variant belongs to the kind 'rolldrop', not to {kind!r}")
        check_choice("variant", variant, VARIANTS)
        changes = VARIANTS[variant] | changes
    if resumed is not None:
        saved = Run(resumed, kind).settings()
        seed = saved["seed"] if seed is None else seed
        if name is None:
            recipe = from_values(type(recipe), saved["recipe"])
    if isinstance(recipe, PipelineRecipe):  # an option is for both of its runs
        options = {path: value for path, value in changes.items() if path.startswith("env.")}
        both = {f"{part}.{path}": value for part in ("teacher", "tert") for path, value in options.items()}
        changes = both | {path: value for path, value in changes.items() if path not in options}
    return override(recipe, changes), seed or 0
