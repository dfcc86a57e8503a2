"""`tert study tert`, its plots of a user's own policy, and the result files that the docs rest on."""

import json
import re
import shutil
from types import SimpleNamespace

import imageio.v3 as iio
import numpy as np
import pytest
import torch

import tert_zoo
from tert_zoo import evaluation
from tert_zoo.cli import main
from tert_zoo.policies.networks.gpt import steps_in_sight
from tert_zoo.study import inspection, tert
from tests.helpers import ROOT, TINY_STUDENT, contents

TINY = {"seeds": 2, "side_seeds": 1, "episodes": 1, "short_episodes": 1, "lengths": [5]}
TINY |= {"length_steps": 40, "length_updates": 4}
TINY |= {"teacher.robots": 4, "teacher.steps": 96} | {f"student.{name}": v for name, v in TINY_STUDENT.items()}


def test_the_study_has_a_teacher_for_each_seed_skips_what_is_done_and_goes_on_without_its_runs(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(tert, "evaluate", lambda policy, **test: evaluation.evaluate(policy, levels=[0], **test))
    for module in (evaluation.standard, inspection):
        monkeypatch.setattr(module, "EPISODE_STEPS", 3)
    results = tmp_path / "results"

    def study(*flags):
        settings = [f"--set={name}={value}" for name, value in TINY.items()]
        return main(
            ["study", "tert", f"--out={tmp_path / 'runs'}", f"--results={results}", "--workers=1", *settings, *flags]
        )

    assert study("--only=rma") == 0
    first = {path: content for path, content in contents(results).items() if path.suffix != ".png"}
    assert {path.name for path in results.glob("*.json")} == {
        f"{group}-{seed}.json" for group in ("teacher", "rma") for seed in (0, 1)
    }
    shutil.rmtree(tmp_path / "runs")
    assert study("--reference=teacher-a1") == 0
    assert first.items() <= contents(results).items()
    assert len(list(results.glob("*.json"))) == 27
    assert {path.name for path in results.glob("*.png")} == {"ablations.png", "curves.png", "length.png"}
    kept = [tert_zoo.load(results / f"teachers/{seed}").fingerprint() for seed in (0, 1)]
    used = [tert_zoo.load(tmp_path / f"runs/{name}/teacher").fingerprint() for name in ("tert-0", "tcn-0", "tert-1")]
    assert used == [kept[0], *kept] and kept[0] != kept[1]
    printed = capsys.readouterr().out
    assert all(
        text in printed for text in ("Standing still", "Reference policy", "[20.43]", "PyBullet", "Window model")
    )
    kinds = {
        run.name: tert_zoo.load(run / "policy").config.architecture["kind"] for run in (tmp_path / "runs").iterdir()
    }
    assert [kinds[f"{name}-0"] for name in ("tcn", "latent", "gru", "no-correction")] == ["tcn", "latent", "gru", "gpt"]
    result = json.loads((results / "tert-0.json").read_text())
    assert {"soft", "flaws", "pybullet"} <= result.keys() and len(result["curve"]) == 6

    assert study("--reference=teacher-a1") == 0
    assert study("--reference=ppo-a1") == 1
    assert "not known to hold the scores of ppo-a1" in capsys.readouterr().err
    assert study("--set=teacher.steps=192") == 1
    assert "recipe.steps was 96, not 192" in capsys.readouterr().err


def test_the_committed_results_match_the_recipes_and_give_the_pages_tables(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(tert, "train", None)  # nothing may be left to train
    results = shutil.copytree(ROOT / "docs/comparison", tmp_path / "results")
    assert main(["study", "tert", "--results", str(results), f"--out={tmp_path / 'runs'}", "--workers=1"]) == 0
    assert not (tmp_path / "runs").exists()

    def rows(text):
        return {re.sub(r" +", " ", line) for line in text.splitlines() if line.startswith("| ")}

    printed = rows(capsys.readouterr().out)
    assert len(printed) > 25
    assert not any(row.startswith("| |") for row in printed), "a long row wrapped"
    assert printed <= rows((ROOT / "docs/comparison.md").read_text(encoding="utf-8"))


@pytest.mark.parametrize("mode", ["stream", "window"])
def test_attention_is_given_by_step_oldest_first(mode):
    """Queries of zero weigh every visible token alike: two for each past step, and one for the present."""
    network = tert_zoo.load(ROOT / "tests/stored/format-1" / mode).network
    steps = steps_in_sight(mode, len(network.blocks), network.context)
    with torch.no_grad():
        for part in network.blocks[0].query_key_value.parameters():
            part[:4] = 0
        weights = network.attention(torch.randn(2, steps, 48), torch.randn(2, steps, 12))
    np.testing.assert_allclose(weights[:, 0, 0], [[0.4, 0.4, 0.2]] * 2, atol=1e-6)
    np.testing.assert_allclose(weights.sum(dim=-1), 1, atol=1e-6)
    assert not np.allclose(weights[:, 1, 0], weights[:, 0, 0], atol=1e-3)


def test_separation_rewards_knowing_the_terrain_and_not_the_episode():
    rng, episodes = np.random.default_rng(0), np.repeat(np.arange(100), 15)
    terrains, noise = np.array(inspection.ROUGH_TERRAINS)[episodes % 5], rng.normal(0, 0.01, (1500, 8))
    by_terrain, by_episode = (noise + rng.normal(size=(100, 8))[rows] for rows in (episodes % 5, episodes))
    assert inspection.separation(inspection.HiddenSamples(by_terrain, terrains, episodes)) == 1
    assert inspection.separation(inspection.HiddenSamples(by_episode, terrains, episodes)) < 0.35


@pytest.mark.parametrize("name", ["rma-a1", "ppo-a1", "gru-a1"])
def test_a_hidden_sample_belongs_to_its_own_episode(monkeypatch, name):
    """Only one robot is told to walk, and the others stand alike."""

    def simulate(policy, plan, env_options):
        seen = np.zeros((len(plan), 48), dtype=np.float32)
        seen[7, 9] = 1
        policy.predict(seen, deterministic=True)
        yield SimpleNamespace(info={"position": np.full((len(plan), 3), 3.0)}), np.ones(len(plan), dtype=bool)

    monkeypatch.setattr(inspection, "_simulate", simulate)
    samples = inspection.sample_hidden_layer(tert_zoo.load(name))
    assert samples.episodes[np.abs(samples.values - samples.values[0]).max(axis=1) > 1e-3].tolist() == [7]


def test_the_plots_work_on_any_policy(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(inspection, "EPISODE_STEPS", 450)
    monkeypatch.setattr(inspection, "_SAMPLES_PER_EPISODE", 5)
    tert_zoo.load("teacher-a1").save(mine := tmp_path / "$my^_^own$")
    for command, policy in (("tsne", mine), ("attention", "tert-a1")):
        assert main(["study", command, str(policy), "--out", str(tmp_path / "plot.png")]) == 0
        assert iio.imread(tmp_path / "plot.png").std() > 10
    assert int(re.search(r"(\d+)% \|\nWrote", capsys.readouterr().out)[1]) > 28
    assert main(["study", "attention", str(mine)]) == 1
    assert "only a Transformer has attention" in capsys.readouterr().err
