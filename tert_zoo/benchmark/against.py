"""This code beside another clone's, such as an earlier release. Each runs in a process of its own."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tert_gym
from tert_zoo.benchmark.figure import Figure

# The id, the robots (0 for `gym.make`), the steps of a round, and options.
_ENVIRONMENTS = {
    "One robot": ("TertA1-Mixed-v0", 0, 300, {}),
    "384 robots": ("TertA1-Mixed-v0", 384, 10, {}),
    "384 robots, privileged": ("TertA1-Mixed-v0", 384, 10, {"privileged": True}),
    "128 robots, Roll-Drop": ("TertA1-RollDrop-v0", 128, 15, {}),
}
_COMMANDS = {
    "import tert_zoo": ["-c", "import tert_zoo"],
    "tert --help": ["-m", "tert_zoo", "--help"],
    "tert list": ["-m", "tert_zoo", "list"],
}
_COMMAND_ROUNDS = 5
# It uses only what every release documents. Each line that it reads asks for one round.
_WORKER = """
import json, sys, time, gymnasium as gym, numpy as np, tert_gym
env_id, robots, steps, options = json.loads(sys.argv[1])
env, rng = gym.make_vec(env_id, robots, **options) if robots else gym.make(env_id, **options), np.random.default_rng(0)
env.reset(seed=0)
for line in sys.stdin:
    actions, began = rng.normal(0, 0.7, (steps, *env.action_space.shape)), time.perf_counter()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if not robots and (terminated or truncated):
            env.reset()
    print(time.perf_counter() - began, flush=True)
"""


def benchmark_against(other: Path, rounds: int, progress: Callable[[float], None] = lambda done: None) -> list[Figure]:
    """Our time as a share of the other's: the median over rounds in which the two alternate."""
    if not (other / "tert_gym/__init__.py").is_file():
        raise FileNotFoundError(f"{other} is not a clone of tert-zoo: it has no tert_gym")
    folders, figures = (Path(tert_gym.__file__).parent.parent, other), []
    total = len(_ENVIRONMENTS) + len(_COMMANDS)
    for name, case in _ENVIRONMENTS.items():
        with ExitStack() as stack:
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
            command = [sys.executable, "-c", _WORKER, json.dumps(case)]
            workers = [stack.enter_context(subprocess.Popen(command, cwd=folder, **pipes)) for folder in folders]
            figures.append(_share(name, [partial(_round, worker) for worker in workers], rounds))
        progress(len(figures) / total)
    for name, arguments in _COMMANDS.items():
        figures.append(
            _share(name, [partial(_run, arguments, folder) for folder in folders], min(rounds, _COMMAND_ROUNDS))
        )
        progress(len(figures) / total)
    return figures


def _share(name: str, timers: list[Callable[[], float]], rounds: int) -> Figure:
    ours, theirs = np.array([[timer() for timer in timers] for _ in range(rounds + 1)])[1:].T  # the first warms up
    return Figure(name, 100 * float(np.median(ours / theirs)), "% of its time")


def _round(worker: Any) -> float:
    worker.stdin.write("\n")
    if not (seconds := worker.stdout.readline()):
        raise RuntimeError("a benchmark's process has ended; its error is above")
    return float(seconds)


def _run(arguments: list[str], folder: Path) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began
