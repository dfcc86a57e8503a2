"""`tert study rolldrop`, and the result files that the docs rest on."""

import json
import re
import shutil

import pytest

import tert_zoo
from tert_zoo.cli import main
from tert_zoo.study import rolldrop
from tert_zoo.study.rolldrop_claims import tolerated_noise
from tests.helpers import ROOT, contents

TINY = {"seeds": 1, "noise_levels": [0, 0.6], "noise_runs": 1, "tracking_runs": 1}
TINY |= {"recipe.robots": 4, "recipe.rollout_steps": 8, "recipe.steps": 96, "recipe.episode_steps": 9}
TINY |= {"recipe.hidden": [8, 8]}


def study(folder, *flags, **changes):
    settings = [f"--set={name}={value}" for name, value in (TINY | changes).items()]
    return main(["study", "rolldrop", "--out", str(folder), *flags, *settings])


def test_the_study_continues_where_it_stopped_and_refuses_to_mix_settings(tmp_path, monkeypatch, capsys):
    train, calls = rolldrop.train, []

    def stop_in_the_second_run(recipe, folder, seed, device, resume, snapshots):
        calls.append((folder.name, resume))

        def report(steps, figures):
            if len(calls) == 2 and steps == 64:
                raise KeyboardInterrupt

        return train(recipe, folder, seed, resume=resume, checkpoint_seconds=0, report=report, snapshots=snapshots)

    monkeypatch.setattr(rolldrop, "train", stop_in_the_second_run)
    monkeypatch.setattr("tert_zoo.evaluation.rolldrop._TRACKING_STEPS", 3)
    monkeypatch.setattr("tert_zoo.evaluation.rolldrop._SETTLING_STEPS", 1)
    assert study(tmp_path, "--workers=1") == 130
    assert [path.name for path in (tmp_path / "results").iterdir()] == ["roll-drop-0.json"]
    assert study(tmp_path, "--workers=1") == 0
    assert calls[:4] == [("roll-drop-0", False), ("none-0", False), ("none-0", True), ("erfi-0", False)]
    assert "No randomisation" in capsys.readouterr().out
    results = contents(tmp_path / "results")
    assert sorted(path.suffix for path in results) == [".json"] * 15 + [".png"] * 3
    assert json.loads(results[tmp_path / "results/none-0.json"])["curves"]["steps"] == [32, 64, 96]
    snapshots = sorted((tmp_path / "none-0/snapshots").iterdir())
    assert [tert_zoo.load(folder).config.steps for folder in snapshots] == [32, 32, 64, 64, 64]

    assert study(tmp_path, **{"recipe.steps": 128}) == 1
    assert "recipe.steps was 96, not 128" in capsys.readouterr().err
    assert contents(tmp_path / "results") == results

    # A lost result is remade from its finished run, and by a worker process just as by this one.
    monkeypatch.undo()
    lost, remade = tmp_path / "results/erfi-0.json", []
    for workers in (1, 2):
        lost.unlink()
        assert study(tmp_path, f"--workers={workers}") == 0
        remade.append(contents(tmp_path / "results"))
    assert remade[0] == remade[1]
    assert json.loads(lost.read_text())["noise"] == json.loads(results[lost])["noise"]


def test_the_committed_results_match_the_recipe_and_give_the_pages_tables(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(rolldrop, "train", None)  # nothing may be left to train
    results = shutil.copytree(ROOT / "docs/rolldrop", tmp_path / "results")
    assert main(["study", "rolldrop", "--results", str(results), "--workers=1"]) == 0

    def rows(text):
        return {re.sub(r" +", " ", line) for line in text.splitlines() if line.startswith("| ")}

    printed = rows(capsys.readouterr().out)
    assert len(printed) > 15
    assert printed <= rows((ROOT / "docs/rolldrop.md").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("success", "expected"), [((1, 0.9, 0.5), 1.25), ((1, 1, 0.8), 2), ((0.7, 1, 1), 0), ((1, 0.6, 1), 0.5)]
)
def test_tolerated_noise_is_the_first_crossing_of_eighty_percent(success, expected):
    assert tolerated_noise((0, 1, 2), success) == pytest.approx(expected)
