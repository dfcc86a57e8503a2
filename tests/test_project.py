"""The README, the examples and the direction of imports."""

import re
from dataclasses import fields

import pytest

import tert_zoo
from tert_gym.config import Options
from tert_gym.rewards.named import PRESETS
from tert_zoo.train.imitation import ImitationSettings
from tests.helpers import ROOT, run_python, run_script


def test_the_readmes_python_runs():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    assert run_python("-c", "\n".join(blocks)).strip() == "True"


def test_the_readmes_gif_is_small():
    assert (ROOT / "docs/stair-down.gif").stat().st_size < 2_000_000


def test_the_environments_page_lists_every_option_and_reward_term():
    page = (ROOT / "docs/environments.md").read_text(encoding="utf-8")
    names = [field.name for field in fields(Options)] + [name for table in PRESETS.values() for name in table]
    assert [name for name in names if f"`{name}`" not in page] == []


@pytest.mark.parametrize("name", tert_zoo.list_policies())
def test_the_zoos_page_gives_each_policys_inputs_commands_and_scores(name):
    page, config = (ROOT / "docs/zoo.md").read_text(encoding="utf-8"), tert_zoo.load(name).config
    (row,) = re.findall(rf"^\| \[`{name}`\].*", page, re.MULTILINE)
    inputs, *commands = (cell.strip() for cell in row.split("|")[2:6])
    assert inputs.startswith(f"{sum(config.observation.values())},")
    assert commands == [
        "0" if low == high == 0 else f"±{high:g}" if low == -high else f"{low:g} to {high:g}"
        for low, high in config.command_range
    ]
    assert all(
        f"{config.scores['all'][key]:{spec}}" in page for key, spec in (("crossed", ".1%"), ("episode_return", ".2f"))
    )


def test_every_example_is_listed_and_run():
    page = (ROOT / "docs/examples.md").read_text(encoding="utf-8")
    tests = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert [
        p.name for p in (ROOT / "examples").glob("*.*py*") if p.name not in page or f"examples/{p.name}" not in tests
    ] == []


def test_the_walking_example():
    assert "crossed: True" in run_script(ROOT / "examples/walk_down_stairs.py")


def test_the_training_example(tmp_path):
    run_script(ROOT / "examples/train_teacher_with_sb3.py", 1, tmp_path)
    assert tert_zoo.load(tmp_path).config.steps == 128 * 24


@pytest.mark.parametrize(("env_id", "inputs"), [("Pendulum-v1", 3), ("TertA1-RollDrop-v0", 196)])
def test_the_rolldrop_example(tmp_path, env_id, inputs):
    assert "return: " in run_script(ROOT / "examples/rolldrop_with_sb3.py", env_id, 1, tmp_path)
    assert list(tert_zoo.load(tmp_path).config.observation.values()) == [inputs]


def test_the_imitation_example(tmp_path):
    run_script(ROOT / "examples/imitate_a1.py", 10, tmp_path)
    assert tert_zoo.load(tmp_path).config.observation == {"proprio": 48}


def test_the_imitation_page_lists_every_setting():
    page = (ROOT / "docs/imitation.md").read_text(encoding="utf-8")
    assert [field.name for field in fields(ImitationSettings) if f"`{field.name}`" not in page] == []
