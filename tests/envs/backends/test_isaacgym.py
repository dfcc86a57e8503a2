"""The Isaac Gym backend, with its worker under a real Python 3.8 against the double in tests/double."""

import importlib.metadata
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest

from tert_gym import robot
from tert_gym.backends import make_backend
from tert_gym.backends.isaacgym.mesh import REACH, world_mesh
from tert_gym.conformance.bench import ground_of, placement, run
from tert_gym.terrain import TERRAINS, make_tile
from tert_zoo.cli import main
from tests.helpers import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Isaac Gym needs Linux")


@pytest.fixture
def nothing_left(tmp_path, monkeypatch):
    """No process, open file, mapped memory or temporary file outlives the test."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    children = set(psutil.Process().children(recursive=True))
    yield
    assert set(psutil.Process().children(recursive=True)) <= children
    held = [os.path.realpath(path) for path in Path("/proc/self/fd").iterdir()]
    assert not [name for name in held if "tert-isaacgym" in name or str(tmp_path) in name]
    assert "tert-isaacgym" not in Path("/proc/self/maps").read_text()
    assert not list(tmp_path.iterdir())


@pytest.fixture
def double(monkeypatch, nothing_left):
    if not (python := os.environ.get("TERT_TEST_PYTHON38")):
        pytest.skip("TERT_TEST_PYTHON38 does not name a Python 3.8 with torch, NumPy and PyBullet")
    stubs = importlib.metadata.distribution("isaacgym-stubs").locate_file("isaacgym-stubs/gymapi.pyi")
    monkeypatch.setenv("TERT_ISAACGYM_PYTHON", python)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/double"))
    monkeypatch.setenv("ISAACGYM_STUBS", str(stubs))


@pytest.fixture
def engine(double, closing):
    def start(count=1):
        started = closing(make_backend("isaacgym", count, device="cpu"))
        started.place(np.arange(count), [placement()] * count)
        return started

    return start


def test_tert_check_passes(double, capsys):
    assert main(["check", "--backend", "isaacgym", "--sim-device", "cpu"]) == 0, capsys.readouterr().out
    assert "isaacgym starts: Python 3.8" in capsys.readouterr().out


def test_episodes_come_from_fixed_ground_with_one_round_trip_a_step(double, closing, monkeypatch):
    options = {"backend": "isaacgym", "sim_device": "cpu", "max_episode_steps": 4, "curriculum": True, "erfi": 1}
    env = closing(gym.make_vec("TertA1-Mixed-v0", 3, privileged=True, **options))
    env.reset(seed=0)
    worker, asked, terrains = env.task.backend.worker, [], set()
    monkeypatch.setattr(worker, "ask", lambda do, ask=worker.ask, **given: asked.append(do) or ask(do, **given))
    env.task.steps[:] = 0, 1, 2
    for _ in range(30):
        env.task.backend.push(np.array([1]), np.zeros((1, 2)))
        assert not env.step(np.zeros((3, 12)))[2].any()
        terrains |= {tile.terrain for tile in env.task.tiles.values()}
    assert (asked, len(terrains)) == (["step"] * 30, 5)
    assert not psutil.Process(worker.process.pid).net_connections("all")


def test_what_isaac_gym_cannot_do_is_refused(engine):
    started = engine(2)
    with pytest.raises(ValueError, match="only when all robots are reset"):
        started.place(np.arange(1), [placement(make_tile("obstacle", 0.5, np.random.default_rng(0)))])
    with pytest.raises(ValueError, match="kd=4 is unstable"):
        started.place(np.arange(1), [placement(kd=4)])
    started.place(np.arange(1), [placement(position=(REACH + 1, 0, 1))])
    assert run(started, 1, 2)[0].diverged.tolist() == [True, False]


def test_without_a_gpu_the_default_device_says_so(double, closing):
    with pytest.raises(RuntimeError, match="finds no GPU; sim_device='cpu'"):
        closing(gym.make("TertA1-Flat-v0", backend="isaacgym", difficulty=0)).reset()


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [("hang", TimeoutError, "no answer in 1 s"), ("out of memory", RuntimeError, "ended with status -6")],
)
def test_a_worker_that_hangs_or_dies_is_quoted(engine, monkeypatch, fault, kind, message):
    monkeypatch.setenv("ISAACGYM_FAULT", fault)
    started = engine()
    started.worker._timeouts = {"step": 1 if fault == "hang" else 60}
    with pytest.raises(kind, match=rf"(?s){message}.*\[carb.gym.plugin\] {fault}"):
        run(started, 1)
    with pytest.raises(RuntimeError, match="has ended"):
        run(started, 1)


def test_contacts_that_physx_says_it_dropped_are_an_error(engine, monkeypatch):
    monkeypatch.setenv("ISAACGYM_FAULT", "full buffer")
    with pytest.raises(RuntimeError, match=r"PhysX dropped contacts.*increase foundLostPairsCapacity"):
        run(engine(), 1)


def test_mass_and_friction_are_set_before_the_simulation_starts_and_then_only_when_they_change(engine):
    started = engine()
    for changes in ({}, {}, {"friction": 0.5}, {"friction": 0.5}, {"friction": 0.5, "added_mass": 1}):
        started.place(np.arange(1), [placement(**changes)])
        run(started, 1)
    assert re.findall(r"set (\w+) after prepare_sim", started.worker._output()) == ["friction", "mass"]


def test_a_worker_that_is_stopped_in_its_build_leaves_no_lock_and_an_older_one_is_named(
    double, monkeypatch, tmp_path_factory
):
    lock = tmp_path_factory.mktemp("extensions") / "gymtorch/lock"
    lock.parent.mkdir()
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(lock.parent.parent))
    monkeypatch.setenv("ISAACGYM_FAULT", "slow build")

    class UntilLocked:
        def register(self, descriptor): ...

        def poll(self, milliseconds):
            deadline = time.monotonic() + 60
            while not lock.exists() and time.monotonic() < deadline:
                time.sleep(0.05)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("select.poll", UntilLocked)
        make_backend("isaacgym", 1)
    assert not lock.exists()
    lock.touch()
    monkeypatch.setenv("TERT_ISAACGYM_TIMEOUT", "0.5")
    with pytest.raises(TimeoutError, match=f"left {lock}"):
        make_backend("isaacgym", 1)


def test_the_worker_ends_when_its_parent_is_killed(double):
    code = """
import os
from tert_gym.backends import make_backend
engine = make_backend("isaacgym", 1)
print(engine.worker.process.pid, flush=True)
os.kill(os.getpid(), 9)
"""
    pid = int(subprocess.run([sys.executable, "-c", code], capture_output=True).stdout)
    with suppress(psutil.NoSuchProcess):
        worker = psutil.Process(pid)
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.time() - worker.create_time() < 60
            time.sleep(0.05)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({}, "needs the variable TERT_ISAACGYM_PYTHON"),
        ({"TERT_ISAACGYM_PYTHON": "/no/python"}, "is '/no/python', which is not a program"),
        ({"TERT_ISAACGYM_PYTHON": sys.executable}, "No module named 'isaacgym'"),
        ({"TERT_ISAACGYM_PYTHON": sys.executable, "TERT_ISAACGYM_TIMEOUT": "soon"}, "number of seconds"),
    ],
)
def test_tert_check_names_what_is_missing(nothing_left, monkeypatch, capsys, variables, message):
    monkeypatch.delenv("TERT_ISAACGYM_PYTHON", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert main(["check", "--backend", "isaacgym"]) == 1
    assert message in capsys.readouterr().out


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import torch, isaacgym", "imported before"),
        ("gymapi.SimParams().physx.use_cuda = True", "has no PhysXParams.use_cuda"),
        ("gymapi.AssetOptions().default_dof_drive_mode = 3.0", "must be int, not float"),
        ("gymapi.acquire_gym().simulate(1)", "must be Sim, not int"),
    ],
)
def test_the_double_is_strict(double, code, message):
    script = code if "import" in code else f"from isaacgym import gymapi; {code}"
    assert (
        message
        in subprocess.run([os.environ["TERT_ISAACGYM_PYTHON"], "-c", script], capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize("terrain", TERRAINS)
def test_the_mesh_lies_at_our_heights_faces_outward_and_has_no_holes(terrain):
    rng = np.random.default_rng(0)
    tiles = [make_tile("flat", 0, rng), make_tile(terrain, 0.9, rng)]
    vertices, triangles, origins = world_mesh(tiles)
    corners = vertices[triangles] - origins[1]
    corners = corners[np.abs(corners.mean(axis=1)[:, :2]).max(axis=1) < REACH]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2
    np.testing.assert_allclose(normals.sum(axis=0), (0, 0, (2 * REACH) ** 2), atol=0.01)
    centres, step = corners.mean(axis=1), 0.1 * robot.FOOT_RADIUS * normals / np.linalg.norm(normals, axis=1)[:, None]
    outside, inside = (p[:, 2] - ground_of(tiles[1:])(p[:, 0], p[:, 1])[0] for p in (centres + step, centres - step))
    assert (outside > 0).all() and (inside < 0).all()
