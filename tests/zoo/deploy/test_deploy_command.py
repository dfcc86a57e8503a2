"""`tert deploy` as a real process. The guards that depend on time are set so wide that no machine trips them."""

import os
import re
import select
import signal
import subprocess
import sys
from importlib.metadata import packages_distributions, requires

import imageio.v3 as iio
import numpy as np
import psutil
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tert_zoo.benchmark import deployment
from tert_zoo.cli import main
from tert_zoo.deploy.guards import Limits
from tert_zoo.deploy.log import read_log
from tests.helpers import ROOT
from tests.zoo.deploy.board import PATIENCE, Board, exported, is_damping

PATIENT = ["--limit=silence=60", "--limit=lateness=60"]
# Makes standard input the controlling terminal of a new session, as a terminal emulator does.
IN_A_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"


@pytest.fixture
def onnx(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "walker.onnx").write_bytes(exported("ppo-a1"))
    return "walker.onnx"


@pytest.fixture
def board(closing):
    return closing(Board())


@pytest.fixture
def launch():
    started = []

    def start(*arguments, before=(), **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command = [sys.executable, *before, "-m", "tert_zoo", *arguments]
        started.append(subprocess.Popen(command, **streams | options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def deploy(onnx, board, launch):
    address = "--robot={}:{}".format(*board.address)
    return lambda *more, **options: launch("deploy", onnx, address, "--log=log.csv", *PATIENT, *more, **options)


def answer_until(board, condition):
    for _ in range(100_000):
        motors = board.command()
        board.answer()
        if condition(motors):
            return
    raise AssertionError("the command never came")


def stand_up(board):
    answer_until(board, lambda motors: board.state["tick"] > 100)
    board.hold("A")
    answer_until(board, lambda motors: motors["kp"].all())


def last_commands(board, process):
    """All that are sent until it has ended."""
    commands = []
    while process.poll() is None or select.select([board.socket], [], [], 0)[0]:
        if select.select([board.socket], [], [], 0.05)[0]:
            commands.append(board.command())
    return np.array(commands)


@pytest.mark.parametrize(("name", "reason"), [("SIGINT", "Ctrl-C"), ("SIGTERM", "SIGTERM"), ("SIGTSTP", "Ctrl-Z")])
def test_a_signal_damps_before_it_exits(deploy, board, name, reason):
    process = deploy()
    stand_up(board)
    process.send_signal(getattr(signal, name))
    assert is_damping(last_commands(board, process)[-20:]) and process.returncode == 0
    assert f"ended in damping: {reason}" in process.stdout.read()


def test_a_closed_terminal_damps_before_it_exits(deploy, board, tmp_path):
    emulator, terminal = os.openpty()
    process = deploy(before=("-c", IN_A_TERMINAL), stdin=terminal)
    os.close(terminal)
    stand_up(board)  # while nobody reads what it prints
    os.close(emulator)
    assert is_damping(last_commands(board, process)[-20:])
    assert read_log(tmp_path / "log.csv")["reason"][-1] == "the terminal was closed"


def policy_process(process):
    return next(child for child in psutil.Process(process.pid).children() if "spawn_main" in " ".join(child.cmdline()))


def test_the_link_outlives_a_hung_and_then_dead_policy(deploy, board):
    process = deploy()
    stand_up(board)
    (policy := policy_process(process)).suspend()
    until = board.state["tick"] + 400
    answer_until(board, lambda motors: board.state["tick"] > until)
    policy.kill()
    answer_until(board, is_damping)
    process.terminate()
    assert "damping: exception: the process of the policy has ended" in process.communicate(timeout=PATIENCE)[0]


def test_after_a_kill_the_robot_is_damped_and_the_log_can_be_plotted(deploy, board, tmp_path, capsys):
    process, log = deploy(), tmp_path / "log.csv"
    stand_up(board)
    answer_until(board, lambda motors: log.read_text().count("standing up") > 10)
    process.kill()
    while not is_damping(board.command()):
        pass
    log.write_bytes(log.read_bytes()[:-3])
    columns = read_log(log)
    assert (columns["mode"][-1], columns["kp"][-1], columns["angle_FL_hip"][-1]) == ("standing up", 80, 0.1)
    assert main(["plot-log", "log.csv"]) == 0 and iio.imread("log.png").std() > 10
    assert (main(["plot-log", "log.csv"]), main(["plot-log", "walker.onnx"])) == (1, 1)
    assert re.search("already exists.*\n.*not a log of", capsys.readouterr().err)


def modules_of(requirements):
    """The top-level modules that installing these would bring."""
    wanted, names = [Requirement(line) for line in requirements], set()
    for requirement in wanted:
        if canonicalize_name(requirement.name) not in names and (
            not requirement.marker or requirement.marker.evaluate()
        ):
            names.add(canonicalize_name(requirement.name))
            wanted += map(Requirement, requires(requirement.name) or ())
    return {
        module for module, owners in packages_distributions().items() if names & set(map(canonicalize_name, owners))
    }


def test_a_dry_run_shows_the_sensors_with_only_the_listed_requirements(deploy, board, tmp_path):
    listed = [line for line in (ROOT / "deploy-requirements.txt").read_text().splitlines() if line[0] != "#"]
    assert set(map(Requirement, listed)) < set(map(Requirement, requires("tert-zoo")))
    absent = packages_distributions().keys() - modules_of(listed) - {"tert_gym", "tert_zoo", *sys.stdlib_module_names}
    assert {"torch", "mujoco", "pybullet"} < absent
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({absent}))")
    board.motors["q"][4] = 1.23
    with (output := tmp_path / "output.txt").open("w") as file:
        process = deploy("--dry-run", env=os.environ | {"PYTHONPATH": str(tmp_path)}, stdout=file)
    answer_until(board, lambda motors: motors["kd"].any() or "Buttons" in output.read_text())
    process.terminate()
    assert not last_commands(board, process)["kd"].any() and re.search(r"FL_thigh +\+1.23", output.read_text())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("teacher-a1 ROBOT", "this policy is privileged: it reads"),
        ("walker.onnx", "there is no default address"),
        ("walker.onnx ROBOT --sim", "either --robot"),
        ("walker.onnx ROBOT --rehearse", "--rehearse belongs to --sim"),
        ("walker.onnx ROBOT --limit=tilt=2", "choose from 'roll'"),
        ("walker.onnx ROBOT --limit=heat=nan", "heat must be a number"),
        ("walker.onnx ROBOT --log=cut.onnx", "a log is never replaced"),
        ("cut.onnx ROBOT", "cut short"),
        ("absent.onnx ROBOT", "absent.onnx"),
        ("walker.onnx --sim --drop=2", "a share such as 0.02"),
        ("walker.onnx --sim --backend=numba", "choose from 'mujoco', 'pybullet'"),
    ],
)
def test_bad_input_is_refused_before_any_packet(onnx, board, arguments, message, tmp_path, capsys):
    (tmp_path / "cut.onnx").write_bytes(exported("ppo-a1")[:999])
    assert main(["deploy", *arguments.replace("ROBOT", "--robot={}:{}".format(*board.address)).split()]) == 1
    assert message in capsys.readouterr().err and not select.select([board.socket], [], [], 0)[0]
    assert (tmp_path / "cut.onnx").stat().st_size == 999


def test_sim_robot_names_a_busy_port(board, capsys):
    assert main(["sim-robot", f"--port={board.address[1]}"]) == 1
    assert "choose another with --port" in capsys.readouterr().err


def test_deploy_drives_sim_robot(onnx, launch):
    simulated = launch("sim-robot", "--port=0", "--rehearse")
    address = re.search(r"127.0.0.1:\d+", simulated.stdout.readline())[0]
    process = launch("deploy", onnx, f"--robot={address}", *PATIENT)
    assert any(line.endswith("standing up\n") for line in process.stdout)


def test_sim_starts_both_and_leaves_nothing_behind(onnx, launch, tmp_path):
    process = launch("deploy", onnx, "--sim", "--rehearse", *PATIENT)
    assert any(line.endswith("standing up\n") for line in process.stdout)
    children = [child for child in psutil.Process(process.pid).children() if "spawn_main" in " ".join(child.cmdline())]
    process.terminate()
    assert process.wait(PATIENCE) == 0 and len(children) == 2 and not any(child.is_running() for child in children)
    assert len(list(tmp_path.glob("runs/deploy/*.csv"))) == 1


def test_the_jitter_benchmark_reads_a_real_runs_log(monkeypatch):
    monkeypatch.setattr(deployment, "JITTER_SECONDS", 1)
    monkeypatch.setattr(deployment, "onnx_bytes", lambda policy: exported("ppo-a1"))
    monkeypatch.setattr("tert_zoo.deploy.runtime.Limits", lambda: Limits(3.2, 1.6, 60, 1000, 127, 10_000, 60))
    *shares, _ = deployment.benchmark_jitter()
    assert (np.diff(np.reshape([figure.value for figure in shares], (3, 4))) >= 0).all()
