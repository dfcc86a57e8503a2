"""Imports run one way, and the quick commands load nothing heavy."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest

from tests.helpers import ROOT, run_python

# From the bottom up. Each imports only from those before it.
LAYERS = {
    "tert_gym": "errors checks compiling records robot registry array_conversion terrain state observations rewards "
    "backends config task conformance viewer env vector_env",
    "tert_zoo": "files settings steering threads devices ranks rendezvous policies sb3 evaluation train interop zoo "
    "deploy sim_robot watching training hub study benchmark cli __main__",
}
HEAVY = ["torch", "mujoco", "pybullet", "warp", "numba", "stable_baselines3", "huggingface_hub", "onnxruntime"]


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


@pytest.fixture(scope="module")
def imports():
    """Each of our modules, and all that it imports, inside functions too."""
    paths = {name_of(path): path for package in LAYERS for path in (ROOT / package).rglob("*.py")}
    found = defaultdict(set)
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                found[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                found[module] |= {name if name in paths else node.module for name in inner}
    return found


@pytest.mark.parametrize("package", LAYERS)
def test_each_subject_imports_only_those_below_it(imports, package):
    level = {f"{package}.{name}": index for index, name in enumerate(LAYERS[package].split())}

    def subject(module):
        return ".".join(module.split(".")[:2])

    inside = [(user, used) for user in imports for used in imports[user] if {user[:9], used[:9]} == {f"{package}."}]
    assert len(inside) > 50
    assert [(user, used) for user, used in inside if level[subject(used)] > level[subject(user)]] == []


def test_no_modules_import_each_other(imports):
    TopologicalSorter(imports).prepare()


def test_only_backends_and_the_viewer_import_engines_and_nothing_in_tert_gym_imports_torch(imports):
    def importers(library):
        users = (user for user in imports if any(used.split(".")[0] == library for used in imports[user]))
        return {user.removeprefix("tert_gym.") for user in users if user.startswith("tert_gym")}

    assert importers("stable_baselines3") == importers("tert_zoo") == set()
    assert importers("torch") == importers("isaacgym") == {"backends.isaacgym.worker"}  # in its own process
    assert "backends.isaacgym.worker" not in importers("tert_gym")
    assert importers("mujoco") == {"backends.mujoco.backend", "backends.mujoco.model", "viewer.camera"}
    assert importers("warp") == {"backends.warp.backend", "backends.warp.kernels"}
    assert importers("pybullet") == {"backends.pybullet"}


@pytest.mark.parametrize(
    ("command", "shown"), [("--help", "--plugin"), ("--version", "tert-zoo 0."), ("list", "tert-a1")]
)
def test_quick_commands_load_neither_torch_nor_a_simulator(command, shown):
    code = f"import sys, tert_zoo.cli as cli; cli.main([{command!r}]); print([m for m in {HEAVY} if m in sys.modules])"
    output = run_python("-c", code)
    assert shown in output and output.endswith("[]\n")


def test_the_documented_paths_are_there_after_a_bare_import():
    names = "tert_zoo.evaluation.Scores, tert_zoo.policies.PolicyConfig, tert_zoo.hub.publish.Published"
    code = f"import tert_gym, tert_zoo; {names}, tert_gym.config.Options; from tert_zoo import *; print(train_policy)"
    assert "train_policy" in run_python("-c", code)
