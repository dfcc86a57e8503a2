"""`tert check`."""

import platform
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Annotated, Any

import typer
from typer import Option

from tert_gym.backends import make_backend
from tert_gym.config import Options
from tert_zoo import zoo
from tert_zoo.cli.options import Backend

_PACKAGES = {
    "mujoco": ["mujoco"],
    "numba": ["numba", "llvmlite"],
    "pybullet": ["pybullet"],
    "warp": ["mujoco", "mujoco-warp", "warp-lang"],
}
_WALK_LEVELS, _LEAST_CROSSED, _SPEEDS = (1, 2, 3, 4), 0.75, (0.3, 0.55)


def check_command(
    backend: Backend = "mujoco",
    sim_device: Annotated[str | None, Option(help="For warp and isaacgym: cpu, cuda:0, ...")] = None,
) -> None:
    """Confirm that a backend works on this machine: the conformance checks, and a pretrained walk."""
    from tert_gym.conformance import checks_for, run_check

    Options(backend=backend, sim_device=sim_device)
    print(f"Python {platform.python_version()} on {platform.platform()}")
    print(_versions("tert-zoo", "numpy", "gymnasium", "stable-baselines3", "torch"))
    if not _verdict(f"{backend} starts", partial(_start, backend, sim_device)):
        print(f"{backend} cannot run here, so nothing else was checked")
        raise typer.Exit(1)
    checks: dict[str, Callable[[], str | None]] = {
        name: partial(run_check, name, backend, sim_device) for name in checks_for(backend)
    }
    checks["tert-a1 walks down stairs"] = partial(_walk, backend, sim_device)
    passed = sum(_verdict(name, check) for name, check in checks.items())
    print(f"{backend} passed {passed} of {len(checks)} checks")
    if passed < len(checks):
        raise typer.Exit(1)


def _versions(*packages: str) -> str:
    from importlib.metadata import version

    return ", ".join(f"{name} {version(name)}" for name in packages)


def _verdict(name: str, check: Callable[[], str | None]) -> bool:
    try:
        note = check()
    except (AssertionError, ValueError, OSError, ImportError, RuntimeError) as error:
        print(f"FAIL  {name}", *(f"      {line}" for line in str(error).splitlines() if line), sep="\n", flush=True)
        return False
    print(f"ok    {name}" + (f": {note}" if note else ""), flush=True)
    return True


def _start(backend: str, device: str | None) -> str:
    engine: Any
    with closing(make_backend(backend, 1, device=device)) as engine:
        if backend == "isaacgym":
            return engine.worker.description
        return _versions(*_PACKAGES[backend]) + (f", on {engine.device.name}" if backend == "warp" else "")


def _walk(backend: str, device: str | None) -> str:
    from tert_zoo.evaluation import evaluate

    options: dict[str, Any] = {"backend": backend, "sim_device": device}
    scores = evaluate(zoo.load("tert-a1"), ["stair-down"], 1, _WALK_LEVELS, "validation", **options)["all"]
    note = "{crossed:.0%} of {episodes} crossed at {speed:.2f} m/s; return {episode_return:.1f}".format_map(
        vars(scores)
    )
    if scores.crossed < _LEAST_CROSSED or not _SPEEDS[0] < scores.speed < _SPEEDS[1]:
        raise AssertionError(f"{note}. It needs {_LEAST_CROSSED:.0%}, at {_SPEEDS[0]} to {_SPEEDS[1]} m/s")
    return note
