"""Training any recipe in a run folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tert_zoo.policies import Policy
from tert_zoo.train.ppo_trainer import train_ppo
from tert_zoo.train.recipes import RECIPES, AnyRecipe, PipelineRecipe
from tert_zoo.train.recipes.student import StudentRecipe
from tert_zoo.train.run import Run
from tert_zoo.train.setup import Report, Setup
from tert_zoo.train.student import keeps_teacher, train_student


def train(
    recipe: AnyRecipe,
    folder: str | Path,
    seed: int = 0,
    device: str = "cpu",
    resume: bool = False,
    checkpoint_seconds: float = 30.0,
    report: Report = lambda steps, figures: None,
    kind: str | None = None,
    teacher: Policy | None = None,
    snapshots: Sequence[float] = (),
) -> Policy:
    """Train in a new run folder, or continue one, and return the policy. By default, `kind` is the first that fits."""
    kind = kind or next(name for name, recipes in RECIPES.items() if isinstance(recipe, type(recipes["quick"])))
    setup: Setup[Any] = Setup(recipe, Run(folder, kind), seed, device, resume, checkpoint_seconds, report, snapshots)
    if isinstance(recipe, PipelineRecipe):
        return _train_both(setup)
    return train_student(setup, teacher) if isinstance(recipe, StudentRecipe) else train_ppo(setup)


def _train_both(setup: Setup[PipelineRecipe]) -> Policy:
    """The teacher's run, and then the student's, each in a folder of its own."""
    first, second = (Run(setup.run.folder / kind, kind) for kind in ("teacher", "tert"))

    def half(recipe: Any, run: Run, done_before: float) -> Setup[Any]:
        def report(steps: int, figures: dict[str, float]) -> None:
            setup.report(steps, figures | {"done": done_before + figures["done"] / 2})

        return replace(setup, recipe=recipe, run=run, resume=run.exists(), report=report)

    with setup.opened():
        teacher = None if keeps_teacher(second) else train_ppo(half(setup.recipe.teacher, first, 0))
        return train_student(half(setup.recipe.tert, second, 0.5), teacher)
