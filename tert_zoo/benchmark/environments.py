"""How fast the environments step: on our engine beside MuJoCo, and beside their peers."""

import importlib.util
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from statistics import median

import numpy as np
import psutil

from tert_gym import robot
from tert_gym.backends import usable_cores
from tert_gym.checks import check_integer
from tert_zoo.benchmark.figure import Figure, Progress
from tert_zoo.benchmark.load import Load, seconds

PEER_TASK = "Go1JoystickRoughTerrain-v1"
_PYBULLET_ROBOTS = 20
_PEER_ROBOTS = 64  # each takes about 40 MB


def benchmark_environments(
    robots: int = 384, scale: tuple[int, int] = (400, 4096), rounds: int = 20, progress: Progress = lambda done: None
) -> list[Figure]:
    """Times that are compared are taken in turns, and each figure is the median of its `rounds`."""
    check_integer("rounds", rounds, 1, 1000)
    parts = (
        lambda: _engines(robots, rounds),
        lambda: _growth(*scale, rounds),
        lambda: _one_robot(rounds),
        lambda: _envpool(robots, rounds),
    )
    figures = []
    for index, part in enumerate(parts):
        figures += part()
        progress((index + 1) / len(parts))
    return figures


def _engines(robots: int, rounds: int) -> list[Figure]:
    sizes = {"numba": (robots, 100), "mujoco": (robots, 5)}
    if importlib.util.find_spec("pybullet"):
        sizes["pybullet"] = min(robots, _PYBULLET_ROBOTS), 5
    with ExitStack() as stack:
        loads = {name: stack.enter_context(closing(Load(sizes[name][0], backend=name, threads=1))) for name in sizes}
        times = np.array([[load.time_parts(sizes[name][1]) for name, load in loads.items()] for _ in range(rounds)])
    figures = []
    for label, part in (("Physics", times[..., 1].T), ("Whole environment", times[..., 0].T)):
        figures += [
            Figure(f"{label}, one core: {name}", 1e6 * median(own), "µs/step")
            for name, own in zip(sizes, part, strict=True)
        ]
        figures.append(Figure(f"{label}: numba's speed", median(part[1] / part[0]), "× mujoco"))
    return figures


def _growth(few: int, many: int, rounds: int) -> list[Figure]:
    options = {"backend": "numba", "privileged": True, "threads": 1}
    with closing(Load(few, **options)) as small, closing(Load(many, **options)) as large:  # type: ignore[arg-type]
        ratios = [large.time(10) / small.time(100) for _ in range(rounds)]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:  # which has no freed memory to reuse
        size = pool.submit(_bytes_per_robot, many, options).result()
    return [
        Figure(
            f"numba, privileged: a robot's cost among {many:,} against {few:,}", 100 * (median(ratios) - 1), "% more"
        ),
        Figure("numba, privileged: memory per robot", size / 1e3, "kB"),
    ]


def _bytes_per_robot(robots: int, options: dict) -> float:
    Load(min(robots, 64), **options).close()  # loads the kernels
    before = psutil.Process().memory_info().rss
    with closing(Load(robots, **options)) as load:
        for _ in range(3):
            load.env.reset()
        load.time(10)
        return (psutil.Process().memory_info().rss - before) / robots


def _one_robot(rounds: int) -> list[Figure]:
    with closing(Load(1, interface="gym.make")) as ours, closing(Load(1, "Ant-v5", "gym.make")) as ant:
        own, theirs = np.array([(ours.time(300), ant.time(300)) for _ in range(rounds)]).T
    return [
        Figure("gym.make's step on mujoco", 1e6 * median(own), "µs"),
        Figure("gym.make's step on mujoco, as a share of Ant-v5's", 100 * median(own / theirs), "%"),
    ]


def _envpool(robots: int, rounds: int) -> list[Figure]:
    """Nothing, unless it is installed. Both tread at random, as far as each joint's target goes."""
    if not importlib.util.find_spec("envpool"):
        return []
    import envpool

    threads, rng = usable_cores(), np.random.default_rng(0)
    peers = min(robots, _PEER_ROBOTS)
    peer = envpool.make_gymnasium(PEER_TASK, num_envs=peers, num_threads=threads, seed=0)
    peer.reset()
    spread = 0.5 * robot.ACTION_SCALE / peer.config["action_scale"]

    def peer_seconds(steps: int) -> float:
        actions = rng.normal(0, spread, (steps, peers, 12))
        return seconds(lambda: [peer.step(action) for action in actions]) / (steps * peers)

    peer_seconds(25)
    with closing(Load(robots, backend="numba", terrain="rough-slope", threads=threads)) as load:
        ours, theirs = np.array([(load.time(100), peer_seconds(30)) for _ in range(rounds)]).T
    return [
        Figure(f"Rough slope on numba, {threads} threads", 1 / median(ours), "steps/s"),
        Figure(f"EnvPool's {PEER_TASK}, the same", 1 / median(theirs), "steps/s"),
        Figure("Rough slope's speed", median(theirs / ours), "× EnvPool"),
    ]
