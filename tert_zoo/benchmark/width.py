"""Every feature through every interface, at three sizes, so that no slow corner goes unseen."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import tert_gym
from tert_gym.checks import check_integer
from tert_gym.terrain.tile import MAX_BOXES
from tert_zoo import zoo
from tert_zoo.benchmark.figure import Figure, Progress
from tert_zoo.benchmark.load import Load, seconds
from tert_zoo.interop.export import onnx_bytes
from tert_zoo.interop.onnx_policy import OnnxPolicy
from tert_zoo.threads import single_torch_thread

SIZES = (1, 64, 4096)
_NUMBA = {"backend": "numba"}
FEATURES: dict[str, dict[str, Any]] = {
    "mujoco": {},
    "mujoco, flaws": {"randomize": "robot"},
    "numba": _NUMBA,
    "numba, SB3 batch": _NUMBA | {"interface": "SB3"},
    "numba, privileged": _NUMBA | {"privileged": True},
    "numba, flaws": _NUMBA | {"randomize": "robot", "clamp_targets": True, "measured_only": True},
    "numba, noises": _NUMBA | {"sensor_noise": True, "relative_noise": 0.1, "erfi": 2, "pushes": True},
    "numba, curriculum, 50-step episodes": _NUMBA | {"curriculum": True, "max_episode_steps": 50, "command_steps": 10},
    "numba, Roll-Drop": _NUMBA | {"env_id": "TertA1-RollDropRough-v0"},
    "numba, soft ground": _NUMBA | {"terrain": "soft"},
    "numba, own boxes, privileged": _NUMBA | {"terrain": "bench-boxes", "privileged": True},
    "numba, own heights": _NUMBA | {"terrain": "bench-heights"},
    "numba, own terms": _NUMBA | {"observation": ["gravity", "bench-feet"], "reward_weights": {"bench-roll": -1}},
}
POLICIES = ("ppo-a1", "teacher-a1", "rolldrop-a1", "gru-a1", "rma-a1", "tert-a1")
_SHORT_RUN = "--set teacher.steps=1e5 --set tert.pretrain_updates=20 --set tert.correct_updates=60"
COMMANDS = {
    "list": "list",
    "play": "play tert-a1 --no-window",
    "play --backend numba": "play tert-a1 --no-window --backend numba",
    "eval, 50 episodes": "eval tert-a1 --episodes 1",
    "eval --backend numba, 50 episodes": "eval tert-a1 --episodes 1 --backend numba",
    "export": "export tert-a1",
    "push --dry-run": "push ./ppo-a1 nobody/nothing --dry-run",
    "check": "check",
    "check --backend numba": "check --backend numba",
    "train all, 0.2 million steps": f"train all {_SHORT_RUN} --set tert.correct_steps=5e4",
    "study attention": "study attention tert-a1",
}
_SECONDS_PER_ROUND = 0.02


def benchmark_width(rounds: int = 20, progress: Progress = lambda done: None) -> list[Figure]:
    check_integer("rounds", rounds, 1, 1000)
    _register_own_task()
    rows: list[Callable[[], Iterator[Figure]]] = [partial(_steps, name, rounds) for name in FEATURES]
    rows += [partial(_predictions, name, rounds) for name in POLICIES]
    rows += [partial(_command, name) for name in COMMANDS]
    figures: list[Figure] = []
    for index, row in enumerate(rows):
        figures += row()
        progress((index + 1) / len(rows))
    return figures


def _steps(feature: str, rounds: int) -> Iterator[Figure]:
    """One robot goes through `gym.make`, and more through `make_vec`, unless the feature is the SB3 batch."""
    for size in SIZES:
        with closing(Load(size, **{"interface": "gym.make" if size == 1 else "make_vec"} | FEATURES[feature])) as load:
            steps = 1 + int(_SECONDS_PER_ROUND / (load.time(1) * size))
            yield _cell(f"Step: {feature}", size, [load.time(steps) for _ in range(rounds)])
            if feature in ("mujoco", "numba"):
                yield _cell(f"Reset: {feature}", size, _repeated(load.env.reset, size, min(rounds, 3)))


def _predictions(name: str, rounds: int) -> Iterator[Figure]:
    """Both on one core."""
    policy = zoo.load(name)
    runners: dict[str, Any] = {"predict": policy, "ONNX": OnnxPolicy(onnx_bytes(policy))}
    for label, runner in runners.items():
        for size in SIZES:
            rng, starts = np.random.default_rng(0), np.zeros(size, dtype=bool)
            shapes = policy.config.shapes().items()
            observation = {key: rng.normal(0, 0.3, (size, *shape)).astype(np.float32) for key, shape in shapes}
            state = runner.predict(observation, None, starts)[1]
            with single_torch_thread():
                times = _repeated(partial(runner.predict, observation, state, starts), size, min(rounds, 5))
            yield _cell(f"{label}: {name}", size, times)


def _command(name: str) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        zoo.load("ppo-a1").save(Path(folder, "ppo-a1"))
        command = [sys.executable, "-m", "tert_zoo", *COMMANDS[name].split()]
        run = partial(subprocess.run, command, cwd=folder, capture_output=True, check=True)
        yield Figure(f"tert {name}", seconds(run), "s")


def _repeated(work: Callable[[], Any], size: int, rounds: int) -> list[float]:
    calls = 1 + int(_SECONDS_PER_ROUND / seconds(work))
    return [seconds(lambda: [work() for _ in range(calls)]) / (calls * size) for _ in range(rounds)]


def _cell(name: str, size: int, times: Sequence[float]) -> Figure:
    return Figure(name, 1e6 * median(times), "µs/robot", f"{size:,} robots" if size > 1 else "1 robot")


def _register_own_task() -> None:
    def boxes(difficulty: float, rng: np.random.Generator) -> tert_gym.Tile:
        x, y, top = rng.uniform((-4, -4, 0.01), (3.7, 3.7, 0.1), (MAX_BOXES, 3)).T
        return tert_gym.Tile.from_boxes(np.column_stack([x, x + 0.33, y, y + 0.27, top]))

    tert_gym.register_terrain("bench-boxes", boxes)
    tert_gym.register_terrain("bench-heights", lambda _, rng: tert_gym.Tile.from_heights(rng.uniform(0, 0.1, (50, 50))))
    tert_gym.register_reward("bench-roll", lambda step: step.after.gravity_b[:, 1] ** 2)
    tert_gym.register_observation("bench-feet", lambda view: view.foot_heights, size=4, history=5)
