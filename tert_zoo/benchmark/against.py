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

OWN_FOLDER = Path(tert_gym.__file__).parent.parent
# What a round calls, the id or the policy, the robots (0 for `gym.make`), the calls, and options.
_CASES = {
    "Step of one robot": ("step", "TertA1-Mixed-v0", 0, 300, {}),
    "Step of 384": ("step", "TertA1-Mixed-v0", 384, 10, {}),
    "Step of 384, privileged": ("step", "TertA1-Mixed-v0", 384, 10, {"privileged": True}),
    "Step of 128, Roll-Drop": ("step", "TertA1-RollDrop-v0", 128, 15, {}),
    "Reset of one robot": ("reset", "TertA1-Mixed-v0", 0, 100, {}),
    "Reset of 384": ("reset", "TertA1-Mixed-v0", 384, 1, {}),
    **{f"predict of {name}": ("predict", name, 0, 100, {}) for name in ("ppo-a1", "rma-a1", "tert-a1")},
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
call, name, robots, calls, options = json.loads(sys.argv[1])
if call == "predict":
    import tert_zoo
    policy, state, name = tert_zoo.load(name), None, "TertA1-Flat-v0"
env, rng = gym.make_vec(name, robots, **options) if robots else gym.make(name, **options), np.random.default_rng(0)
observation, _ = env.reset(seed=0)
for line in sys.stdin:
    actions, began = rng.normal(0, 0.7, (calls, *env.action_space.shape)), time.perf_counter()
    for action in actions:
        if call == "predict":
            _, state = policy.predict(observation, state, deterministic=True)
        elif call == "reset" or any(ended for ended in env.step(action)[2:4] if not robots):
            env.reset()
    print(time.perf_counter() - began, flush=True)
"""


def check_clone(folder: Path) -> None:
    if not (folder / "tert_gym/__init__.py").is_file():
        raise FileNotFoundError(f"{folder} is not a clone of tert-zoo: it has no tert_gym")


def benchmark_against(other: Path, rounds: int, progress: Callable[[float], None] = lambda done: None) -> list[Figure]:
    """Our time as a share of the other's: the median over rounds in which the two alternate."""
    folders, figures = (OWN_FOLDER, other), []
    total = len(_CASES) + len(_COMMANDS)
    for name, case in _CASES.items():
        with ExitStack() as stack:
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
            command = [sys.executable, "-c", _WORKER, json.dumps(case)]
            workers = [stack.enter_context(subprocess.Popen(command, cwd=folder, **pipes)) for folder in folders]
            figures.append(_share(name, [partial(_round, worker) for worker in workers], rounds))
        progress(len(figures) / total)
    for name, arguments in _COMMANDS.items():
        figures.append(
            _share(name, [partial(run_python, arguments, folder) for folder in folders], min(rounds, _COMMAND_ROUNDS))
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


def run_python(arguments: list[str], folder: Path) -> float:
    """Its seconds, on the code in that folder."""
    began = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began
