"""Nothing that we did not write, or that took time to make, is replaced unless the user named that file."""

import json
import shutil

import matplotlib.figure  # noqa: F401  it keeps a cache in the home folder, so it comes before that is moved
import pytest

import tert_zoo
from tert_zoo.cli import main
from tert_zoo.train import start
from tests import released
from tests.helpers import ROOT, contents
from tests.zoo.train.test_training import tiny

STORED = ROOT / "tests/stored/abe2547/runs"
TINY = ["--set=robots=8", "--set=steps=192"]


@pytest.fixture
def refused(capsys, tmp_path, monkeypatch):
    """Runs a command that must fail and change no file, and returns its message."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    def run(*arguments):
        before = contents(tmp_path)
        assert main(list(map(str, arguments))) == 1
        assert contents(tmp_path) == before
        return capsys.readouterr().err

    return run


def finished(kind, folder):
    run = shutil.copytree(STORED / kind, folder / kind)
    assert main(["train", kind, f"--out={run}", "--resume"]) == 0
    return run


def test_a_tilde_means_the_home_folder_to_every_flag(refused, tmp_path):
    assert main(["train", "teacher", "--out=~/run", *TINY]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert "already exists" in refused("train", "teacher", "--out=~/run", "--seed=1", *TINY)
    with pytest.raises(FileExistsError):
        start.train(tiny(), "~/run")
    assert f"{tmp_path}/home/no" in refused("play", "teacher-a1", "--video=~/no/walk.gif")
    assert f"{tmp_path}/home/no" in refused("study", "attention", "tert-a1", "--out=~/no/plot.png")


@pytest.mark.parametrize("kind", ["teacher", "rolldrop", "tert", "all"])
def test_resuming_without_the_checkpoint_keeps_the_policy(refused, tmp_path, kind):
    run = finished(kind, tmp_path)
    (released.final_policy(run).parent / "checkpoint.safetensors").unlink()
    assert "is gone, so training would start from nothing" in refused("train", kind, f"--out={run}", "--resume")


def test_resuming_keeps_a_policy_that_is_ahead_of_the_checkpoint_or_is_anothers(refused, tmp_path):
    run = finished("teacher", tmp_path)
    shutil.copy(STORED / "teacher/checkpoint.safetensors", run)
    assert "it has 32 steps, and the checkpoint only 16" in refused("train", "teacher", f"--out={run}", "--resume")
    tert_zoo.load("teacher-a1").save(run / "policy")
    assert "does not come from this run" in refused("train", "teacher", f"--out={run}", "--resume")


def test_a_students_run_needs_only_its_own_copy_of_the_teacher_and_deletes_only_its_own_data(tmp_path):
    run = shutil.copytree(STORED / "all", tmp_path / "all")
    shutil.rmtree(run / "teacher")
    (run / "tert/data/notes.txt").write_text("mine")
    assert main(["train", "all", f"--out={run}", "--resume"]) == 0
    assert ([path.name for path in (run / "tert/data").iterdir()], (run / "teacher").exists()) == (["notes.txt"], False)


@pytest.mark.parametrize("change", ["gains", "scaling"])
def test_resuming_refuses_a_teacher_that_differs_in_more_than_its_parameters(refused, tmp_path, change):
    run = shutil.copytree(STORED / "tert", tmp_path / "tert")
    teacher = tert_zoo.load(run / "teacher", env_options={"kp": 20} if change == "gains" else {})
    teacher.network.gain *= 2 if change == "scaling" else 1
    teacher.save("other")
    assert "another teacher" in refused("train", "tert", f"--out={run}", "--resume", "--teacher=./other")
    assert main(["train", "tert", f"--out={run}", "--resume", f"--teacher={STORED / 'tert/teacher'}"]) == 0


def test_of_two_runs_that_start_together_the_loser_writes_nothing(tmp_path, monkeypatch):
    """The second starts, and must be turned away, at the moment that the first is about to write its settings."""
    from tert_zoo.train import run

    write, outcomes = run.write_atomically, []

    def start_another(path, content):
        monkeypatch.setattr(run, "write_atomically", write)
        outcomes.append(main(["train", "teacher", f"--out={tmp_path}", "--seed=2", *TINY]))
        write(path, content)

    monkeypatch.setattr(run, "write_atomically", start_another)
    outcomes.append(main(["train", "teacher", f"--out={tmp_path}", "--seed=1", *TINY]))
    assert outcomes == [1, 0]
    assert (
        json.loads((tmp_path / "run.json").read_text())["seed"] == tert_zoo.load(tmp_path / "policy").config.seed == 1
    )


def test_a_study_spares_a_policy_in_the_place_of_its_teacher(refused):
    tert_zoo.load("teacher-a1").save("res/teachers/0")
    tiny_study = ["--only=teacher", "--set=teacher.robots=4", "--set=teacher.steps=96", "--set=episodes=1"]
    assert "res/teachers/0 is not this study's teacher" in refused("study", "tert", "--results=res", *tiny_study)


@pytest.mark.parametrize(
    ("study", "folder", "picture"), [("tert", "comparison", "tsne"), ("rolldrop", "rolldrop", "training")]
)
def test_a_study_spares_a_picture_that_it_did_not_draw(refused, study, folder, picture):
    shutil.copytree(ROOT / "docs" / folder, "res")
    shutil.copy(ROOT / "docs/stair-down.gif", f"res/{picture}.png")
    assert f"{picture}.png is not marked as a study's plot" in refused("study", study, "--results=res")


@pytest.mark.parametrize("command", ["attention", "tsne"])
def test_a_default_picture_is_never_replaced(refused, tmp_path, command):
    (tmp_path / f"{command}.png").write_bytes(b"another policy's")
    assert f"{command}.png already exists" in refused("study", command, "tert-a1")
