"""Each `paper` recipe on our engine, for a few iterations at full width: its memory, and the whole run's time."""

import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
import torch

from tert_zoo import zoo
from tert_zoo.benchmark.figure import Figure
from tert_zoo.devices import check_device
from tert_zoo.settings import override
from tert_zoo.train.recipes import RECIPES
from tert_zoo.train.recipes.student import StudentRecipe
from tert_zoo.train.start import train

PAPER_RECIPES: dict[str, Any] = {
    kind: override(recipes["paper"], {"env.backend": "numba"}) for kind, recipes in RECIPES.items() if kind != "all"
}
_ITERATIONS, _STUDENT_STEPS, _STUDENT_UPDATES = 3, 5, 10


def benchmark_recipes(device: str = "cpu", progress: Callable[[float], None] = lambda done: None) -> list[Figure]:
    """Each recipe has a process of its own, so that the memory is its alone."""
    check_device(device)
    figures = []
    for index, (kind, recipe) in enumerate(PAPER_RECIPES.items()):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            figures += pool.submit(measure_recipe, kind, recipe, device).result()
        progress((index + 1) / len(PAPER_RECIPES))
    return figures


def measure_recipe(kind: str, recipe: Any, device: str) -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        measure = _student_seconds if isinstance(recipe, StudentRecipe) else _ppo_seconds
        seconds, data_bytes = measure(kind, recipe, Path(folder), device)
    figures = [
        Figure(f"{kind}: projected time", seconds / 3600, "hours"),
        Figure(f"{kind}: peak memory", (_peak_bytes() + data_bytes) / 1e9, "GB"),
    ]
    if device.startswith("cuda"):
        figures.append(Figure(f"{kind}: peak GPU memory", torch.cuda.max_memory_allocated(device) / 1e9, "GB"))
    return figures


class _Enough(Exception):
    pass


def _ppo_seconds(kind: str, recipe: Any, folder: Path, device: str) -> tuple[float, int]:
    """From the end of the first rollout to the end of the last, so over whole iterations."""
    marks: list[tuple[float, int]] = []

    def report(steps: int, figures: dict[str, float]) -> None:
        marks.append((time.perf_counter(), steps))
        if len(marks) == _ITERATIONS:
            raise _Enough

    with suppress(_Enough):
        train(recipe, folder, 0, device, False, 1e9, report)
    (began, first), (ended, last) = marks[0], marks[-1]
    return recipe.steps * (ended - began) / (last - first), 0


def _student_seconds(kind: str, recipe: StudentRecipe, folder: Path, device: str) -> tuple[float, int]:
    """Also gives the bytes of the data that the whole run would hold."""
    stages = [stage for stage in ("pretrain", "correct") if recipe.budget(stage).rounds]
    short: dict[str, Any] = {}
    for stage in stages:
        short |= {
            f"{stage}_steps": _STUDENT_STEPS * recipe.robots,
            f"{stage}_updates": _STUDENT_UPDATES,
            f"{stage}_rounds": 1,
        }
    marks: list[float] = []  # one after each step, and then one after each update

    def report(steps: int, figures: dict[str, float]) -> None:
        marks.append(time.perf_counter())

    train(replace(recipe, **short), folder, 0, device, False, 1e9, report, teacher=zoo.load("teacher-a1"))
    seconds = 0.0
    for index, stage in enumerate(stages):
        own, budget = marks[index * (_STUDENT_STEPS + _STUDENT_UPDATES) :], recipe.budget(stage)
        steps, updates = own[:_STUDENT_STEPS], own[_STUDENT_STEPS:][:_STUDENT_UPDATES]
        seconds += budget.steps / recipe.robots * (steps[-1] - steps[0]) / (len(steps) - 1)
        seconds += budget.updates * (updates[-1] - updates[0]) / (len(updates) - 1)
    label = 64 if recipe.target == "latent" else 12  # teacher-a1 has two latents of 32
    return seconds, sum(recipe.budget(stage).steps for stage in stages) * (4 * (48 + 12 + label) + 1)


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
