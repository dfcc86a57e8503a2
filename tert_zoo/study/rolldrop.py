"""The Roll-Drop study: which policies it trains, and the result file that each leaves."""

import math
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tert_gym.checks import check_integer, check_number
from tert_zoo.evaluation.episodes import MAX_EPISODES
from tert_zoo.evaluation.rolldrop import NOISE_LEVELS, NOISE_RUNS, TRACKING_RUNS, gain_test, noise_test, tracking_test
from tert_zoo.files import read_json_object
from tert_zoo.settings import override
from tert_zoo.study.jobs import Groups, Job, Progress, Result, read_groups, run_jobs
from tert_zoo.threads import single_torch_thread
from tert_zoo.train.ppo_trainer import CURVES_FILE
from tert_zoo.train.recipes.rolldrop import ROLLDROP_RECIPES, VARIANTS, RollDropRecipe
from tert_zoo.train.run import Run
from tert_zoo.train.start import train

# Trained with one seed: the higher probabilities of Figure 3a, and the gain mismatch of section 6.5.
SIDE_GROUPS: dict[str, dict[str, float]] = {
    **{f"roll-drop-p{p}": VARIANTS["roll-drop"] | {"roll_drop": p} for p in (0.001, 0.01)},
    **{f"{name}-kp20": VARIANTS[name] | {"env.kp": 20} for name in ("roll-drop", "none")},
}
_CURVE_POINTS = 50


@dataclass(frozen=True)
class RollDropStudy:
    recipe: RollDropRecipe = ROLLDROP_RECIPES["study"]
    seeds: int = 3
    noise_levels: tuple[float, ...] = (*NOISE_LEVELS, 1.0, 1.5, 2.0, 2.5, 3.0)
    noise_runs: int = NOISE_RUNS
    tracking_runs: int = TRACKING_RUNS

    def __post_init__(self) -> None:
        check_integer("seeds", self.seeds, 1, 100)
        check_integer("the number of noise_levels", len(self.noise_levels), 1, math.inf)
        for level in self.noise_levels:
            check_number("a noise level", level, 0, 10)
        for name in ("noise_runs", "tracking_runs"):
            check_integer(name, getattr(self, name), 1, MAX_EPISODES)

    def jobs(self) -> list["RollDropJob"]:
        plan = [(group, changes, 0) for group, changes in (VARIANTS | SIDE_GROUPS).items()]
        plan += [(group, changes, seed) for seed in range(1, self.seeds) for group, changes in VARIANTS.items()]
        tests = self.noise_levels, self.noise_runs, self.tracking_runs
        return [
            RollDropJob(group, seed, override(self.recipe, changes | {"env.threads": 1}), *tests)
            for group, changes, seed in plan
        ]


@dataclass(frozen=True)
class RollDropJob(Job):
    recipe: RollDropRecipe
    noise_levels: tuple[float, ...]
    noise_runs: int
    tracking_runs: int


def run_study(
    study: RollDropStudy,
    folder: Path,
    results: Path,
    workers: int | None = None,
    progress: Progress = lambda done, note: None,
) -> Groups:
    """Train and test what `results` lacks, continuing any runs in `folder`."""
    run_jobs([study.jobs()], partial(_run_job, folder=folder), results, workers, progress)
    return read_groups(study.jobs(), results)


def _run_job(job: RollDropJob, folder: Path) -> Result:
    run = Run(folder / job.name, "rolldrop")
    with single_torch_thread():
        policy = train(job.recipe, run.folder, job.seed, resume=run.exists())
    scores: dict[str, list[Any]] = {
        "tracking": tracking_test(policy, runs=job.tracking_runs, threads=1),
        "gains": gain_test(policy, runs=job.tracking_runs, threads=1),
    }
    if job.group in VARIANTS:
        scores["noise"] = noise_test(policy, job.noise_levels, job.noise_runs, threads=1)
    curves = read_json_object(run.folder / CURVES_FILE)
    return {
        "curves": {name: _thinned(curves[name]) for name in ("steps", "reward", "std")},
        **{test: [asdict(row) for row in rows] for test, rows in scores.items()},
    }


def _thinned(values: list[float]) -> list[float]:
    """The means of equal stretches of a curve."""
    return [round(float(part.mean()), 4) for part in np.array_split(values, min(len(values), _CURVE_POINTS))]
