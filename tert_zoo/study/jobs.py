"""A study is a list of jobs. Each leaves one result file, and is skipped once that exists."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import joblib

from tert_gym.checks import check_choice, check_integer
from tert_zoo.files import json_bytes, read_json_object, write_atomically
from tert_zoo.settings import describe_changes, to_values
from tert_zoo.train.migrations import with_later_settings

Result = dict[str, Any]
Groups = dict[str, list[Result]]  # each group's results, by seed
Progress = Callable[[float, str], None]


@dataclass(frozen=True)
class Job:
    """Its fields are all that decides one result. Each uses one core, so that it does not depend on the others."""

    group: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.group}-{self.seed}"


AnyJob = TypeVar("AnyJob", bound=Job)


def run_jobs(
    stages: Sequence[Sequence[AnyJob]],
    run: Callable[[AnyJob], Result],
    results: Path,
    workers: int | None,
    progress: Progress,
) -> None:
    """Run the jobs that `results` lacks. A stage begins when the one before it has ended."""
    if workers is not None:
        check_integer("workers", workers, 1, 1024)
    missing = [[job for job in stage if _read_result(job, results) is None] for stage in stages]
    total, left = sum(map(len, stages)), sum(map(len, missing))
    results.mkdir(parents=True, exist_ok=True)
    progress(1 - left / total, f"{left} of {total} policies to train and test")
    for stage in filter(None, missing):
        parallel = joblib.Parallel(workers or joblib.cpu_count(), return_as="generator_unordered", batch_size=1)
        for name in parallel(joblib.delayed(_record)(job, run, results) for job in stage):
            left -= 1
            progress(1 - left / total, f"finished {name}")


def choose_groups(jobs: Sequence[Job], only: Sequence[str]) -> set[str]:
    """Those that `only` names, or else all."""
    groups = list(dict.fromkeys(job.group for job in jobs))
    for group in only:
        check_choice("group", group, groups)
    return set(only or groups)


def read_groups(jobs: Sequence[Job], results: Path) -> Groups:
    """The results that exist."""
    groups: Groups = {}
    for job in jobs:
        if (result := _read_result(job, results)) is not None:
            groups.setdefault(job.group, []).append(result)
    return groups


def _record(job: AnyJob, run: Callable[[AnyJob], Result], results: Path) -> str:
    write_atomically(results / f"{job.name}.json", json_bytes({"settings": to_values(job), **run(job)}, None))
    return job.name


def _read_result(job: Job, results: Path) -> Result | None:
    if not (path := results / f"{job.name}.json").exists():
        return None
    result = read_json_object(path)
    if changes := describe_changes(with_later_settings(result.get("settings", {})), to_values(job)):
        raise ValueError(f"{path} was made with other settings ({changes}); choose another folder, or delete it")
    return result
