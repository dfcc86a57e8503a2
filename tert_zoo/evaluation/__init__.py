"""The standard test, the robot test and Roll-Drop's tests, and comparisons on them."""

from tert_zoo.evaluation.results import EpisodeResult, Scores
from tert_zoo.evaluation.robot import robot_test
from tert_zoo.evaluation.rolldrop import gain_test, noise_test, tracking_test
from tert_zoo.evaluation.standard import evaluate, evaluate_episodes

__all__ = [
    "EpisodeResult",
    "Scores",
    "evaluate",
    "evaluate_episodes",
    "gain_test",
    "noise_test",
    "robot_test",
    "tracking_test",
]
