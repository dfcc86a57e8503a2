import io
import runpy
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import numpy as np

from tert_gym.config import Options

ROLLDROP_LAYOUT = Options(observation="rolldrop").layouts()["proprio"]
SCALE, SLICES = ROLLDROP_LAYOUT.scale, ROLLDROP_LAYOUT.slices
MIRRORS = {key: layout.mirror() for key, layout in Options(privileged=True).layouts().items()}
ROOT = Path(__file__).parent.parent
PLUGIN = str(ROOT / "tests/plugin.py")
SENSES = ["angular_velocity", "gravity", "command", "joint_offsets", "joint_velocities", "last_action", "feet_down"]
OWN_TASK = {"terrain": {"gaps": 1, "stair-up": 1}, "reward_weights": {"roll": -2.0, "torque": 0}, "observation": SENSES}
# Folds the legs right up, which lays the trunk on the ground.
COLLAPSE = np.tile([0.0, 4.0, -4.0], 4) + np.array([4, 0, 0, -4, 0, 0] * 2)
TINY_STUDENT = {"robots": 4, "episode_steps": 6, "width": 16, "batch_steps": 40}
TINY_STUDENT |= {"pretrain_steps": 40, "pretrain_updates": 3, "pretrain_rounds": 1}
TINY_STUDENT |= {"correct_steps": 80, "correct_updates": 4, "correct_rounds": 2}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def seed_all(task, seed):
    for index in range(task.count):
        task.seed(index, np.random.default_rng(seed + index))
    return task


def hold(task, steps, action=0.0):
    """Repeat one action, and return the last result."""
    for _ in range(steps):
        result = task.step(np.broadcast_to(action, (task.count, 12)))
    return result


def run_python(*arguments, **options):
    """The output of a fresh interpreter, which must succeed."""
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_script(path, *arguments):
    """The output of a script, run as __main__ in this process, which has torch loaded already."""
    with patch.object(sys, "argv", [str(path), *map(str, arguments)]), redirect_stdout(io.StringIO()) as output:
        runpy.run_path(str(path), run_name="__main__")
    return output.getvalue()
