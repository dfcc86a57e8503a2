import numpy as np
import pytest

import tert_zoo
from tert_zoo import evaluation
from tests.helpers import COLLAPSE


class Scripted:
    """Plays one action per step, and keeps what it was shown first."""

    def __init__(self, action, **env_options):
        self.action, self.env_options, self.first = action, env_options, []

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        step = state or 0
        assert deterministic and (episode_start == (step == 0)).all()
        if step == 0:
            self.first.append(observation)
        return np.broadcast_to(self.action(step), (len(episode_start), 12)), step + 1


def test_standing_still_earns_a_return_but_crosses_nothing():
    scores = tert_zoo.evaluate(Scripted(lambda step: 0.01 * (step % 2)), ["flat"], episodes=3, levels=[0])["all"]
    assert (scores.episodes, scores.crossed, scores.falls) == (3, 0, 0)
    assert scores.episode_return > 18
    assert abs(scores.speed) < 0.01
    assert scores.smoothness == pytest.approx(0.12, rel=0.01)
    assert scores.tile_power == scores.power < 5


def test_an_episode_counts_up_to_its_fall():
    scores = tert_zoo.evaluate(Scripted(lambda step: COLLAPSE), ["flat", "stair-up"], episodes=2, levels=[0])
    assert [(name, row.episodes, row.falls) for name, row in scores.items()] == [
        ("flat", 2, 1),
        ("stair-up", 2, 1),
        ("all", 4, 1),
    ]
    assert scores["all"].smoothness > np.abs(COLLAPSE).sum() / 100


def test_targets_beyond_the_limits_are_counted_and_torques_are_those_of_each_joint():
    pose = np.zeros((4, 12))
    pose[0, 0] = 3  # the front left hip's limit is at 2.81
    scores = tert_zoo.evaluate(Scripted(lambda step: pose[step % 4]), ["flat"], 2, [0], max_episode_steps=100)["all"]
    assert (scores.falls, scores.beyond_limits) == (0, 0.25)
    rms, peaks = np.array([scores.rms_torques, scores.peak_torques])
    assert peaks.argmax() == rms.argmax() == 0 and peaks.max() <= 33.5

    still = tert_zoo.evaluate(Scripted(lambda step: 0), ["flat"], 2, [0], randomize="off")["all"]
    knees = np.array([still.rms_torques, still.peak_torques])[:, 2::3]
    assert still.beyond_limits == 0
    np.testing.assert_allclose(knees.mean(axis=1), 12.45 * 9.81 / 4 * 0.14, rtol=0.25)  # a foot's load and its lever


def first_observations(seeds="test", terrains=("obstacle",), episodes=2, **env_options):
    policy = Scripted(lambda step: COLLAPSE, privileged=True, **env_options)
    tert_zoo.evaluate(policy, terrains, episodes, levels=[9], seeds=seeds)
    return np.vstack([np.hstack([seen["dynamics"][:, :2], seen["height_scan"]]) for seen in policy.first])


def test_every_policy_meets_the_same_episodes_however_they_are_batched(monkeypatch):
    standard = first_observations()
    np.testing.assert_array_equal(first_observations(kp=20, kd=0.5), standard)
    np.testing.assert_array_equal(first_observations(terrains=["flat", "obstacle"], episodes=3)[3:5], standard)
    assert not np.isin(first_observations("validation")[:, 0], standard[:, 0]).any()
    monkeypatch.setitem(evaluation.episodes.BATCH_SIZES, "mujoco", 1)
    np.testing.assert_array_equal(first_observations(), standard)


def test_wilson_intervals_match_published_values():
    assert evaluation.episodes.wilson_interval(0.9, 100) == pytest.approx((0.8256, 0.9448), abs=1e-4)
    assert evaluation.episodes.wilson_interval(1, 20) == pytest.approx((0.8389, 1), abs=1e-4)
