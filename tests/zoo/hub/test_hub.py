"""Pull and push, with the real client and the server of hub_server.py."""

import json
import os
import re
import socket
import threading

import numpy as np
import pytest
from huggingface_hub import ModelCard, constants, scan_cache_dir
from markdown_it import MarkdownIt

import tert_zoo
from tert_zoo import zoo
from tert_zoo.cli import main
from tert_zoo.policies import Policy, PolicyConfig
from tests.helpers import ROOT, run_python

SEEN = np.random.default_rng(0).normal(0, 0.3, (3, 196)).astype(np.float32)


def files_of(name, prefix=""):
    return {prefix + path.name: path.read_bytes() for path in (zoo.index.WEIGHTS / name).iterdir()}


def act(policy):
    return policy.predict(SEEN, deterministic=True)[0].tolist()


def pendulum_policy(key="observation"):
    return Policy(PolicyConfig({"kind": "mlp", "hidden": [4]}, {key: 3}, action_bounds=[[-2], [2]]))


@pytest.fixture
def ada(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_ada_secret")


def test_a_pushed_policy_acts_the_same_in_a_new_process_and_then_offline(hub, ada, tmp_path):
    (pinned,) = tert_zoo.push("tert-a1", "ada/walker", replay=False).ids
    np.save(tmp_path / "seen.npy", SEEN[:, :48])
    code = """
import sys, numpy, tert_zoo
print([tert_zoo.load(source).predict(numpy.load("seen.npy"))[0].tolist() for source in sys.argv[1:]])
"""
    expected = tert_zoo.load("tert-a1").predict(SEEN[:, :48])[0].tolist()
    assert json.loads(run_python("-c", code, "ada/walker")) == [expected]
    hub.requests.clear()
    offline = run_python("-c", code, "ada/walker", pinned, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert (json.loads(offline), hub.requests) == ([expected] * 2, [])
    assert len(hub.repos["ada/walker"].files["model.safetensors"]) < 5e6  # still in half precision


def test_a_new_repository_is_private_and_an_old_one_stays_as_it_is(hub, ada, capsys):
    for repo, flags, private in [("walker", [], True), ("walker", ["--public"], True), ("open", ["--public"], False)]:
        assert main(["push", "rolldrop-a1", f"ada/{repo}", "--no-replay", *flags]) == 0
        assert hub.repos[f"ada/{repo}"].private == private
        assert f"which is {'private' if private else 'public'}" in capsys.readouterr().out


def test_only_the_policy_leaves_its_folder_and_its_scores_are_measured_anew(hub, ada, tmp_path):
    policy = tert_zoo.load("teacher-a1")
    policy.config.scores["all"]["episode_return"] = 99.0
    policy.save(tmp_path / "mine")
    (tmp_path / "mine/notes.txt").write_text("private")
    hub.add("ada/walker", {"replay.mp4": b"another policy's", "LICENSE": b"kept"})
    tert_zoo.push(tmp_path / "mine", "ada/walker", episodes=1, replay=False)
    files = hub.repos["ada/walker"].files
    assert set(files) == {"LICENSE", "README.md", "config.json", "model.safetensors"}
    assert not any(str(tmp_path).encode() in content for content in files.values())

    scores, card = tert_zoo.load("ada/walker").config.scores["all"], ModelCard(files["README.md"].decode())
    assert scores["episodes"] == 50
    assert 22 < scores["episode_return"] < 26
    assert {r.metric_type: r.metric_value for r in card.data.eval_results}["speed"] == round(scores["speed"], 4)
    assert (card.data.library_name, card.data.license) == ("tert-zoo", None)
    for part in (f"{scores['episode_return']:.2f}", "--episodes 1", "| 12 to 23 |", "kp 55", "own sensors do not give"):
        assert part in card.text
    (snippet,) = re.findall(r"```python\n(.*?)```", card.text, re.DOTALL)
    exec(snippet, names := {})
    assert names["info"]["is_success"]


def test_the_whole_zoo_goes_in_one_commit_and_a_name_moves_there_by_its_entry_alone(
    hub, ada, tmp_path, monkeypatch, capsys
):
    assert main(["push", "all", "ada/zoo", "--no-replay"]) == 0
    ids = dict(zip(zoo.list_policies(), capsys.readouterr().out.splitlines()[1:], strict=True))
    assert len(hub.repos["ada/zoo"].commits) == 2
    assert all(f"({name}/README.md)".encode() in hub.repos["ada/zoo"].files["README.md"] for name in ids)

    expected, index = act(tert_zoo.load("rolldrop-a1")), json.loads(zoo.index.INDEX.read_text())
    monkeypatch.setattr(zoo.index, "INDEX", tmp_path / "index.json")
    zoo.index.INDEX.write_text(json.dumps(index | {"rolldrop-a1": ids["rolldrop-a1"]}))
    hub.add("ada/zoo", {})  # later commits change nothing
    main(["list"])
    assert "not downloaded yet" in capsys.readouterr().out
    assert act(tert_zoo.load("rolldrop-a1")) == expected
    assert any(request.endswith("rolldrop-a1/model.safetensors") for request in hub.requests)
    hub.requests.clear()
    assert act(tert_zoo.load("rolldrop-a1")) == expected
    main(["list"])
    assert ("not downloaded yet" in capsys.readouterr().out, hub.requests) == (False, [])

    zoo.index.INDEX.write_text(json.dumps({"rolldrop-a1": "ada/zoo:rolldrop-a1@main"}))
    with pytest.raises(ValueError, match="pin it"):
        tert_zoo.load("rolldrop-a1")


def test_every_folder_in_the_wheel_is_in_the_index():
    assert {folder.name for folder in zoo.index.WEIGHTS.iterdir()} <= set(zoo.list_policies())


def test_a_dry_run_writes_the_folder_with_a_replay_and_sends_nothing(hub, opengl, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("tert_zoo.hub.staging._REPLAY_SECONDS", 0.2)
    assert main(["push", "rolldrop-a1", "ada/walker", "--dry-run"]) == 0
    assert "sent nothing" in capsys.readouterr().out
    folder = tmp_path / "runs/hub/walker"
    assert {path.name for path in folder.iterdir()} == {"README.md", "config.json", "model.safetensors", "replay.mp4"}
    assert act(tert_zoo.load(folder)) == act(tert_zoo.load("rolldrop-a1"))
    assert hub.requests == []
    with pytest.raises(FileExistsError, match="already exists"):
        tert_zoo.push("teacher-a1", "ada/walker", dry_run=folder)


def test_the_example_publishes_without_a_replay_where_nothing_renders(hub, ada):
    example = ROOT / "examples/push_and_pull.py"
    printed = run_python(example, "teacher-a1", "ada/walker", env=os.environ | {"MUJOCO_GL": "disable"})
    assert f"ada/walker@{hub.repos['ada/walker'].head} crosses" in printed
    assert not any(b"replay" in content or "replay" in path for path, content in hub.repos["ada/walker"].files.items())


def test_users_text_stays_text(hub, tmp_path):
    description = '---\nlicense: gpl\n---\n# Hi <img src=x onerror="y"> [a](http://b) `c`'
    description += " {{ 1 + 1 }} $$x$$ &amp; é | *d* \\\\(y\\)"
    key = "</td><script>|`x`"
    tert_zoo.push(
        pendulum_policy(key), "ada/p", description=description, env_id="Pendulum-v1", episodes=1, dry_run="out"
    )
    card = ModelCard.load(tmp_path / "out/README.md")
    assert card.data.license is None
    assert card.data.eval_results[0].dataset_name == "Pendulum-v1"
    assert card.data.eval_results[0].metric_value < -100
    inlines = [token.children for token in MarkdownIt().enable("table").parse(card.text) if token.type == "inline"]
    plain = ["".join(part.content for part in parts) for parts in inlines if all(p.type == "text" for p in parts)]
    assert {" ".join(description.split()), key} <= set(plain)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"repo": "walker"}, "not a Hub id"),
        ({"repo": "ada/walker:../up"}, "bad subfolder '../up'"),
        ({"repo": "ada/walker@v1"}, "drop @v1"),
        ({"license": "mit\ngated: true"}, "bad license"),
        ({"description": "x" * 10_001}, "the limit is 10,000"),
        ({"episodes": 0}, "episodes must be"),
        ({"env_id": "Pendulum-v1"}, "takes the standard test"),
        ({"policy": pendulum_policy()}, "give --env-id"),
    ],
)
def test_a_bad_push_is_refused_before_any_request(hub, ada, arguments, message):
    with pytest.raises(ValueError, match=message):
        tert_zoo.push(**{"policy": "teacher-a1", "repo": "ada/walker"} | arguments)
    assert hub.requests == []


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a token"),
        ({"token": "hf_wrong"}, r"\(401\)"),
        ({"token": "hf_bob_secret"}, r"\(403\)"),
        ({"token": "hf_ada_reader"}, "can only read"),
        ({"token": "hf_ada_secret", "license": "apache2"}, "does not take the license 'apache2'"),
    ],
)
def test_what_the_hub_would_refuse_shows_before_any_scoring_and_leaves_no_repository(hub, exists, arguments, message):
    if exists:
        hub.add("ada/walker", {})
    with pytest.raises((PermissionError, ValueError), match=message):
        tert_zoo.push("teacher-a1", "ada/walker", episodes=1, progress=lambda done: pytest.fail("scored"), **arguments)
    assert len(hub.repos) == exists


def test_a_push_into_a_subfolder_gives_the_repository_a_card_only_if_it_has_none(hub, ada):
    tert_zoo.push("teacher-a1", "ada/zoo:stairs", replay=False)
    card = ModelCard(hub.repos["ada/zoo"].files["README.md"].decode())
    assert (card.data.library_name, card.data.license, "(stairs/README.md)" in card.text) == ("tert-zoo", "mit", True)
    hub.add("ada/notes", {"README.md": b"# My notes"})
    tert_zoo.push("teacher-a1", "ada/notes:stairs", replay=False)
    with pytest.raises(FileExistsError, match=r"README\.md of its own"):
        tert_zoo.push("teacher-a1", "ada/notes", replay=False)
    assert hub.repos["ada/notes"].files["README.md"] == b"# My notes"
    hub.add("ada/new", {"README.md": b"---\nlicense: mit\n---\n"})
    tert_zoo.push("teacher-a1", "ada/new", replay=False)


def test_the_cards_snippet_builds_the_gains_that_the_card_names(hub, ada):
    config = PolicyConfig({"kind": "mlp", "hidden": [4]}, {"proprio": 196}, {"observation": "rolldrop"})
    tert_zoo.push(Policy(config), "ada/walker", episodes=1, replay=False)
    card = hub.repos["ada/walker"].files["README.md"].decode()
    exec(re.search(r"```python\n(.*?)obs, info", card, re.DOTALL)[1], names := {})
    assert "kp 55 and kd 0.8" in card
    np.testing.assert_allclose(names["env"].unwrapped.task_options.dynamics_ranges()[2:].mean(axis=1), (55, 0.8))


def test_a_push_spares_another_kind_of_model(hub, ada):
    before = hub.add("ada/bert", {"config.json": b'{"model_type": "bert"}', "model.safetensors": b"weights"})
    with pytest.raises(FileExistsError, match="not a policy"):
        tert_zoo.push("teacher-a1", "ada/bert", replay=False)
    assert hub.repos["ada/bert"].head == before


def test_revisions_and_subfolders_choose_the_policy(hub):
    first = hub.add("ada/zoo", files_of("teacher-a1", "best/"))
    hub.add("ada/zoo", files_of("rolldrop-a1", "best/") | files_of("teacher-a1", "old/v1/"))
    kinds = [
        policy.config.architecture["kind"]
        for policy in (
            tert_zoo.load("ada/zoo:best"),
            tert_zoo.load("hf://ada/zoo", subfolder="best", revision="main"),
            tert_zoo.load("ada/zoo", subfolder="best", revision=first),
            tert_zoo.load(f"ada/zoo:best@{first}"),
            tert_zoo.load("ada/zoo:old/v1"),
        )
    ]
    assert kinds == ["rolldrop"] * 2 + ["teacher"] * 3
    with pytest.raises(FileNotFoundError, match=r"holds no policy.*choose from ada/zoo:best, ada/zoo:old/v1"):
        tert_zoo.load("ada/zoo")
    with pytest.raises(FileNotFoundError, match="no branch, tag or commit 'v9'"):
        tert_zoo.load("ada/zoo:best@v9")
    for source in ("teacher-a1", zoo.index.WEIGHTS / "teacher-a1"):
        with pytest.raises(ValueError, match="belong to a Hub id"):
            tert_zoo.load(source, revision="main")


def test_every_command_takes_a_hub_id(hub):
    hub.add("ada/walker", files_of("teacher-a1"))
    tiny = "robots=2 width=8 pretrain_steps=2 pretrain_updates=1 correct_rounds=0 batch_steps=1"
    for command in (
        "play ada/walker --no-window --seconds 0.1",
        "eval ada/walker --test gains --episodes 1",
        "export ada/walker@main",
        "train tert --teacher ada/walker " + " ".join(f"--set {setting}" for setting in tiny.split()),
    ):
        assert main(command.split()) == 0
    assert sorted(os.listdir()) == ["runs", "walker.onnx"]


@pytest.mark.parametrize("path", ["runs/typo", "./ada/walker", "ada/walker/policy", "logs/model_5.pt", "~/a", "/a/b"])
def test_a_mistyped_path_makes_no_request(hub, tmp_path, path):
    (tmp_path / "runs").mkdir()
    with pytest.raises(FileNotFoundError, match="no policy"):
        tert_zoo.load(path)
    assert hub.requests == []


def test_401_and_404_get_different_advice_and_no_token_is_printed(hub):
    hub.add("ada/walker", files_of("rolldrop-a1"), private=True)
    for token, kind, advice in [
        (None, PermissionError, "hf auth login"),
        ("hf_wrong_secret", PermissionError, "hf auth login"),
        ("hf_bob_secret", FileNotFoundError, "check its spelling"),
        ("hf_bad_secret\n", ConnectionError, "cannot reach"),
    ]:
        with pytest.raises(kind, match=advice) as raised:
            tert_zoo.load(f"ada/walker@{hub.repos['ada/walker'].head}", token=token)
        assert "secret" not in str(raised.value)
        assert raised.value.__suppress_context__
    assert tert_zoo.load("ada/walker", token="hf_ada_secret").config.architecture["kind"] == "rolldrop"


@pytest.mark.parametrize("source", ["ada/walker", "ada/walker@" + "a" * 40])
def test_an_empty_cache_fails_at_once_offline(hub, source):
    with pytest.raises(FileNotFoundError, match="not in the cache"):
        tert_zoo.load(source, local_files_only=True)
    assert hub.requests == []


def test_a_cached_policy_loads_when_the_hub_is_out_of_reach(hub, monkeypatch):
    hub.add("ada/walker", files_of("rolldrop-a1"))
    expected = act(tert_zoo.load("ada/walker"))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert act(tert_zoo.load("ada/walker")) == expected
        with pytest.raises(FileNotFoundError, match="out of reach"):
            tert_zoo.load("ada/other")


@pytest.mark.parametrize("fault", [429, 500, "stall"])
def test_a_cached_policy_loads_when_the_hub_is_busy_or_stalls(hub, monkeypatch, fault):
    hub.add("ada/walker", files_of("rolldrop-a1"))
    expected, never = act(tert_zoo.load("ada/walker")), threading.Event()
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.2)
    hub.faults["/api/models"] = never if fault == "stall" else fault
    assert act(tert_zoo.load("ada/walker")) == expected
    with pytest.raises(FileNotFoundError, match="ReadTimeout" if fault == "stall" else f"the Hub answered {fault}"):
        tert_zoo.load("ada/other")
    never.set()


def test_a_refused_file_is_not_called_missing_from_the_cache(hub):
    hub.add("ada/walker", files_of("rolldrop-a1"))
    hub.faults["model.safetensors"] = 403
    with pytest.raises(PermissionError, match=r"\(403\)"):
        tert_zoo.load("ada/walker")


def test_each_policy_of_a_repository_loads_offline_from_the_last_commit_that_it_was_cached_at(hub):
    def kind(source, **arguments):
        return tert_zoo.load(source, **arguments).config.architecture["kind"]

    oldest = hub.add("ada/zoo", files_of("ppo-a1", "b/"))
    hub.add("ada/zoo", files_of("teacher-a1", "b/"))
    assert kind("ada/zoo:b") == "teacher"
    hub.add("ada/zoo", files_of("rolldrop-a1", "a/") | files_of("teacher-a1", "b/"))
    assert [kind("ada/zoo:a"), kind(f"ada/zoo:b@{oldest}")] == ["rolldrop", "stacked"]
    assert [kind(f"ada/zoo:{name}", local_files_only=True) for name in "ab"] == ["rolldrop", "teacher"]
    assert scan_cache_dir(constants.HF_HUB_CACHE).warnings == []


def test_foreign_or_oversized_weights_are_never_downloaded(hub):
    hub.add("ada/bert", {"config.json": b'{"model_type": "bert"}', "model.safetensors": b"weights"})
    with pytest.raises(ValueError, match=r"ada/bert holds no policy.*no format_version"):
        tert_zoo.load("ada/bert")
    hub.add("ada/walker", files_of("rolldrop-a1"))
    hub.claimed_sizes["model.safetensors"] = 10**11
    with pytest.raises(ValueError, match="100,000,000,000 bytes, and the limit is 1,000,000,000"):
        tert_zoo.load("ada/walker")
    assert not any("safetensors" in request for request in hub.requests)
