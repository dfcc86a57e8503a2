import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import safetensors.torch
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tert_zoo
from tert_zoo import files
from tert_zoo.settings import override
from tert_zoo.train.ppo_env import TrainingEnv
from tert_zoo.train.recipes.terrain import TEACHER_RECIPES
from tert_zoo.train.run import Run
from tert_zoo.train.start import train
from tests.helpers import contents

TINY = {"robots": 8, "rollout_steps": 8, "steps": 256, "episode_steps": 10}


def tiny(name="quick", **changes):
    return override(TEACHER_RECIPES[name], TINY | changes)


@pytest.mark.parametrize("name", TEACHER_RECIPES)
def test_each_recipe_trains_logs_and_saves(tmp_path, name):
    recipe = tiny(name)
    assert recipe.options().sensor_noise and recipe.options().pushes
    policy = train(recipe, tmp_path / "run", seed=3)
    assert tert_zoo.load(tmp_path / "run/policy").config == policy.config
    assert (policy.config.steps, policy.config.seed, policy.env_options) == (256, 3, {"privileged": True})
    logs = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload()
    assert {"rollout/ep_rew_mean", "rollout/power", "train/approx_kl"} <= set(logs.Tags()["scalars"])


def test_the_paper_recipe_has_the_papers_budget():
    paper = TEACHER_RECIPES["paper"]
    assert (paper.robots * paper.rollout_steps, paper.steps // 98_304, paper.shaping) == (98_304, 20_000, None)
    assert TEACHER_RECIPES["quick"].options().backend == "numba"


def test_a_seed_repeats_a_run(tmp_path):
    weights = [train(tiny(), tmp_path / str(run), seed).state_dict() for run, seed in enumerate((1, 1, 2))]
    same, other = (all(torch.equal(run[key], weights[0][key]) for key in run) for run in weights[1:])
    assert same and not other


def test_ppo_learns_to_track_the_command(tmp_path):
    """Untrained, the robot drifts at well under 0.05 m/s."""
    speeds = []
    changes = {"robots": 64, "rollout_steps": 24, "steps": 150_000, "episode_steps": 300, "last_std": 0.6}
    recipe = tiny(**changes, **{"env.terrain": "flat", "env.command": [0.4, 0, 0], "shaping.cost_ramp": 20})
    train(recipe, tmp_path / "run", report=lambda steps, figures: speeds.append(figures["forward_speed"]))
    assert np.mean(speeds[-10:]) > max(0.15, np.mean(speeds[:10]) + 0.1)


def test_reported_returns_are_not_the_shaped_ones(closing):
    def episode(recipe):
        env = closing(TrainingEnv(recipe))
        env.seed(0), env.reset()
        steps = [env.step(np.zeros((8, 12))) for _ in range(10)]
        return sum(step[1][0] for step in steps), steps[-1][3][0]["episode"]["r"]

    (shaped, reported), (plain, _) = episode(tiny()), episode(tiny(shaping=None))
    assert reported == pytest.approx(plain)
    assert shaped != pytest.approx(plain, rel=0.1)


def test_resuming_restores_the_weights_and_the_optimiser(tmp_path):
    def stop(steps, figures):
        if steps == 192:
            raise KeyboardInterrupt

    run = Run(tmp_path / "run", "teacher")
    with pytest.raises(KeyboardInterrupt):
        train(tiny(), run.folder, checkpoint_seconds=0, report=stop)
    saved, seen = run.checkpoint_file.read_bytes(), []
    assert tert_zoo.load(run.policy_folder).config.steps == 128

    def look(steps, figures):
        seen.append((steps, run.checkpoint_file.read_bytes()))

    train(tiny(), run.folder, resume=True, checkpoint_seconds=0, report=look)
    assert [steps for steps, _ in seen] == [192, 256]
    torch.testing.assert_close(safetensors.torch.load(seen[0][1]), safetensors.torch.load(saved), rtol=0, atol=0)
    updates = 4 * tiny().epochs * tiny().minibatches
    assert safetensors.torch.load_file(run.checkpoint_file)["optimizer.1.step"] == updates


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_keeps_a_whole_checkpoint(tmp_path, how):
    run = Run(tmp_path / "run", "teacher")
    command = [sys.executable, "-m", "tert_zoo", "train", "teacher", "--out", run.folder, "--checkpoint-seconds", "0"]
    settings = [f"--set={name}={value}" for name, value in (TINY | {"steps": 10**8}).items()]
    with subprocess.Popen(
        command + settings,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs inherit an ignored one
    ) as process:
        try:
            while process.poll() is None and not (run.policy_folder / "config.json").exists():
                time.sleep(0.05)
            with pytest.raises(FileExistsError, match="another process is training"), run.opened({}, resume=False):
                pass
            time.sleep(0.3)
        finally:
            process.send_signal(how)
        errors = process.communicate(timeout=60)[1]
    assert "Traceback" not in errors
    assert how == signal.SIGKILL or (process.returncode == 130 and "--resume continues" in errors)
    assert safetensors.torch.load_file(run.checkpoint_file)
    assert tert_zoo.load(run.policy_folder).config.seed == 0
    with run.opened(run.settings(), resume=True):
        assert json.loads(run.settings_file.read_text())["recipe"]["steps"] == 10**8


def test_an_interrupted_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    files.write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr(files.os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        files.write_atomically(tmp_path / "file", b"new")
    assert contents(tmp_path) == {tmp_path / "file": b"old"}


def test_an_existing_run_is_never_overwritten(tmp_path):
    train(tiny(), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match="--resume, or choose another --out"):
        train(tiny(), tmp_path)
    with pytest.raises(ValueError, match=r"other settings \(robots was 8, not 4\)"):
        train(tiny(robots=4), tmp_path, resume=True)
    assert contents(tmp_path) == before


def test_weights_that_are_not_finite_replace_no_checkpoint(tmp_path):
    run, model = Run(tmp_path, "teacher"), torch.nn.Linear(1, 1)
    optimizer = torch.optim.Adam(model.parameters())
    run.save_checkpoint(model, optimizer, {"steps": 1})
    model.weight.data.fill_(torch.nan)
    with pytest.raises(FloatingPointError):
        run.save_checkpoint(model, optimizer, {"steps": 2})
    assert run.load_checkpoint(model, optimizer) == {"steps": 1}
    assert model.weight.isfinite().all()
