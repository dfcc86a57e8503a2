"""The Roll-Drop study: which policies it trains, and the result file that each leaves."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tert_gym.checks import check_integer, check_number
from tert_zoo.devices import check_device
from tert_zoo.evaluation.episodes import MAX_EPISODES
from tert_zoo.evaluation.robot import ROBOT_OPTIONS
from tert_zoo.evaluation.rolldrop import NOISE_RUNS, TRACKING_RUNS, gain_test, noise_test, tracking_test
from tert_zoo.files import read_json_object
from tert_zoo.policies import Policy
from tert_zoo.settings import override, to_values
from tert_zoo.study.distributions import visited
from tert_zoo.study.jobs import Groups, Job, Progress, Result, choose_groups, read_groups, run_jobs
from tert_zoo.threads import single_torch_thread
from tert_zoo.train.ppo_trainer import CURVES_FILE
from tert_zoo.train.recipes.rolldrop import ROLLDROP_RECIPES, VARIANTS, RollDropRecipe
from tert_zoo.train.rolldrop_shaping import RollDropShaping
from tert_zoo.train.run import Run
from tert_zoo.train.start import train

PAIR = ("roll-drop", "none")
# Changes that the pair is trained with again: two of our explanations for missing the gain, and section 6.5's gains.
ARMS: dict[str, dict[str, Any]] = {
    "fixed": {"running_statistics": False},
    "shaped": {"shaping": to_values(RollDropShaping())},
    "kp20": {"env.kp": 20},
}
ROLL_SWEEP = {f"roll-drop-p{p}": VARIANTS["roll-drop"] | {"roll_drop": p} for p in (0.002, 0.01)}
TRAIN_SWEEP = {f"train-drop-p{p}": VARIANTS["train-drop"] | {"train_drop": p} for p in (0.01, 0.1)}
WATCHED = ("none", "roll-drop", *ROLL_SWEEP)  # for Figure 5
SNAPSHOTS, EARLY = tuple(eighths / 8 for eighths in range(1, 8)), 0.375  # shares of a run
_CURVE_POINTS = 50


@dataclass(frozen=True)
class RollDropStudy:
    recipe: RollDropRecipe = ROLLDROP_RECIPES["study"]
    seeds: int = 5  # of the five variants
    side_seeds: int = 3  # the most that the other groups take
    noise_levels: tuple[float, ...] = (0, 0.1, 0.25, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0)
    noise_runs: int = NOISE_RUNS
    tracking_runs: int = TRACKING_RUNS

    def __post_init__(self) -> None:
        for name in ("seeds", "side_seeds"):
            check_integer(name, getattr(self, name), 1, 100)
        check_integer("the number of noise_levels", len(self.noise_levels), 1, math.inf)
        for level in self.noise_levels:
            check_number("a noise level", level, 0, 10)
        for name in ("noise_runs", "tracking_runs"):
            check_integer(name, getattr(self, name), 1, MAX_EPISODES)

    def jobs(self) -> list["RollDropJob"]:
        """Seed by seed, so that a study which is stopped has some of every group."""
        arms = {f"{name}-{arm}": VARIANTS[name] | changes for arm, changes in ARMS.items() for name in PAIR}
        jobs = []
        for seed in range(self.seeds):
            for group, changes in (VARIANTS | arms | ROLL_SWEEP | TRAIN_SWEEP).items():
                if group in VARIANTS or seed < self.side_seeds:
                    recipe = override(self.recipe, changes | {"env.threads": 1})
                    only_walks = group in ROLL_SWEEP | TRAIN_SWEEP or group.endswith("kp20")
                    levels = self.noise_levels[:1] if only_walks else self.noise_levels
                    jobs.append(RollDropJob(group, seed, recipe, levels, self.noise_runs, self.tracking_runs))
        return jobs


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
    only: Sequence[str] = (),
    device: str = "cpu",
) -> Groups:
    """Train and test what `results` lacks, continuing any runs in `folder`, and return all the results there are."""
    check_device(device)
    jobs = study.jobs()
    chosen = choose_groups(jobs, only)
    run = partial(_run_job, folder=folder, device=device)
    run_jobs([[job for job in jobs if job.group in chosen]], run, results, workers, progress)
    return read_groups(jobs, results)


@single_torch_thread()
def _run_job(job: RollDropJob, folder: Path, device: str) -> Result:
    run, shares = Run(folder / job.name, "rolldrop"), SNAPSHOTS if job.group in WATCHED else ()
    policy = train(job.recipe, run.folder, job.seed, device, run.exists(), snapshots=shares)
    snapshots = {share: Policy.from_folder(run.snapshot_folder(share)) for share in shares if run.has_snapshot(share)}
    curves = read_json_object(run.folder / CURVES_FILE)
    result: Result = {"curves": {name: _thinned(curves[name]) for name in ("steps", "reward", "std")}}
    result |= {test: [asdict(row) for row in rows] for test, rows in _test(job, policy, snapshots).items()}
    if shares:
        every = [snapshots.get(share, policy) for share in (*shares, 1)]
        result["visited"] = visited(every, job.recipe.options(), job.noise_runs, job.recipe.episode_steps)
    return result


def _test(job: RollDropJob, policy: Policy, snapshots: dict[float, Policy]) -> dict[str, list[Any]]:
    noise = partial(noise_test, levels=job.noise_levels, runs=job.noise_runs, threads=1)
    gains = partial(gain_test, policy, runs=job.tracking_runs, threads=1)
    scores: dict[str, list[Any]] = {"noise": noise(policy)}
    if job.group in VARIANTS:
        scores["tracking"] = tracking_test(policy, runs=job.tracking_runs, threads=1)
        scores["flawed_walk"] = noise(policy, levels=[0], **ROBOT_OPTIONS)
    if job.group in PAIR:
        scores["early_noise"] = noise(snapshots.get(EARLY, policy))
    if job.group.endswith("kp20"):
        scores |= {"gains": gains(), "flawed_gains": gains(runs=5 * job.tracking_runs, **ROBOT_OPTIONS)}
    return scores


def _thinned(values: list[float]) -> list[float]:
    """The means of equal stretches of a curve."""
    return [round(float(part.mean()), 4) for part in np.array_split(values, min(len(values), _CURVE_POINTS))]
