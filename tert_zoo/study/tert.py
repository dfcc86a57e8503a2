"""The Terrain Transformer study: which policies it trains, and the result file that each leaves."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tert_gym.checks import check_integer
from tert_zoo import zoo
from tert_zoo.devices import check_device
from tert_zoo.evaluation import evaluate
from tert_zoo.evaluation.episodes import MAX_EPISODES, Predictor
from tert_zoo.evaluation.robot import ROBOT_OPTIONS, SOFT
from tert_zoo.evaluation.standard import STANDARD_EPISODES
from tert_zoo.policies import Policy
from tert_zoo.settings import describe_changes, override, to_values
from tert_zoo.study import inspection
from tert_zoo.study.jobs import Groups, Job, Progress, Result, choose_groups, read_groups, run_jobs
from tert_zoo.threads import single_torch_thread
from tert_zoo.train.migrations import with_later_settings
from tert_zoo.train.recipes.student import STUDENT_RECIPES, StudentRecipe, as_rma, in_one_stage
from tert_zoo.train.recipes.terrain import BLIND_RECIPES, TEACHER_RECIPES, BlindRecipe, TeacherRecipe, like_teacher
from tert_zoo.train.run import Run
from tert_zoo.train.start import train

ABLATIONS = ("no-correction", "no-pretraining", "tcn", "latent")
COMPARED = ("tert", "rma")  # also on what neither trained on, and by their hidden layers
LENGTH_ARMS = ("length", "hidden", "corrected", "sequences")  # each group is ARM-LENGTH
SNAPSHOTS = (0.125, 0.25, 0.5, 0.75, 0.875)  # shares of a run, for its curve
_ONE_CORE = {"env.threads": 1}
_SCORES = ("episodes", "crossed", "falls", "speed", "episode_return", "smoothness", "power")


@dataclass(frozen=True)
class TertStudy:
    """The PPO baselines take every setting of `teacher` but its network, and every student starts from `student`."""

    teacher: TeacherRecipe = TEACHER_RECIPES["study"]
    student: StudentRecipe = STUDENT_RECIPES["study"]
    seeds: int = 5  # of Table I's methods; each seed has its own teacher
    side_seeds: int = 3  # the most that the other groups take
    episodes: int = STANDARD_EPISODES  # for each terrain and level
    short_episodes: int = 4  # the same, for the other groups and tests
    lengths: tuple[int, ...] = (1, 5, 10, 20, 40)
    length_steps: int = 512_000
    length_updates: int = 1200

    def __post_init__(self) -> None:
        for name in ("seeds", "side_seeds"):
            check_integer(name, getattr(self, name), 1, 100)
        for name in ("episodes", "short_episodes"):
            check_integer(name, getattr(self, name), 1, MAX_EPISODES)

    def stages(self) -> list[list["TertJob"]]:
        """The students wait for their teachers. The rest go seed by seed, and the longest first."""
        teacher, student = override(self.teacher, _ONE_CORE), override(self.student, _ONE_CORE)
        kinds = reversed(BLIND_RECIPES)
        blind = {kind: like_teacher(teacher, **BLIND_RECIPES[kind]["zoo"].network()) for kind in kinds}
        compared = {"tert": student, "rma": as_rma(student)}
        side = {
            "window": replace(student, mode="window"),
            "no-correction": in_one_stage(student, "pretrain"),
            "no-pretraining": in_one_stage(student, "correct"),
            "tcn": replace(student, network="tcn", context=50),
            "latent": replace(student, target="latent"),
        } | self._by_length(student)

        first = [TertJob("teacher", seed, teacher, None, self.episodes, None) for seed in range(self.seeds)]
        first += [TertJob(group, 0, None, None, self.episodes, None) for group in ("standing", "reference")]
        second, tests = [], (self.episodes, self.short_episodes)
        for seed in range(self.seeds):
            second += [TertJob(group, seed, recipe, None, self.episodes, None) for group, recipe in blind.items()]
            second += [TertJob(group, seed, recipe, teacher, *tests) for group, recipe in compared.items()]
            if seed < self.side_seeds:
                second += [TertJob(group, seed, recipe, teacher, None, tests[1]) for group, recipe in side.items()]
        return [first, second]

    def _by_length(self, student: StudentRecipe) -> dict[str, StudentRecipe]:
        """Figure 7's window models, and three changes to one step and to the student's own length."""
        steps, updates, own = self.length_steps, self.length_updates, student.context
        pretrained = replace(in_one_stage(student, "pretrain"), pretrain_steps=steps, pretrain_updates=updates)
        recipes = {f"length-{n}": replace(pretrained, mode="window", context=n) for n in (*self.lengths, 1, own)}
        for n in (1, own):
            recipes[f"hidden-{n}"] = replace(recipes[f"length-{n}"], action_tokens=False)
            recipes[f"corrected-{n}"] = replace(
                recipes[f"length-{n}"],
                pretrain_steps=steps // 8,
                pretrain_updates=max(updates // 8, 1),
                correct_steps=steps - steps // 8,
                correct_updates=updates - updates // 8,
                correct_rounds=student.correct_rounds,
            )
        return recipes | {"sequences-1": replace(recipes["length-1"], batch_steps=max(student.batch_steps // own, 1))}


@dataclass(frozen=True)
class TertJob(Job):
    recipe: TeacherRecipe | BlindRecipe | StudentRecipe | None
    teacher: TeacherRecipe | None
    episodes: int | None
    short_episodes: int | None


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
    device: str = "cpu",
) -> Groups:
    """Train and test what `results` lacks, continuing any runs in `folder`, and return all the results there are.

    Args:
        only: run just these groups.
        reference: the reference policy, which is not ours to ship. Without it that row is not made.
    """
    check_device(device)
    stages = study.stages()
    jobs = [job for stage in stages for job in stage]
    if reference is None and "reference" in only:
        raise ValueError("the group 'reference' needs --reference, the path of that policy")
    groups = choose_groups(jobs, only) - ({"reference"} if reference is None else set())
    taught = {job.seed for job in jobs if job.group in groups and job.teacher is not None}
    chosen = [job for job in jobs if job.group in groups or (job.group == "teacher" and job.seed in taught)]
    stored = read_groups(jobs, results)  # refuses results of other settings
    if reference is not None:
        fingerprint = zoo.load(reference).fingerprint()
        if any(result.get("policy") != fingerprint for result in stored.get("reference", ())):
            raise ValueError(
                f"{results / 'reference-0.json'} is not known to hold the scores of {reference}; "
                "choose another folder, or delete it"
            )
    for job in chosen:
        if job.group == "teacher" and _teacher_folder(results, job).exists():
            _stored_teacher(results, job)
    run = partial(_run_job, folder=folder, results=results, reference=reference, device=device)
    run_jobs([[job for job in stage if job in chosen] for stage in stages], run, results, workers, progress)
    return read_groups(jobs, results)


@single_torch_thread()
def _run_job(job: TertJob, folder: Path, results: Path, reference: str | None, device: str) -> Result:
    if job.recipe is None:
        given = zoo.load(str(reference)) if job.group == "reference" else None
        scores = _scores(given or StandingStill(), episodes=job.episodes)
        return {"scores": scores} | ({} if given is None else {"policy": given.fingerprint()})
    kind = "tert" if job.teacher is not None and job.group != "rma" else job.group
    run, shares = Run(folder / job.name, kind), () if job.group.startswith(LENGTH_ARMS) else SNAPSHOTS
    policy = _train(job, run, results, device, shares)
    result: Result = {name: _scores(policy, **test) for name, test in _tests(job).items() if test["episodes"]}
    if kept := {share: Policy.from_folder(run.snapshot_folder(share)) for share in shares if run.has_snapshot(share)}:
        result["curve"] = [{"share": share, **_validate(each)} for share, each in (kept | {1.0: policy}).items()]
    return result | (_inspect(policy, job) if job.group in COMPARED else {})


def _tests(job: TertJob) -> dict[str, dict[str, Any]]:
    short = {"episodes": job.short_episodes}
    tests: dict[str, dict[str, Any]] = {"scores": {"episodes": job.episodes}, "short_scores": short}
    if job.group in COMPARED:
        tests["soft"] = {"episodes": job.episodes, "terrains": [SOFT]}
        tests["flaws"] = short | ROBOT_OPTIONS | {"measured_only": False}  # as in the paper, both read the velocity
        tests["pybullet"] = short | {"backend": "pybullet", "randomize": "test"}
    return tests


def _train(job: TertJob, run: Run, results: Path, device: str, shares: Sequence[float]) -> Policy:
    assert job.recipe is not None
    if job.group == "teacher" and _teacher_folder(results, job).exists():  # students may have learned from it
        return _stored_teacher(results, job)
    teacher = None if job.teacher is None else _stored_teacher(results, job)
    policy = train(
        job.recipe, run.folder, job.seed, device, run.exists(), kind=run.kind, teacher=teacher, snapshots=shares
    )
    if job.group == "teacher":
        policy.save(_teacher_folder(results, job))
    return policy


def _teacher_folder(results: Path, job: TertJob) -> Path:
    """Among the results, so that the students can be trained anywhere."""
    return results / "teachers" / str(job.seed)


def _stored_teacher(results: Path, job: TertJob) -> Policy:
    folder = _teacher_folder(results, job)
    try:
        teacher = Policy.from_folder(folder)
    except FileNotFoundError as error:
        raise FileNotFoundError(f"the study keeps a teacher in {folder}, but {error}") from None
    made_with = with_later_settings(teacher.config.recipe or {})
    if teacher.config.seed != job.seed or describe_changes(made_with, to_values(job.teacher or job.recipe)):
        raise FileExistsError(f"{folder} is not this study's teacher; move it, or choose another --results")
    return teacher


def _scores(policy: Predictor, **test: Any) -> dict[str, Any]:
    rows = {terrain: asdict(row) for terrain, row in evaluate(policy, threads=1, **test).items()}
    return {terrain: {name: round(row[name], 4) for name in _SCORES} for terrain, row in rows.items()}


def _validate(policy: Policy) -> dict[str, float]:
    scores = _scores(policy, episodes=2, seeds="validation", backend="numba")["all"]
    return {name: scores[name] for name in ("crossed", "episode_return")}


def _inspect(policy: Policy, job: TertJob) -> Result:
    """Every seed gives the numbers, and the first the figures."""
    hidden = inspection.sample_hidden_layer(policy, threads=1)
    result: Result = {"separation": inspection.separation(hidden)}
    if job.seed == 0:
        result["tsne"] = {name: _compact(points) for name, points in inspection.tsne(hidden).items()}
    if job.group == "tert":
        weights = inspection.stair_attention(policy, threads=1)
        result |= inspection.describe_attention(weights) | ({"attention": _compact(weights)} if job.seed == 0 else {})
    return result


def _compact(rows: np.ndarray) -> list[str]:
    """One line of text for each row, which keeps a result file short."""
    return [" ".join(f"{value:.3g}" for value in row) for row in rows]


def expand(rows: Sequence[str]) -> np.ndarray:
    """The inverse of `_compact`."""
    return np.array([row.split() for row in rows], dtype=float)
