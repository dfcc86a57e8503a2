"""The standard test, the robot test and Roll-Drop's tests, and playback."""

from tert_zoo.evaluation.robot import robot_test
from tert_zoo.evaluation.rolldrop import gain_test, noise_test, tracking_test
from tert_zoo.evaluation.standard import Scores, evaluate

__all__ = ["Scores", "evaluate", "gain_test", "noise_test", "robot_test", "tracking_test"]
