import itertools
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tert_zoo.benchmark import quick, recipes, width
from tert_zoo.benchmark.environments import benchmark_environments
from tert_zoo.benchmark.fidelity import benchmark_fidelity
from tert_zoo.benchmark.policies import benchmark_policies
from tert_zoo.benchmark.scale import benchmark_task_code
from tert_zoo.cli import main
from tests.helpers import ROOT, TINY_STUDENT


def test_the_benchmark_reports_its_ratios():
    figures = {figure.name: figure.value for figure in benchmark_environments(robots=4, scale=(2, 3), rounds=1)}
    for part in ("Physics", "Whole environment"):
        ours, mujoco, _ = (figures[f"{part}, one core: {name}"] for name in ("numba", "mujoco", "pybullet"))
        assert figures[f"{part}: numba's speed"] == pytest.approx(mujoco / ours)
    assert figures["Physics, one core: numba"] < figures["Whole environment, one core: numba"]
    stream, window, ratio, _, alone, exported, gain = (f.value for f in benchmark_policies(batch=2, rounds=1))
    assert (ratio, gain) == pytest.approx((window / stream, alone / exported))


def test_the_scale_benchmark_reports_its_ratios():
    physics, task, ratio, trip, share = (figure.value for figure in benchmark_task_code(robots=4, rounds=1))
    assert task > 0
    assert (ratio, share) == pytest.approx((physics / task, 100 * trip / task))


@pytest.mark.parametrize("kind", ["ppo", "rma", "rolldrop"])
def test_the_recipe_benchmark_projects_the_whole_run(kind, monkeypatch):
    """With a clock that ticks an hour at each report."""
    monkeypatch.setattr(recipes, "time", SimpleNamespace(perf_counter=itertools.count(step=3600).__next__))
    recipe = replace(recipes.PAPER_RECIPES[kind], robots=2, **({} if kind == "rma" else {"rollout_steps": 4}))
    hours, gigabytes = (figure.value for figure in recipes.measure_recipe(kind, recipe, "cpu"))
    assert hours == (recipe.correct_steps / 2 + recipe.correct_updates if kind == "rma" else recipe.steps / 8)
    assert gigabytes > (20 if kind == "rma" else 0.1)


def test_the_width_table_has_a_column_for_each_size(monkeypatch, capsys):
    for name, value in {"SIZES": (1, 3), "POLICIES": ("ppo-a1",), "COMMANDS": {"list": "list"}}.items():
        monkeypatch.setattr(width, name, value)
    assert main(["bench", "--suite=width", "--rounds=1"]) == 0
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in capsys.readouterr().out.splitlines()]
    assert rows[0] == ["Measure", "1 robot", "3 robots", "Unit"]
    names = {row[0] for row in rows if row}
    assert {*(f"Step: {name}" for name in width.FEATURES), "Reset: numba", "ONNX: ppo-a1", "tert list"} <= names


def test_the_teacher_walks_on_our_engine_as_it_does_on_mujoco(monkeypatch):
    monkeypatch.setattr("tert_zoo.zoo.list_policies", lambda: ["teacher-a1"])
    crossed, our_crossed, power, our_power = (figure.value for figure in benchmark_fidelity())
    assert our_crossed == pytest.approx(crossed, abs=3) and our_power == pytest.approx(power, rel=0.15)


def test_the_quick_benchmark_trains_and_scores_each_seed(monkeypatch):
    tiny = {"teacher.steps": 64, "teacher.robots": 4} | {f"tert.{name}": value for name, value in TINY_STUDENT.items()}
    scores = SimpleNamespace(crossed=0.5, episode_return=7)
    monkeypatch.setattr(quick, "SEEDS", (3,))
    monkeypatch.setattr(quick, "COMMAND", [*quick.COMMAND, *(f"--set={name}={value}" for name, value in tiny.items())])
    monkeypatch.setattr(quick, "run_python", lambda arguments, folder: 10 + main(arguments[2:]))
    monkeypatch.setattr(quick, "evaluate", lambda policy, backend: {"all": scores} if policy.config.seed == 3 else None)
    assert [figure.value for figure in quick.benchmark_quick()] == [10, 50, 7, 50, 7]


def test_bench_times_another_clone(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr("tert_zoo.benchmark.against._CASES", {"Two": ("step", "TertA1-Flat-v0", 2, 1, {})})
    monkeypatch.setattr("tert_zoo.benchmark.against._COMMANDS", {"Start": ["-c", "open('tert_gym/env.py')"]})
    assert main(["bench", f"--against={ROOT}", "--rounds=1", "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert [(figure["name"], figure["value"] > 0) for figure in figures] == [("Two", True), ("Start", True)]
    assert main(["bench", f"--against={tmp_path}"]) == 1
