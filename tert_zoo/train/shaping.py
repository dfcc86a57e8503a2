"""The reward that the `quick` and `zoo` teachers learn from. Reported returns never use it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tert_gym import robot
from tert_gym.checks import check_number
from tert_gym.compiling import Kernel, inlined
from tert_gym.observations.scans import FOOT_SCAN_POINTS
from tert_gym.rewards import Quantities, Term, Transition, legged_gym
from tert_gym.state import dot, squares
from tert_zoo.train.shaped_reward import ShapedReward, falls, stands, trots, user_share

_LONGEST_SWING = 0.4  # s; a foot held up for longer earns nothing
_EASY_SPEED = 0.4  # m/s
_FOOT_POINTS = len(FOOT_SCAN_POINTS)
_PAYMENTS = ("alive", "progress", "linear_tracking", "yaw_tracking", "trot", "stand", "swing")
_COSTS = ("turning", "power", "fidget", "drag", "posture", "fall", "straying")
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
    posture: float = 1.0  # for tilting, and for crouching below `height`
    height: float = 0.27  # m of the base above its feet
    fidget: float = 0.1  # per unit of Σ|aₜ − aₜ₋₁| at a zero command
    reach: float = 0.0  # per unit of Σa², which keeps the stance near the default pose
    straying: float = 0.0  # per m/s beyond or across the command, and half as much per rad/s of yaw error

    first_cost_share: float = 0.1
    cost_ramp: float = 0.5  # share of the run after which costs count in full
    halving_relief: float = 0.25  # m of height difference around the feet that halves the costs
    haste: float = 0.0  # s/m; the costs and `swing` are divided by 1 + haste × the commanded speed beyond 0.4 m/s

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_number(f"shaping.{name}", value, 1e-6 if name in _DIVISORS else 0, math.inf)

    def reward(self, chosen: Mapping[str, Term], run_share: Callable[[], float]) -> ShapedReward:
        """`chosen` is the environment's table. A change there scales its counterpart, or adds a term."""

        def more(step: Transition) -> tuple:
            ramp = self.first_cost_share + (1 - self.first_cost_share) * min(run_share() / self.cost_ramp, 1)
            settings = self.linear_width, self.yaw_width, self.shortest_swing, self.clearance, self.halving_relief
            return step.view.records, step.view.foot_scan, tuple(map(float, (*settings, self.height, self.haste, ramp)))

        def like(name: str, weight: float) -> float:
            return weight * user_share(name, chosen, legged_gym.TERMS)

        def borrowed(name: str, times: float, factor: str) -> Term:
            return Term(times * chosen[name].weight, chosen[name].function, own[factor])

        own = Quantities([*_PAYMENTS, *_COSTS, "ramp", "relaxed"], _measure, more)
        relaxed = own["relaxed"]
        terms = {
            "alive": Term(self.alive, own["alive"]),
            "progress": Term(like("linear_tracking", self.progress), own["progress"]),
            "turning": Term(like("yaw_tracking", -self.turning), own["turning"]),
            "linear_tracking": Term(like("linear_tracking", self.linear_tracking), own["linear_tracking"]),
            "yaw_tracking": Term(like("yaw_tracking", self.yaw_tracking), own["yaw_tracking"]),
            "trot": Term(self.trot, own["trot"]),
            "stand": Term(self.stand, own["stand"]),
            "swing": Term(like("air_time", self.swing), own["swing"]),
            "action_rate": Term(like("action_rate", -self.action_rate), chosen["action_rate"].function, relaxed),
            **{name: Term(-getattr(self, name), own[name], relaxed) for name in ("power", "fidget", "drag", "posture")},
            **{name: borrowed(name, self.yardstick, "relaxed") for name in _YARDSTICK_COSTS},
            "reach": Term(like("action_size", -self.reach), chosen["action_size"].function, relaxed),
            "straying": Term(like("linear_tracking", -self.straying), own["straying"], own["ramp"]),
            "collision": borrowed("collision", self.collision, "ramp"),
            "joint_limits": borrowed("joint_limits", 1, "ramp"),
            **{f"added/{name}": term for name, term in chosen.items() if name not in legged_gym.TERMS},
        }
        return ShapedReward(terms, Term(-self.fall, own["fall"]))


@Kernel
def _measure(
    values: np.ndarray,
    steps: np.ndarray,
    befores: np.ndarray,
    afters: np.ndarray,
    views: np.ndarray,
    foot_scans: np.ndarray,
    settings: tuple[float, ...],
) -> None:
    linear_width, yaw_width, shortest_swing, clearance, halving_relief, height, haste, ramp = settings
    for index, value in enumerate(values):
        step, after, view, scan = steps[index], afters[index], views[index], foot_scans[index]
        speed, turn = math.sqrt(squares(step.command, 2)), abs(step.command[2])
        is_moving = speed > 0.05 or turn > 0.15
        made_good = dot(step.command, after.linear_velocity_b, 2) / max(speed, 1e-6)
        value.progress = 1 - min(max((speed - made_good) / max(speed, 0.3), 0.0), 1.5)
        across = math.sqrt(max(squares(after.linear_velocity_b, 2) - made_good**2, 0.0))
        value.straying = max(made_good - speed, 0.0) + across + math.sqrt(step.yaw_error) / 2
        value.turning = min(max(turn - np.sign(step.command[2]) * after.angular_velocity_b[2], 0.0), turn)
        value.linear_tracking = math.exp(-step.linear_error / linear_width)
        value.yaw_tracking = math.exp(-step.yaw_error / yaw_width)
        value.trot, value.stand = is_moving and trots(view, _LONGEST_SWING), not is_moving and stands(view)
        value.alive, value.power, value.fall = 1.0, after.power, falls(step)

        value.swing = value.drag = value.fidget = 0.0
        for foot in range(4):
            if is_moving and step.landed_after[foot] > 0:
                value.swing += min(step.landed_after[foot], _LONGEST_SWING) - shortest_swing
            too_low = min(max(1 - scan[foot * _FOOT_POINTS] / clearance, 0.0), 1.0)
            value.drag += math.sqrt(step.squared_foot_speed[foot]) * too_low
        for joint in range(0 if is_moving else 12):
            value.fidget += abs(step.action[joint] - step.previous_action[joint])

        beneath, relief = _ground_near_feet(after, scan)
        crouch = max(height - (after.position[2] - beneath), 0.0)
        value.posture = 2 * squares(after.gravity_b, 2) + 50 * crouch**2
        hurry = 1 + haste * max(speed - _EASY_SPEED, 0.0)
        value.ramp, value.relaxed = ramp, ramp / (1 + relief / halving_relief) / hurry
        value.swing /= hurry


@inlined
def _ground_near_feet(state: Any, scan: np.ndarray) -> tuple[float, float]:
    """Its mean world z beneath them, and the height from its lowest point to its highest."""
    beneath, lowest, highest = 0.0, math.inf, -math.inf
    for foot in range(4):
        sole = state.foot_positions_w[foot, 2] - robot.FOOT_RADIUS
        beneath += (sole - scan[foot * _FOOT_POINTS]) / 4
        for point in range(foot * _FOOT_POINTS, (foot + 1) * _FOOT_POINTS):
            lowest, highest = min(lowest, sole - scan[point]), max(highest, sole - scan[point])
    return beneath, highest - lowest
