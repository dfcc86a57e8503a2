import csv
import json

import numpy as np
import pytest
from scipy import stats

import tert_zoo
from tert_zoo.cli import main
from tert_zoo.evaluation.differences import of_means, of_shares
from tert_zoo.evaluation.episode_table import read_replay
from tert_zoo.evaluation.results import ending_of
from tert_zoo.watching.playback import play

FORMULA = "=HYPERLINK(1)<script>alert(1)</script>é"


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    policies = {"gru-a1": tert_zoo.load("gru-a1"), FORMULA: tert_zoo.load("rolldrop-a1")}
    found = tert_zoo.compare(
        policies, "robot", "validation", terrains=["stair-down", "soft"], episodes=3, levels=[2, 9]
    )
    found.write_csv(path := tmp_path_factory.mktemp("compared") / "episodes.csv")
    return found, path


def test_policies_meet_the_same_episodes_and_the_rows_make_the_scores(compared):
    first, second = compared[0].episodes.values()
    for a, b in zip(first, second, strict=True):
        assert (a.terrain, a.level, a.number) == (b.terrain, b.level, b.number)
        assert [name for name in a.drawn if a.drawn[name] != b.drawn[name]] == ["kp", "kd"]
    assert len({row.drawn["friction"] for row in first}) == 12 and max(row.drawn["latency"] for row in first) > 0
    scores, gaps = compared[0].scores, compared[0].differences[FORMULA]
    assert list(scores[FORMULA]) == list(gaps) == ["stair-down", "all", "soft"]
    assert scores[FORMULA]["all"].falls == np.mean([row.seconds < 20 for row in second[:6]]) > 0
    assert gaps["all"]["power"].mean == pytest.approx(scores[FORMULA]["all"].power - scores["gru-a1"]["all"].power)


def test_the_intervals_are_students_and_cover_a_true_difference_of_shares():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 7))
    assert of_means(second - first).interval == pytest.approx(
        tuple(stats.ttest_rel(second, first).confidence_interval())
    )
    assert of_means(np.ones(1)).interval is None and not of_shares(np.zeros(50)).is_clear
    intervals = [of_shares(rng.choice([-1, 0, 1], 200, p=[0.02, 0.92, 0.06])).interval for _ in range(2000)]
    assert np.mean([low <= 0.04 <= high for low, high in intervals]) == pytest.approx(0.95, abs=0.02)


def test_a_fall_is_named_by_which_way_gravity_points():
    downs = [(0, 0.2, -0.98), (0, -0.8, -0.6), (0.1, 0.2, 0.97), (0.7, 0, -0.7), (-0.7, 0, -0.7)]
    assert [ending_of(False, True, False, np.array(down)) for down in downs] == [
        *("fell on its belly", "rolled over", "rolled over", "pitched forward", "pitched backward")
    ]


def test_every_fall_replays_exactly(compared):
    found, path = compared
    rows = [(number, row) for number, row in enumerate(found.episodes["gru-a1"], 1) if row.falls]
    assert len(rows) > 1
    for number, row in rows:
        replay = read_replay(path, number)
        outcome = play(found.policies["gru-a1"], row.terrain, replay=replay, **replay.options)
        assert (outcome.ending, outcome.episode_return) == (row.ending, pytest.approx(row.episode_return, abs=1e-9))
        assert (outcome.seconds, outcome.power) == pytest.approx((row.seconds, row.power), abs=1e-9)


def test_no_text_is_a_formula_and_a_spreadsheets_copy_reads_the_same(compared, tmp_path):
    header, *rows = csv.reader(compared[1].read_text("utf-8-sig").splitlines())
    assert rows[-1][1] == f"'{FORMULA}" and {"friction", "com_offset_z", "ending"} < set(header)

    def saved(encoding="utf-8", **dialect):
        with (path := tmp_path / "saved.csv").open("w", newline="", encoding=encoding) as file:
            csv.writer(file, **dialect).writerows([header, *rows[::-2], []])
        return path

    assert read_replay(saved(quoting=csv.QUOTE_ALL), 24) == read_replay(compared[1], 24)
    assert read_replay(saved(), 24).policy == FORMULA
    for row, options, cause in (
        (23, {}, "no line has 23"),
        (24, {"delimiter": ";"}, "semicolons"),
        (24, {"encoding": "cp1252"}, "UTF-8"),
    ):
        with pytest.raises(ValueError, match=cause):
            read_replay(saved(**options), row)


def test_the_report_stands_alone_keeps_names_as_text_and_fits_a_phone(compared, browser, tmp_path):
    compared[0].write_report(path := tmp_path / "report.html", "tert eval '<b>'")
    page, events = browser.new_page(viewport={"width": 360, "height": 700}), []
    for name in ("request", "dialog", "console"):
        page.on(name, lambda event: events.append(event))
    page.goto(path.as_uri())
    assert len(events) == 1 and page.locator("script").count() == 0
    assert f"{FORMULA} less gru-a1" in page.inner_text("body") and page.inner_text("pre") == "tert eval '<b>'"
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    failures = sum(not row.crossed for rows in compared[0].episodes.values() for row in rows)
    assert page.get_by_role("img", name="Where episodes failed").locator("circle").count() == failures
    assert page.get_by_role("img", name="Footfalls").first.locator("rect").count() > 16


def test_eval_compares_and_play_replays(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    command = "eval ppo-a1 gru-a1 --terrain flat --episodes 2 --max-level 0 --env max_episode_steps=30"
    assert main([*command.split(), "--csv=e.csv", "--report=r.html"]) == 0
    assert "gru-a1 less ppo-a1" in capsys.readouterr().out and f"tert {command}" in (tmp_path / "r.html").read_text()
    assert main([*command.split(), "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["differences"]["gru-a1"]["all"]["speed"]["interval"]) == 2
    assert main(["play", "--replay=e.csv", "--row=4", "--no-window"]) == 0
    assert capsys.readouterr().out.endswith("It stopped short, as in the test\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ppo-a1 ppo-a1", "named twice"),
        ("ppo-a1 gru-a1 --test noise", "a second policy belongs to --test standard or robot"),
        ("ppo-a1 --report nowhere/r.html", "does not exist"),
        ("ppo-a1 --csv e.xlsx", "must end in .csv"),
        ("ppo-a1 rolldrop-a1 --env observation=legged-gym", "rolldrop-a1: observation"),
    ],
)
def test_bad_input_is_refused_before_the_wait(arguments, message, capsys):
    assert main(["eval", *arguments.split()]) == 1 and message in capsys.readouterr().err
