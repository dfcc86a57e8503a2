"""`tert train all --recipe quick`, as a user runs it, and its student on the standard test."""

import tempfile
from pathlib import Path

from tert_zoo import zoo
from tert_zoo.benchmark.against import OWN_FOLDER, run_python
from tert_zoo.benchmark.figure import Figure, Progress
from tert_zoo.evaluation.standard import evaluate

SEEDS = (0, 1, 2)
COMMAND = ["-m", "tert_zoo", "train", "all", "--recipe", "quick"]
_EVAL = ["-m", "tert_zoo", "eval", "tert-a1"]


def benchmark_quick(other: Path | None = None, progress: Progress = lambda done: None) -> list[Figure]:
    """With another clone, its own run comes between our first and second, and its `tert eval` after."""
    figures, times, theirs = [], [], 0.0
    run_python(["-m", "tert_zoo", "check", "--backend", "numba"], OWN_FOLDER)  # compiles the engine
    with tempfile.TemporaryDirectory() as folder:
        for index, seed in enumerate(SEEDS):
            times.append(run_python([*COMMAND, f"--seed={seed}", f"--out={folder}/{seed}"], OWN_FOLDER))
            figures.append(Figure(f"Seed {seed}", times[-1], "", "Seconds"))
            student = zoo.load(Path(folder, str(seed), "tert/policy"))
            for backend in ("mujoco", "numba"):
                scores = evaluate(student, backend=backend)["all"]
                figures.append(Figure(f"Seed {seed}", 100 * scores.crossed, "", f"Crossed on {backend}, %"))
                figures.append(Figure(f"Seed {seed}", scores.episode_return, "", f"Return on {backend}"))
            if other is not None and index == 0:
                theirs = run_python([*COMMAND, f"--out={folder}/other"], other)
            progress((index + 1) / len(SEEDS))
    if other is not None:
        own_test, their_test = run_python([*_EVAL, "--backend=numba"], OWN_FOLDER), run_python(_EVAL, other)
        figures += [
            Figure("The other clone's quick recipe", theirs, "s"),
            Figure("Our quick recipe", 100 * sum(times) / len(times) / theirs, "% of its time"),
            Figure("The other clone's tert eval tert-a1", their_test, "s"),
            Figure("Ours, with --backend numba", 100 * own_test / their_test, "% of its time"),
        ]
    return figures
