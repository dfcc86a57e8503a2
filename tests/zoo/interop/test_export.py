import json
import os

import numpy as np
import onnx
import pytest

import tert_zoo
from tert_gym import robot
from tert_zoo.cli import main
from tert_zoo.interop import export
from tert_zoo.interop.onnx_policy import OnnxPolicy
from tert_zoo.policies import Policy, PolicyConfig
from tests.helpers import ROOT, run_python, run_script


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Gives the file of a shipped policy, alone in its folder."""
    paths = {}

    def get(name):
        if name not in paths:
            paths[name] = tmp_path_factory.mktemp("exporté ") / "policy.onnx"
            assert main(["export", name, "--out", str(paths[name])]) == 0
        return paths[name]

    return get


@pytest.mark.parametrize("count", [1, 7])
@pytest.mark.parametrize("name", tert_zoo.list_policies())
def test_the_file_matches_predict_along_a_walk_with_a_reset(exported, make_task, name, count):
    policy, file = tert_zoo.load(name), OnnxPolicy(exported(name).read_bytes())
    task = make_task(count, **policy.env_options | {"privileged": True})
    observation, state, file_state = task.reset()[0], None, None
    for step in range(100):
        starts = (np.arange(count) % 2 == 0) & (step == 65)
        seen = {key: value * np.float32(30 if step == 90 else 1) for key, value in observation.items()}  # so, clipped
        expected, state = policy.predict(seen, state, starts, deterministic=True)
        action, file_state = file.predict(seen, file_state, starts)
        np.testing.assert_allclose(action, expected, rtol=0, atol=1e-4)
        observation = task.step(expected).observation


def test_the_file_stands_alone_describes_the_robot_and_names_no_folder(exported):
    path = exported("rolldrop-a1")
    assert list(path.parent.iterdir()) == [path]
    assert str(ROOT).encode() not in path.read_bytes()
    onnx.checker.check_model(model := onnx.load(path), full_check=True)
    assert model.ir_version == 8  # onnxruntime 1.17 and older refuse 10
    metadata = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    assert [metadata[key] for key in ("kp", "kd", "action_scale", "control_hz")] == [15, 1, 0.25, 50]
    assert (metadata["joint_names"][3], metadata["default_pose"]) == ("FR_hip", robot.DEFAULT_POSE.tolist())
    command = metadata["observation_layout"][-1]
    assert [command[key] for key in ("name", "start", "size", "scale")] == ["command", 193, 3, [4, 5, 3]]


def test_the_example_descends_the_stairs_without_torch(exported):
    code = "import runpy, sys; sys.modules['torch'] = None; del sys.argv[0]; runpy.run_path(sys.argv[0])"
    assert "crossed: True" in run_python("-c", code, ROOT / "examples/run_onnx.py", exported("tert-a1"))


def test_the_exporting_example(tmp_path):
    assert "control_hz: 50" in run_script(ROOT / "examples/export_onnx.py", "teacher-a1", tmp_path / "a.onnx")


def small_policy():
    bounds = [[[-0.1, -9]], [[0.1, 9]]]
    architecture = {"kind": "mlp", "hidden": [8], "input_clip": 2}
    return Policy(PolicyConfig(architecture, {"grid": [2, 3]}, indices=[4, 0], action_bounds=bounds))


def test_a_policy_for_another_task_keeps_its_shapes_indices_and_bounds(tmp_path):
    tert_zoo.export_onnx(policy := small_policy(), tmp_path / "a.onnx")
    seen = {"grid": np.random.default_rng(0).normal(0, 3, (50, 2, 3)).astype(np.float32)}
    action, _ = OnnxPolicy((tmp_path / "a.onnx").read_bytes()).predict(seen, None, np.zeros(50, dtype=bool))
    np.testing.assert_allclose(action, policy.predict(seen, deterministic=True)[0], atol=1e-5)
    assert "kp" not in {entry.key for entry in onnx.load(tmp_path / "a.onnx").metadata_props}


@pytest.mark.parametrize("fault", ["disk", "mismatch"])
def test_a_failed_export_leaves_the_earlier_file_whole(tmp_path, monkeypatch, fault):
    (path := tmp_path / "a.onnx").write_bytes(b"earlier")
    if fault == "disk":
        monkeypatch.setattr(os, "fsync", lambda file: os.close(-1))
    else:
        monkeypatch.setattr(export.OnnxPolicy, "predict", lambda *arguments: (np.full((3, 1, 2), 99), None))
    with pytest.raises((OSError, RuntimeError), match=r"Bad file|differs from predict"):
        tert_zoo.export_onnx(small_policy(), path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"earlier")


def test_the_default_name_never_replaces_a_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    small_policy().save("run/policy")
    (tmp_path / "policy.onnx").write_bytes(b"another run's")
    assert main(["export", "run/policy"]) == 1
    assert "policy.onnx already exists" in capsys.readouterr().err
