"""The reward that the `quick` and `zoo` teachers learn from. Reported returns never use it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from tert_gym import robot
from tert_gym.checks import check_number
from tert_gym.rewards import Term, Transition, legged_gym
from tert_gym.state import squared_norm
from tert_zoo.train.shaped_reward import ShapedReward, falls, stands, trots, user_share

_LONGEST_SWING = 0.4  # s; a foot held up for longer earns nothing
_STAND_HEIGHT = 0.27  # m of the base above its feet
_DIVISORS = ("linear_width", "yaw_width", "clearance", "cost_ramp", "halving_relief")
_YARDSTICK_COSTS = ("vertical_speed", "roll_pitch_rate", "torque", "joint_acceleration", "action_size", "torque_change")


@dataclass(frozen=True)
class Shaping:
    """Weights per second.

    Costs are relaxed twice. They ramp in over training, so that the robot first learns to move. And they fade
    where the ground around the feet is uneven, so that a high step is always worth its effort.
    """

    alive: float = 0.5
    progress: float = 1.0  # for the share of the commanded speed that is made good
    turning: float = 1.0  # lost per rad/s that a turn falls short of its command
    linear_tracking: float = 1.0
    linear_width: float = 0.1  # (m/s)²
    yaw_tracking: float = 0.75
    yaw_width: float = 0.2  # (rad/s)²
    trot: float = 0.4  # for standing on one diagonal pair
    stand: float = 1.0  # for standing on all four at a zero command
    swing: float = 10.0  # on landing, per second of swing beyond `shortest_swing`
    shortest_swing: float = 0.2  # s
    fall: float = 2.0  # once
    collision: float = 0.5  # per thigh or calf on the ground

    power: float = 0.01  # per watt
    action_rate: float = 0.03
    yardstick: float = 1.0  # times the environment's own costs of effort and wobble
    drag: float = 0.3  # per m/s of a foot that is lower than `clearance`
    clearance: float = 0.05  # m
    posture: float = 1.0
    fidget: float = 0.1  # per unit of Σ|aₜ − aₜ₋₁| at a zero command

    first_cost_share: float = 0.1
    cost_ramp: float = 0.5  # share of the run after which costs count in full
    halving_relief: float = 0.25  # m of height difference around the feet that halves the costs

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_number(f"shaping.{name}", value, 1e-6 if name in _DIVISORS else 0, math.inf)

    def reward(self, chosen: Mapping[str, Term], run_share: Callable[[], float]) -> ShapedReward:
        """`chosen` is the environment's table. A change there scales its counterpart, or adds a term."""

        def ramp(step: Transition) -> np.ndarray:
            return np.interp([run_share()], (0, self.cost_ramp), (self.first_cost_share, 1))

        def relaxed(step: Transition) -> np.ndarray:
            return step.value_of(ramp) / (1 + _relief(step) / self.halving_relief)

        def like(name: str, weight: float) -> float:
            return weight * user_share(name, chosen, legged_gym.TERMS)

        def borrowed(name: str, times: float, factor: Callable[[Transition], np.ndarray]) -> Term:
            return Term(times * chosen[name].weight, chosen[name].function, factor)

        terms = {
            "alive": Term(self.alive, lambda step: np.ones(1)),
            "progress": Term(like("linear_tracking", self.progress), _progress),
            "turning": Term(like("yaw_tracking", -self.turning), _missed_turn),
            "linear_tracking": Term(
                like("linear_tracking", self.linear_tracking),
                lambda step: np.exp(-step.linear_error / self.linear_width),
            ),
            "yaw_tracking": Term(
                like("yaw_tracking", self.yaw_tracking), lambda step: np.exp(-step.yaw_error / self.yaw_width)
            ),
            "trot": Term(self.trot, lambda step: trots(step, _LONGEST_SWING), _moving),
            "stand": Term(self.stand, stands, _resting),
            "swing": Term(like("air_time", self.swing), self._swing, _moving),
            "power": Term(-self.power, lambda step: step.after.power, relaxed),
            "action_rate": Term(like("action_rate", -self.action_rate), chosen["action_rate"].function, relaxed),
            "fidget": Term(-self.fidget, _fidget, relaxed),
            "drag": Term(-self.drag, self._drag, relaxed),
            "posture": Term(-self.posture, _bad_posture, relaxed),
            **{name: borrowed(name, self.yardstick, relaxed) for name in _YARDSTICK_COSTS},
            "collision": borrowed("collision", self.collision, ramp),
            "joint_limits": borrowed("joint_limits", 1, ramp),
            **{f"added/{name}": term for name, term in chosen.items() if name not in legged_gym.TERMS},
        }
        return ShapedReward(terms, Term(-self.fall, falls))

    def _swing(self, step: Transition) -> np.ndarray:
        swings = (np.minimum(step.landed_after, _LONGEST_SWING) - self.shortest_swing) * (step.landed_after > 0)
        return swings.sum(axis=1)

    def _drag(self, step: Transition) -> np.ndarray:
        too_low = np.clip(1 - _foot_scan(step)[..., 0] / self.clearance, 0, 1)
        return (np.sqrt(step.squared_foot_speed) * too_low).sum(axis=1)


def _commanded_speed(step: Transition) -> np.ndarray:
    return np.sqrt(squared_norm(step.command[:, :2]))


def _moving(step: Transition) -> np.ndarray:
    return (step.value_of(_commanded_speed) > 0.05) | (np.abs(step.command[:, 2]) > 0.15)


def _resting(step: Transition) -> np.ndarray:
    return ~step.value_of(_moving)


def _progress(step: Transition) -> np.ndarray:
    speed = step.value_of(_commanded_speed)
    made_good = np.einsum("ni,ni->n", step.command[:, :2], step.after.linear_velocity_b[:, :2]) / np.maximum(
        speed, 1e-6
    )
    return 1 - np.clip((speed - made_good) / np.maximum(speed, 0.3), 0, 1.5)


def _missed_turn(step: Transition) -> np.ndarray:
    asked, turned = np.abs(step.command[:, 2]), np.sign(step.command[:, 2]) * step.after.angular_velocity_b[:, 2]
    return np.clip(asked - turned, 0, asked)


def _fidget(step: Transition) -> np.ndarray:
    return step.value_of(_resting) * np.abs(step.action - step.previous_action).sum(axis=1)


def _foot_scan(step: Transition) -> np.ndarray:
    """(n, 4, 9) m of each sole above the ground near it, the point beneath it first."""
    return step.view.scans[1].reshape(len(step.action), 4, -1)


def _ground_near_feet(step: Transition) -> np.ndarray:
    """(n, 4, 9) world z."""
    return step.after.foot_positions_w[..., 2:] - robot.FOOT_RADIUS - _foot_scan(step)


def _relief(step: Transition) -> np.ndarray:
    return np.ptp(step.value_of(_ground_near_feet), axis=(1, 2))


def _bad_posture(step: Transition) -> np.ndarray:
    height = step.after.position[:, 2] - step.value_of(_ground_near_feet)[..., 0].mean(axis=1)
    return 2 * squared_norm(step.after.gravity_b[:, :2]) + 50 * np.maximum(_STAND_HEIGHT - height, 0) ** 2
