import json
import os
import shutil
import subprocess
import sys

import imageio.v3 as iio
import numpy as np
import pytest

import tert_zoo
from tert_zoo.cli import main
from tests.helpers import TINY_STUDENT, run_python

TINY = ["--set", "robots=8", "--set", "steps=192"]
HEADLESS = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL")}


@pytest.fixture
def tert(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and returns its output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        assert main(list(arguments)) == 0
        return capsys.readouterr().out

    return run


def test_list_shows_return_beside_crossed_and_speed(tert):
    header, _, *rows = tert("list").splitlines()
    assert all(word in header for word in ("Crossed", "Speed", "Return"))
    for name, row in zip(tert_zoo.list_policies(), rows, strict=True):
        assert f"{tert_zoo.load(name).config.scores['all']['crossed']:.1%}" in row
        assert ("48, blind" in row) == (name not in ("rolldrop-a1", "teacher-a1"))


def test_eval_prints_a_table_or_json(tert):
    command = "eval teacher-a1 --terrain stair-down --episodes 1 --max-level 1 --seeds validation --randomize off"
    scores = json.loads(tert(*command.split(), "--json"))["scores"]
    assert list(scores) == ["stair-down", "all"]
    assert (scores["all"]["episodes"], scores["all"]["crossed"]) == (2, 1)
    assert f"{scores['all']['episode_return']:.2f}" in tert(*command.split()).splitlines()[-1]
    *_, last_joint, _, limits = tert(*command.split(), "--joints").splitlines()
    assert f"{scores['all']['peak_torques'][-1]:.1f} |" in last_joint and "RR_calf" in last_joint
    assert limits.endswith(f"{scores['all']['beyond_limits']:.2%}")


def test_eval_runs_roll_drops_tests(tert):
    command = ["eval", "rolldrop-a1", "--episodes", "1", "--seeds", "validation", "--test"]
    levels = ["--noise", "0.25", "--noise", "10"]
    printed = json.loads(tert(*command, "noise", *levels, "--json"))
    assert [(row["noise"], row["success"]) for row in printed["scores"]] == [(0.25, 1), (10, 0)]
    assert printed["options"]["randomize"] == "off"
    assert "1000%" in tert(*command, "noise", *levels)
    assert [row.split("|")[2].strip() for row in tert(*command, "gains").splitlines()[2:]] == ["15", "11.25"]
    assert "Est. m/s err" in tert(*command, "tracking")
    assert "| -1, 0.5, 1.25" in tert(*command, "range", "--backend", "numba")
    assert "Est." not in tert("eval", "teacher-a1", "--test", "gains", "--episodes", "1")


def test_train_a_rolldrop_variant_then_resume_then_play(tert):
    assert "runs/rolldrop-quick-erfi-0/policy" in tert("train", "rolldrop", "--variant", "erfi", *TINY)
    tert("train", "rolldrop", "--variant", "erfi", "--resume")
    tert("train", "rolldrop", "--out", "runs/rolldrop-quick-erfi-0", "--resume")
    recipe = tert_zoo.load("runs/rolldrop-quick-erfi-0/policy").config.recipe
    assert (recipe["roll_drop"], recipe["env"]["erfi"]) == (0, 2.5)
    played = tert("play", "runs/rolldrop-quick-erfi-0/policy", "--terrain", "bumps", "--no-window", "--seconds", "0.2")
    assert "on bumps" in played


def test_the_demo_descends_the_stairs_with_no_opengl():
    output = run_python("-m", "tert_zoo", "play", "tert-a1", "--no-window", env=HEADLESS | {"MUJOCO_GL": "disable"})
    assert "crossed the tile" in output
    assert "m down in 20.0 s" in output


def test_train_then_resume_then_play(tert):
    assert "runs/teacher-quick-4/policy" in tert("train", "teacher", "--seed", "4", *TINY)
    tert("train", "teacher", "--out", "runs/teacher-quick-4", "--resume")
    tert("train", "teacher", "--recipe", "quick", "--seed", "4", *TINY, "--resume")
    assert "did not leave" in tert("play", "runs/teacher-quick-4/policy", "--no-window", "--seconds", "0.2")


def test_train_a_student_then_resume_then_play(tert):
    tiny = [f"--set={name}={value}" for name, value in TINY_STUDENT.items()]
    assert "runs/tert-quick-0/policy" in tert("train", "tert", "--teacher", "teacher-a1", *tiny)
    tert("train", "tert", "--resume")
    assert "in 0.2 s" in tert("play", "runs/tert-quick-0/policy", "--no-window", "--seconds", "0.2")


def test_train_all_goes_from_nothing_to_a_blind_student(tert):
    tiny = [f"--set=tert.{name}={value}" for name, value in TINY_STUDENT.items()]
    tiny += ["--set=teacher.robots=8", "--set=teacher.steps=192", "--set=teacher.env.kp=50"]
    assert "runs/all-quick-0/tert/policy" in tert("train", "all", *tiny)
    tert("train", "all", "--resume")
    student = tert_zoo.load("runs/all-quick-0/tert/policy")
    assert (student.config.observation, student.env_options) == ({"proprio": 48}, {"kp": 50})


def test_show_prints_the_changed_settings(tert, tmp_path):
    shown = json.loads(tert("train", "teacher", "--show", "--set", "shaping.power=0.5", "--set", "steps=1e6"))
    assert (shown["shaping"]["power"], shown["steps"]) == (0.5, 1_000_000)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fly", "No such command 'fly'"),
        ("eval", "Missing argument"),
        ("eval nobody", "no policy 'nobody': give a policy folder, an rsl_rl .pt file, a Hub id, or one of "),
        ("export teacher-a1 --out policy.pt", "must end in .onnx"),
        ("export teacher-a1 --out nowhere/a.onnx", "the folder nowhere does not exist"),
        ("export teacher-a1 --env friction=1", "unknown env_options key 'friction'"),
        ("export ppo-a1 --env observation=rolldrop", "this policy reads {'proprio': 48}"),
        ("eval teacher-a1 --env max_episode_steps=-1", "must end"),
        ("push teacher-a1 walker --dry-run", "'walker' is not a Hub id"),
        ("push teacher-a1 ada/walker --out here", "--out belongs to --dry-run"),
        ("eval teacher-a1 --backend bullet", "unknown backend 'bullet'; choose from 'mujoco', 'numba'"),
        ("eval teacher-a1 --terrain moon", "unknown terrain 'moon'; choose from 'smooth-slope'"),
        ("eval teacher-a1 --episodes 0", "episodes must be a whole number from 1 to 10000, not 0"),
        ("eval teacher-a1 --episodes many", "Invalid value for '--episodes'"),
        ("eval teacher-a1 --env friction=[2,1]", "reversed"),
        ("eval teacher-a1 --env privileged=false", "the observation lacks contact_forces"),
        ("eval teacher-a1 --env difficulty=0.5", "lays its own ground"),
        (
            "eval teacher-a1 --test wind",
            "unknown test 'wind'; choose from 'standard', 'robot', 'noise', 'gains', 'tracking'",
        ),
        ("eval teacher-a1 --noise 0.2", "--noise belongs to --test noise"),
        ("eval teacher-a1 --test noise --noise 25", "such as 0.25 for 25%, must be a number from 0 to 10, not 25"),
        ("eval teacher-a1 --test noise --terrain flat", "--terrain belongs to --test standard"),
        ("eval teacher-a1 --test noise --env relative_noise=0.1", "this test sets relative_noise itself"),
        ("eval teacher-a1 --test gains --episodes 0", "must be a whole number from 1 to 10000, not 0"),
        (
            "eval rolldrop-a1 --test noise --env observation=legged-gym",
            "make the environment with **policy.env_options",
        ),
        ("bench --suite gpu", "unknown suite 'gpu'; choose from 'environments'"),
        ("check --backend physx", "unknown backend 'physx'"),
        ("check --sim-device cuda:0", "sim_device for mujoco, which runs on the CPU"),
        ("eval teacher-a1 --backend warp --env sim_device=gpu", "unknown sim_device 'gpu'"),
        ("play teacher-a1 --terrain moon", "unknown terrain 'moon'"),
        ("train rolldrop --variant drop", "unknown variant 'drop'; choose from 'roll-drop', 'none', 'erfi'"),
        ("train rolldrop --set roll_drop=1", "roll_drop must be a probability"),
        ("train rolldrop --set hidden=[64]", "two or more"),
        ("train rolldrop --set env.privileged=true", "env.privileged"),
        ("train rolldrop --env terrain=lava", "unknown terrain 'lava'"),
        ("train walker", "choose from 'teacher', 'tert', 'all'"),
        ("train ppo --variant none", "belongs to the kind 'rolldrop'"),
        ("train ppo --teacher teacher-a1", "belongs to the kinds 'tert' and 'rma'"),
        ("--plugin gone.py list", "there is no plugin at"),
        ("train teacher --set env.measured_only=true", "would blind the teacher"),
        ("train teacher --set env.reward=rolldrop", "env.reward"),
        ("study rolldrop --set seeds=0", "seeds must be a whole number"),
        ("study rolldrop --set recipe.hidden=[64]", "two or more"),
        ("study limits tert-a1 --env latency=0", "the sweep sets latency itself"),
        ("eval teacher-a1 --test range --joints", "--joints belongs to --test standard or robot"),
        ("train rma --teacher teacher-a1 --set measured_only=true", "runs its teacher's actor"),
        ("study rolldrop --workers 0", "workers must be a whole number"),
        ("play teacher-a1 --difficulty 3", "difficulty must be a number from 0 to 0.9, not 3"),
        ("play teacher-a1 --video walk.avi", "unknown video type '.avi'; choose from '.gif', '.mp4'"),
        ("play teacher-a1 --video nowhere/walk.gif", "the folder nowhere does not exist"),
        ("train teacher --recipe slow", "unknown recipe 'slow'; choose from 'quick', 'robot', 'zoo', 'study', 'paper'"),
        ("train teacher --set robot=3", "unknown setting 'robot'; choose from 'steps', 'robots'"),
        ("train teacher --set robots", "write it as NAME=VALUE"),
        ("train teacher --set robots=few", "robots"),
        ("train teacher --set robots=999999", "from 1 to 65536, not 999999"),
        ("train teacher --set shaping.pwoer=1", "unknown shaping setting 'pwoer'; choose from 'alive'"),
        ("train teacher --set shaping.clearance=0", "shaping.clearance must be a number"),
        ("train teacher --set env.friction=-1", "friction"),
        ("train teacher --device tpu", "device 'tpu' is not available to this torch; choose from cpu"),
        ("train teacher --resume", "no run to resume in runs/teacher-quick-0"),
        ("train tert", "name the teacher with --teacher"),
        ("train tert --teacher nobody", "no policy 'nobody'"),
        (
            "train tert --teacher teacher-a1 --recipe slow",
            "choose from 'quick', 'robot', 'zoo', 'zoo-window', 'study', 'paper'",
        ),
        (
            "train tert --teacher teacher-a1 --recipe zoo --set width=7",
            "width must be a multiple of twice the 2 heads, not 7",
        ),
        ("train tert --teacher teacher-a1 --set robots=2 --seed -1", "seed must be a whole number"),
        ("train all --set steps=1", "unknown setting 'steps'; choose from 'teacher', 'tert'"),
        ("train all --set tert.widht=8", "unknown tert setting 'widht'"),
        ("train all --set tert.robots=999999", "from 1 to 65536, not 999999"),
        ("train all --set teacher.robots=999999", "from 1 to 65536, not 999999"),
        ("train all --device tpu", "device 'tpu' is not available"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(capsys, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    assert main(command.split()) in (1, 2)
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert not list(tmp_path.iterdir())


def test_check_has_tert_a1_walk_down_stairs_on_warp(tert, monkeypatch):
    monkeypatch.setattr("tert_gym.conformance.checks_for", lambda backend: ["a push replaces the horizontal velocity"])
    printed = tert("check", "--backend", "warp", "--sim-device", "cpu")
    assert all(part in printed for part in ("mujoco-warp", "ok    tert-a1 walks down stairs", "passed 2 of 2"))


def test_check_fails_a_backend_that_is_wrong(monkeypatch, capsys):
    monkeypatch.setattr("tert_gym.conformance.checks_for", lambda backend: ["a push replaces the horizontal velocity"])
    monkeypatch.setattr("tert_gym.backends.mujoco.backend.MujocoBackend.push", lambda *arguments: None)
    monkeypatch.setattr("tert_zoo.policies.Policy.predict", lambda *_, **__: (np.zeros((1, 12)), None))
    assert main(["check"]) == 1
    assert capsys.readouterr().out.count("FAIL") == 2


@pytest.mark.parametrize(("suffix", "shape"), [("gif", (5, 300, 480, 3)), ("mp4", (10, 400, 640, 3))])
def test_play_writes_a_video_that_moves(opengl, tmp_path, backend, suffix, shape):
    video = tmp_path / f"a walk.{suffix}"
    run_python("-m", "tert_zoo", "play", "teacher-a1", "--video", video, "--seconds", "0.4", "--backend", backend)
    frames = iio.imread(video).astype(float)
    assert frames.shape == shape
    assert frames[0].std() > 20
    assert np.abs(frames[-1] - frames[0]).mean() > 1


def test_each_robot_of_a_batch_is_drawn_on_its_own_ground(opengl):
    code = """
import gymnasium, tert_gym
envs = gymnasium.make_vec("TertA1-Mixed-v0", 2, render_mode="rgb_array")
envs.reset(seed=0)
first, second = envs.render()
print(first.shape, first.dtype, (first != second).mean() > 0.1)
envs.close()
"""
    assert run_python("-c", code).strip() == "(400, 640, 3) uint8 True"


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs a virtual display")
def test_play_opens_a_window():
    command = ["xvfb-run", "-a", sys.executable, "-m", "tert_zoo", "play", "teacher-a1", "--seconds", "0.1"]
    done = subprocess.run(command, capture_output=True, text=True, env=HEADLESS)
    assert (done.returncode, done.stderr) == (0, "")
    assert "in 0.1 s" in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is always a display")
@pytest.mark.parametrize(
    ("arguments", "variables", "fix"),
    [([], {}, "tert play --video FILE"), (["--video", "walk.gif"], {"MUJOCO_GL": "disable"}, "apt install libegl1")],
)
def test_rendering_without_a_display_names_the_fix(tmp_path, arguments, variables, fix):
    command = [sys.executable, "-m", "tert_zoo", "play", "teacher-a1", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=HEADLESS | variables, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert fix in done.stderr
