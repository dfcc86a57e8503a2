"""The Terrain Transformer study: which policies it trains, and the result file that each leaves."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tert_gym.checks import check_choice, check_integer
from tert_zoo import zoo
from tert_zoo.evaluation import evaluate
from tert_zoo.evaluation.episodes import MAX_EPISODES, Predictor
from tert_zoo.evaluation.standard import STANDARD_EPISODES
from tert_zoo.policies import Policy
from tert_zoo.settings import describe_changes, override, to_values
from tert_zoo.study import inspection
from tert_zoo.study.jobs import Groups, Job, Progress, Result, read_groups, run_jobs
from tert_zoo.threads import single_torch_thread
from tert_zoo.train.migrations import with_later_settings
from tert_zoo.train.recipes.student import STUDENT_RECIPES, StudentRecipe, as_rma, in_one_stage
from tert_zoo.train.recipes.terrain import BLIND_RECIPES, TEACHER_RECIPES, BlindRecipe, TeacherRecipe, like_teacher
from tert_zoo.train.run import Run
from tert_zoo.train.start import train

ABLATIONS = ("no-correction", "no-pretraining", "tcn", "latent")
COMPARED = ("tert", "rma")  # also on PyBullet, and by their hidden layers
TEACHER_FOLDER = "teacher"  # among the results, so that the students can be trained anywhere
_ONE_CORE = {"env.threads": 1}


@dataclass(frozen=True)
class TertStudy:
    """The PPO baselines take every setting of `teacher` but its network, and every student starts from `student`."""

    teacher: TeacherRecipe = TEACHER_RECIPES["study"]
    student: StudentRecipe = STUDENT_RECIPES["study"]
    seeds: int = 3
    episodes: int = STANDARD_EPISODES  # for each terrain and level
    short_episodes: int = 4  # the same, for ablations, window models and PyBullet
    lengths: tuple[int, ...] = (1, 5, 10, 20, 40)
    length_steps: int = 307_200
    length_updates: int = 600

    def __post_init__(self) -> None:
        check_integer("seeds", self.seeds, 1, 100)
        for name in ("episodes", "short_episodes"):
            check_integer(name, getattr(self, name), 1, MAX_EPISODES)

    def stages(self) -> list[list["TertJob"]]:
        """The students wait for their teacher. Long jobs come first, so that the cores finish together."""
        teacher, student = override(self.teacher, _ONE_CORE), override(self.student, _ONE_CORE)
        blind = {kind: like_teacher(teacher, **BLIND_RECIPES[kind]["zoo"].network()) for kind in BLIND_RECIPES}
        first = [
            TertJob(group, 0, recipe, None, self.episodes) for group, recipe in ({"teacher": teacher} | blind).items()
        ]
        first += [TertJob(group, 0, None, None, self.episodes) for group in ("standing", "reference")]

        repeated = {
            "tert": student,
            "rma": as_rma(student),
            "no-correction": in_one_stage(student, "pretrain"),
            "no-pretraining": in_one_stage(student, "correct"),
            "tcn": replace(student, network="tcn", context=50),
            "latent": replace(student, target="latent"),
        }
        window = replace(student, mode="window")
        pretrained = replace(
            in_one_stage(window, "pretrain"), pretrain_steps=self.length_steps, pretrain_updates=self.length_updates
        )
        repeated |= {f"length-{n}": replace(pretrained, context=n) for n in sorted(self.lengths, reverse=True)}
        plan = [("window", 0, window)]
        plan += [(group, seed, recipe) for seed in range(self.seeds) for group, recipe in repeated.items()]
        second = [
            TertJob(group, seed, recipe, teacher, self.episodes if group in COMPARED else None, self.short_episodes)
            for group, seed, recipe in plan
        ]
        return [first, second]


@dataclass(frozen=True)
class TertJob(Job):
    recipe: TeacherRecipe | BlindRecipe | StudentRecipe | None
    teacher: TeacherRecipe | None
    episodes: int | None
    short_episodes: int | None = None


class StandingStill:
    """Holds the default pose."""

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[np.ndarray, Any]:
        return np.zeros((len(observation), 12), dtype=np.float32), None


def run_study(
    study: TertStudy,
    folder: Path,
    results: Path,
    workers: int | None = None,
    progress: Progress = lambda done, note: None,
    only: Sequence[str] = (),
    reference: str | None = None,
) -> Groups:
    """Train and test what `results` lacks, continuing any runs in `folder`, and return all the results there are.

    Args:
        only: run just these groups.
        reference: the reference policy, which is not ours to ship. Without it that row is not made.
    """
    stages = study.stages()
    jobs = [job for stage in stages for job in stage]
    groups = list(dict.fromkeys(job.group for job in jobs))
    for group in only:
        check_choice("group", group, groups)
    if reference is None and "reference" in only:
        raise ValueError("the group 'reference' needs --reference, the path of that policy")
    chosen = set(only or groups) - ({"reference"} if reference is None else set())
    if any(job.group in chosen for job in stages[1]):
        chosen.add("teacher")
    stored = read_groups(jobs, results)  # refuses results of other settings
    if reference is not None:
        fingerprint = zoo.load(reference).fingerprint()
        if any(result.get("policy") != fingerprint for result in stored.get("reference", ())):
            raise ValueError(
                f"{results / 'reference-0.json'} is not known to hold the scores of {reference}; "
                "choose another folder, or delete it"
            )
    if "teacher" in chosen and (results / TEACHER_FOLDER).exists():
        _stored_teacher(results, stages[0][0].recipe)
    run = partial(_run_job, folder=folder, results=results, reference=reference)
    run_jobs([[job for job in stage if job.group in chosen] for stage in stages], run, results, workers, progress)
    return read_groups(jobs, results)


def _run_job(job: TertJob, folder: Path, results: Path, reference: str | None) -> Result:
    with single_torch_thread():
        policy: Predictor
        if job.recipe is not None:
            policy = _train(job, folder, results)
        else:
            policy = zoo.load(str(reference)) if job.group == "reference" else StandingStill()
        tests: dict[str, dict[str, Any]] = {
            "scores": {"episodes": job.episodes},
            "short_scores": {"episodes": job.short_episodes},
        }
        if job.group in COMPARED:
            tests["transfer"] = {"episodes": job.short_episodes, "backend": "pybullet", "randomize": "test"}
        result: Result = {name: _scores(policy, **test) for name, test in tests.items() if test["episodes"]}
        if job.group == "reference" and isinstance(policy, Policy):
            result["policy"] = policy.fingerprint()
        if job.group in COMPARED and isinstance(policy, Policy):
            result |= _inspect(policy, job)
    return result


def _train(job: TertJob, folder: Path, results: Path) -> Policy:
    if isinstance(job.recipe, StudentRecipe):
        run = Run(folder / job.name, "rma" if job.group == "rma" else "tert")
        teacher = _stored_teacher(results, job.teacher)
        return train(job.recipe, run.folder, job.seed, resume=run.exists(), kind=run.kind, teacher=teacher)
    assert job.recipe is not None
    if job.group == "teacher" and (results / TEACHER_FOLDER).exists():  # students may have learned from it
        return _stored_teacher(results, job.recipe)
    run = Run(folder / job.name, job.group)
    policy = train(job.recipe, run.folder, job.seed, resume=run.exists(), kind=run.kind)
    if job.group == "teacher":
        policy.save(results / TEACHER_FOLDER)
    return policy


def _stored_teacher(results: Path, recipe: Any) -> Policy:
    folder = results / TEACHER_FOLDER
    try:
        teacher = Policy.from_folder(folder)
    except FileNotFoundError as error:
        raise FileNotFoundError(f"the study keeps its teacher in {folder}, but {error}") from None
    if teacher.config.recipe is None or describe_changes(with_later_settings(teacher.config.recipe), to_values(recipe)):
        raise FileExistsError(f"{folder} is not this study's teacher; move it, or choose another --results")
    return teacher


def _scores(policy: Predictor, **test: Any) -> dict[str, Any]:
    return {terrain: asdict(row) for terrain, row in evaluate(policy, threads=1, **test).items()}


def _inspect(policy: Policy, job: TertJob) -> Result:
    """Every seed gives the number, and the first the figures."""
    hidden = inspection.sample_hidden_layer(policy, threads=1)
    result: Result = {"separation": inspection.separation(hidden)}
    if job.seed == 0:
        result["tsne"] = _compact(inspection.tsne(hidden))
        if job.group == "tert":
            result["attention"] = _compact({"weights": inspection.stair_attention(policy, threads=1)})["weights"]
    return result


def _compact(arrays: dict[str, np.ndarray]) -> dict[str, list[str]]:
    """One line of text for each row, which keeps a result file short."""
    return {name: [" ".join(f"{value:.3g}" for value in row) for row in rows] for name, rows in arrays.items()}


def expand(rows: Sequence[str]) -> np.ndarray:
    """The inverse of `_compact`."""
    return np.array([row.split() for row in rows], dtype=float)
