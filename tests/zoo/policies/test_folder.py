"""The policy format: what it keeps, and what it refuses."""

import json
import os
import pickle
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch

import tert_zoo
from tert_zoo.policies.folder import FORMAT_VERSION
from tert_zoo.policies.networks import NETWORKS
from tests import released
from tests.helpers import ROOT, contents

STORED = ROOT / "tests/stored"


def reading(**sizes):
    return {"observation": sizes, "observation_order": list(sizes)}


@pytest.fixture
def folder(tmp_path):
    tert_zoo.load("teacher-a1").save(tmp_path / "my policé")
    return tmp_path / "my policé"


@pytest.mark.parametrize(
    "stored", sorted(STORED.glob("format-*/*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_a_stored_policy_still_acts_as_it_did(stored):
    """These folders are as users have them. Never write them again: a new format gets folders of its own."""
    policy, state = tert_zoo.load(stored), None
    for step, expected in enumerate(json.loads((stored / "actions.json").read_text())):
        seen = {key: np.sin(step + np.arange(size)) for key, size in policy.config.observation.items()}
        action, state = policy.predict(seen, state, deterministic=True)
        np.testing.assert_allclose(action, expected, atol=1e-4)


def test_every_kind_of_network_is_stored_in_the_current_format():
    folders = (STORED / f"format-{FORMAT_VERSION}").iterdir()
    assert {tert_zoo.load(folder).config.architecture["kind"] for folder in folders} == set(NETWORKS)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 3}, "format_version 3, and this tert-zoo reads 1 to 2"),
        ({"format_version": None}, "no format_version"),
        ({"architecture": None}, "missing.*architecture"),
        ({"env_options": None}, "missing.*env_options"),
        ({"auto_map": "evil.Model"}, "unknown keys.*auto_map"),
        ({"steps": "many"}, "steps"),
        ({"command_range": [[0, 1]]}, "three entries"),
        ({"architecture": {"kind": "os.system"}}, "unknown architecture kind 'os.system'"),
        ({"architecture": {"kind": "mlp"}}, "missing.*hidden"),
        ({"architecture": {"kind": "mlp", "hidden": [10**6, 10**6]}}, "Missing key"),
        ({"architecture": {"kind": "mlp", "hidden": [10**30]}}, "a layer's width must be"),
        ({"architecture": {"kind": "mlp", "hidden": [1] * 10**5}}, "the number of layers must be"),
        (reading(proprio=48, height_scan=10**12), "size of observation 'height_scan'"),
        (reading(proprio=48, height_scan=255), "cannot read"),
        ({"observation_order": ["proprio"]}, "must list each of"),
        ({"env_options": {"friction": 2}}, "unknown env_options key 'friction'"),
        ({"recipe": {"notes": "x" * 10**6}}, "the limit is 1,000,000"),
    ],
)
def test_a_bad_config_is_named(folder, changes, message):
    config = json.loads((folder / "config.json").read_text()) | changes
    (folder / "config.json").write_text(json.dumps({k: v for k, v in config.items() if changes.get(k, 0) is not None}))
    with pytest.raises(ValueError, match=message):
        tert_zoo.load(folder)


def test_weights_load_strictly(folder):
    path, save = folder / "model.safetensors", safetensors.torch.save
    whole = path.read_bytes()
    weights = safetensors.torch.load(whole)
    for content, message in [
        (save(weights | {"extra": torch.zeros(1)}), "Unexpected key.*extra"),
        (save({k: v for k, v in weights.items() if k != "network.gain"}), "Missing key.*gain"),
        (save(weights | {"log_std": torch.zeros(3)}), "size mismatch for log_std"),
        (save(weights | {"log_std": torch.full((12,), np.nan)}), "'log_std' holds NaN"),
        (save(weights | {"log_std": torch.zeros(12, dtype=torch.int8)}), "'log_std' holds torch.int8"),
        (whole[:-100], "cut short"),
        (pickle.dumps(weights), "not a safetensors file"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            tert_zoo.load(folder)
    os.truncate(path, 10**9 + 1)
    with pytest.raises(ValueError, match="1,000,000,001 bytes, and the limit is 1,000,000,000"):
        tert_zoo.load(folder)
    path.unlink()


def test_a_config_saved_on_windows_loads(folder):
    path = folder / "config.json"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert tert_zoo.load(folder).config == tert_zoo.load("teacher-a1").config


def test_a_save_that_fails_at_its_second_file_leaves_the_earlier_policy_whole(folder, monkeypatch):
    before, calls = contents(folder), iter([lambda: None, lambda: os.close(-1)])
    monkeypatch.setattr(os, "fsync", lambda file: next(calls)())
    with pytest.raises(OSError, match="Bad file"):
        tert_zoo.load("rolldrop-a1").save(folder)
    assert contents(folder) == before


def test_weights_that_would_not_load_are_not_saved(folder):
    before, policy = contents(folder), tert_zoo.load(folder)
    policy.network.body[0].weight.data[0, 0] = 1e6
    with pytest.raises(ValueError, match=r"infinity as torch\.float16"):
        policy.save(folder, half=True)
    assert contents(folder) == before


def test_saving_spares_another_programs_config(tmp_path):
    (tmp_path / "config.json").write_text('{"theme": "dark"}')
    with pytest.raises(FileExistsError, match="not a policy's"):
        tert_zoo.load("teacher-a1").save(tmp_path)
    assert (tmp_path / "config.json").read_text() == '{"theme": "dark"}'


def test_other_env_options_drop_the_scores_that_no_longer_hold():
    assert tert_zoo.load("rolldrop-a1", env_options={"kp": 15}).config.scores
    assert tert_zoo.load("rolldrop-a1", env_options={"kp": 20}).config.scores == {}


@pytest.mark.parametrize("change", ["weights", "rounding"])
def test_scores_are_not_saved_with_other_weights_than_earned_them(tmp_path, change):
    policy = tert_zoo.load("teacher-a1")
    policy.save(tmp_path / "same")
    if change == "weights":
        policy.network.body[0].bias.data += 1
    policy.save(tmp_path / "changed", half=change == "rounding")
    assert [bool(tert_zoo.load(tmp_path / name).config.scores) for name in ("same", "changed")] == [True, False]


@pytest.mark.parametrize(
    ("name", "options"), [("ppo-a1", {"observation": "rolldrop"}), ("teacher-a1", {"privileged": False})]
)
def test_options_under_which_a_policy_cannot_act_are_refused(name, options):
    with pytest.raises(ValueError, match=r"this policy reads \{'proprio': 48.* it would get"):
        tert_zoo.load(name, env_options=options)


def test_sorting_a_configs_keys_changes_no_action_and_format_1_is_refused_until_its_order_is_given(tmp_path):
    def sort_keys(folder, **more):
        config = json.loads((folder / "config.json").read_text()) | more
        (folder / "config.json").write_text(json.dumps(config, sort_keys=True))

    old = shutil.copytree(STORED / "abe2547/policies/normalised", tmp_path / "old")
    policy, expected = tert_zoo.load(old), released.policy_actions(old)
    policy.save(tmp_path / "new")
    sort_keys(tmp_path / "new"), sort_keys(old)
    assert released.policy_actions(tmp_path / "new") == expected
    with pytest.raises(ValueError, match="keys reordered"):
        tert_zoo.load(old)
    sort_keys(old, observation_order=list(policy.config.observation))
    assert released.policy_actions(old) == expected


def test_saving_spares_another_programs_weights(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"a language model")
    with pytest.raises(FileExistsError, match=r"model\.safetensors is not a policy's"):
        tert_zoo.load("teacher-a1").save(tmp_path)
    assert contents(tmp_path) == {tmp_path / "model.safetensors": b"a language model"}


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "policy_1.pt"])
def test_a_git_lfs_pointer_is_called_that(folder, name):
    (folder / name).write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 1234\n")
    with pytest.raises(ValueError, match=r"is a Git LFS pointer.*git lfs pull"):
        tert_zoo.load(folder / name if name.endswith(".pt") else folder)
