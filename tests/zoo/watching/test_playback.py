import base64
import os
import re
import shutil
import subprocess
import sys

import imageio.v3 as iio
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import tert_zoo
from tert_gym.config import CAMERAS
from tert_zoo.cli import main
from tert_zoo.watching.controls import Controls
from tert_zoo.watching.walker import Walker
from tests.helpers import ROOT, TINY_STUDENT, run_python

# Types into the window, which is under the pointer, and closes it once the last key has had its effect.
TYPIST = """
import subprocess, tert_zoo
from tert_zoo.watching.playback import play

def xdotool(*arguments):
    subprocess.run(["xdotool", *arguments], check=True)

def type_once(done, typed=[]):
    if done > 0.003 and not typed:
        typed.append(xdotool("mousemove", "50", "50", "type", "wwwwwwwwwa"))

def notify(notice):
    print(notice)
    if "sideways" in notice:
        xdotool("key", "Escape")

play(tert_zoo.load("ppo-a1"), "flat", window=True, progress=type_once, notify=notify, resolution=(96, 64))
"""


def test_keys_steer_within_the_trained_range_and_pause_step_slow_and_reset(closing):
    walker, notices = closing(Walker(tert_zoo.load("ppo-a1"), {"terrain": "flat"})), []
    controls = Controls([walker], notices.append)
    for key in "wwwwwe?":
        controls.press(key)
    assert walker.step().transition.view.asked[0].tolist() == [0.85, 0, -0.2]
    assert notices == ["forward speed is limited to 0.85 m/s: the policy trained on 0 to 0.85"]
    for key in "nnm":
        controls.press(key)
    assert [controls.may_step() for _ in range(3)] == [True, True, False] and controls.speed == 0.5
    for key in " r":
        controls.press(key)
    assert controls.may_step() and walker.task.steps[0] == 0 and controls.command[0] == 0.85


@pytest.mark.skipif(not (shutil.which("xvfb-run") and shutil.which("xdotool")), reason="needs a virtual display")
def test_the_window_takes_the_keys():
    variables = {name: value for name, value in os.environ.items() if name != "MUJOCO_GL"}
    command = ["xvfb-run", "-a", sys.executable, "-c", TYPIST]
    done = subprocess.run(command, capture_output=True, text=True, env=variables, timeout=300)
    assert "forward speed is limited to 0.85" in done.stdout, done.stderr


def test_each_camera_shows_the_robot_from_another_side_at_the_asked_size(opengl, tmp_path):
    code = f"""
import gymnasium as gym, numpy as np, tert_gym
frames = []
for camera in {CAMERAS}:
    env = gym.make("TertA1-Flat-v0", render_mode="rgb_array", camera=camera, resolution=(200, 120))
    env.reset(seed=0)
    frames.append(env.render())
    env.close()
np.save({str(tmp_path / "frames.npy")!r}, frames)"""
    run_python("-c", code)
    frames = np.load(tmp_path / "frames.npy")
    assert frames.shape == (4, 120, 200, 3) and len({frame.tobytes() for frame in frames}) == 4
    widths = dict(zip(CAMERAS, (frames.max(axis=3) < 60).any(axis=1).sum(axis=1), strict=True))  # of the dark body
    assert widths["side"] > 1.4 * widths["front"] > 0 and frames[3, 0].std(axis=0).max() < 20  # no sky from the top


def test_play_takes_a_camera_and_a_resolution(opengl, tmp_path):
    flags = ["--camera", "side", "--resolution", "202x90", "--seconds", "0.2"]
    for name in ("walk.mp4", "walk.gif"):
        run_python("-m", "tert_zoo", "play", "ppo-a1", "--video", tmp_path / name, *flags)
        assert iio.imread(tmp_path / name, index=0).shape == (90, 202, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "name a policy"),
        ("ppo-a1 gru-a1", "only --web"),
        ("ppo-a1 --port 1", "--port belongs to --web"),
        ("ppo-a1 --web --video a.gif", "--video does not go with --web"),
        ("ppo-a1 --camera drone", "choose from 'follow'"),
        ("ppo-a1 --resolution big", "WIDTHxHEIGHT"),
        ("ppo-a1 --resolution 9000x9000", "from 16 to 4096"),
        ("ppo-a1 --resolution 2000x2000 --video a.gif", "write an .mp4"),
        ("ppo-a1 --resolution 201x90 --video a.mp4", "an even width"),
        ("--row 1", "go together"),
        ("--replay a.csv --row 1 --seed 2", "--seed does not go with --replay"),
    ],
)
def test_bad_flags_are_named(arguments, message, capsys):
    assert main(["play", *arguments.split()]) == 1 and message in capsys.readouterr().err


def test_the_notebook_runs(opengl, tmp_path):
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", 4)
    (budget,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    tiny = {"teacher.steps": 64, "teacher.robots": 4} | {f"tert.{name}": value for name, value in TINY_STUDENT.items()}
    budget.source += f"\nsettings, episodes, seconds, levels = {tiny}, 1, 0.2, [0]"
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [
        output.data["text/html"]
        for cell in notebook.cells
        for output in cell.get("outputs", ())
        if "text/html" in output.get("data", ())
    ]
    film = base64.b64decode(re.search('base64,([^"]+)', shown[0])[1])
    assert iio.imread(film, extension=".mp4").shape == (5, 400, 640, 3) and "on stair-down" in shown[0]
    assert "mine less tert-a1" in shown[-1] and (tmp_path / "report.html").exists()
