"""What the released commit gave and stored still holds. Mend the code, and never the files under tests/stored."""

import json
import shutil

import numpy as np
import pytest
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecFrameStack

import tert_zoo
from tert_zoo.cli import main
from tests import released
from tests.helpers import ROOT

STORED = ROOT / "tests/stored/abe2547"
ACTIONS = json.loads((STORED / "actions.json").read_text())
# The options of each archive's environment.
MODELS = {
    "rolldrop": {"observation": "rolldrop", "kp": 15, "kd": 1},
    "teacher": {"privileged": True},
    "tuned-teacher": {"privileged": True},
    "tuned-rolldrop": {"observation": "rolldrop", "kp": 15, "kd": 1},
    "tuned-stacked": {},
    "tuned-gru": {},
}


@pytest.mark.parametrize("name", ["standard", *released.EPISODES])
def test_a_seed_gives_the_episodes_that_it_gave(name):
    given = released.standard_test_starts() if name == "standard" else released.episodes(name)
    with np.load(STORED / "episodes.npz") as stored:
        np.testing.assert_allclose(given, stored[name], rtol=1e-3, atol=1e-3)


def test_a_converted_policy_acts_as_it_did():
    acted = released.policy_actions(STORED / "policies/normalised")
    np.testing.assert_allclose(acted, ACTIONS["policies/normalised"], atol=1e-6)


@pytest.mark.parametrize("kind", released.RUNS)
def test_an_interrupted_run_ends_where_it_would_have(tmp_path, kind):
    run, (stopped, ended) = shutil.copytree(STORED / "runs" / kind, tmp_path / kind), ACTIONS[f"runs/{kind}"]
    np.testing.assert_allclose(released.policy_actions(released.final_policy(run)), stopped, atol=1e-5)
    assert main(["train", kind, f"--out={run}", "--resume"]) == 0
    moved = np.abs(np.subtract(ended, stopped)).max()
    np.testing.assert_allclose(released.policy_actions(released.final_policy(run)), ended, atol=0.05 * moved)


@pytest.mark.parametrize("name", MODELS)
def test_an_sb3_archive_acts_as_it_did_converts_and_goes_on_learning(closing, name):
    env = closing(tert_zoo.make_vec_env("TertA1-Flat-v0", 2, seed=0, **MODELS[name]))
    env = VecFrameStack(env, 3) if name == "tuned-stacked" else env
    model = (RecurrentPPO if name == "tuned-gru" else PPO).load(STORED / f"sb3/{name}.zip", env)
    expected, shapes = ACTIONS[f"sb3/{name}"], released.model_shapes(model)
    np.testing.assert_allclose(released.actions(model, shapes), expected, atol=1e-6)
    policy = tert_zoo.from_sb3(model)
    assert policy.env_options == MODELS[name]
    if name != "tuned-stacked":  # whose model reads a stack, and its policy one step
        np.testing.assert_allclose(released.actions(policy, shapes), expected, atol=1e-5)
    assert np.abs(np.subtract(released.actions(model.learn(8), shapes), expected)).max() > 1e-6
