"""What the `quick` and `zoo` Roll-Drop recipes add to the paper's reward. Reported returns never use it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tert_gym import robot
from tert_gym.checks import check_number
from tert_gym.compiling import Kernel, inlined
from tert_gym.rewards import Quantities, Term, Transition, rolldrop
from tert_gym.rewards.rolldrop import k_c
from tert_gym.state import count_true, squares
from tert_zoo.train.shaped_reward import ShapedReward, falls, stands, trots, user_share

_LONGEST_SWING = 0.35  # s; a foot held up for longer earns nothing
# Half a stride is 6 to 10 steps. Against a single lag, buzzing at three times the rate would pay as well.
_LONGEST_LAG, _LAGS = 10, 5
_LOADED = 40.0  # N on a foot
_DIAGONAL = robot.FRONT * robot.LEFT
_TERMS = ("alive", "speed", "turning", "trot", "rhythm", "stand", "fidget", "crouch", "collision", "fall")
_VALUE_SCALE = 0.1  # keeps the critic's targets near 1


@dataclass(frozen=True)
class RollDropShaping:
    """Weights per second, on the scale of Table 1.

    The table's narrow kernels pay nothing for a first step, and its floor of zero hides what a stumble costs. So on
    a short budget it teaches standing still. These terms give a slope towards walking.
    """

    alive: float = 45.0
    speed: float = 50.0  # lost per m/s of error
    turning: float = 15.0  # lost per rad/s of error
    rhythm: float = 40.0  # for loading the other diagonal pair than half a stride ago
    trot: float = 35.0  # for standing on one diagonal pair alone, with the other raised to `lift`
    lift: float = 0.06  # m
    stand: float = 40.0  # for standing on all four at a zero command
    fidget: float = 20.0  # lost per unit of the mean squared action at a zero command
    crouch: float = 200.0  # lost per metre that the base is below `height`
    height: float = 0.28  # m
    collision: float = 5.0  # per thigh or calf on the ground
    floor: float = 200.0  # the most that a step can lose
    fall: float = 20.0  # once

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_number(f"shaping.{name}", value, 1e-6 if name == "lift" else 0, math.inf)

    def reward(self, chosen: Mapping[str, Term], count: int) -> ShapedReward:
        """`chosen` is the environment's table, which is paid too. Its two tracking weights scale their slopes."""
        loads = np.zeros((count, _LONGEST_LAG))  # which diagonal pair has carried each robot, oldest first

        def more(step: Transition) -> tuple:
            ground = step.view.ground_heights(step.after.position[:, :1], step.after.position[:, 1:2])
            return step.view.records, step.view.foot_heights, ground, loads, float(self.lift), float(self.height)

        def forget(ended: np.ndarray) -> None:
            loads[ended] = 0

        own = Quantities(_TERMS, _measure, more)
        speed, turning = (user_share(name, chosen, rolldrop.TERMS) for name in ("linear_tracking", "yaw_tracking"))
        terms = {
            **{f"table/{name}": term for name, term in chosen.items()},
            **{name: Term(getattr(self, name), own[name]) for name in ("alive", "trot", "rhythm", "stand")},
            "speed": Term(-self.speed * speed, own["speed"]),
            "turning": Term(-self.turning * turning, own["turning"]),
            "fidget": Term(-self.fidget, own["fidget"]),
            "crouch": Term(-self.crouch, own["crouch"], k_c),
            "collision": Term(-self.collision, own["collision"]),
        }
        return ShapedReward(terms, Term(-self.fall, own["fall"], k_c), self.floor, _VALUE_SCALE, forget)


@Kernel
def _measure(
    values: np.ndarray,
    steps: np.ndarray,
    befores: np.ndarray,
    afters: np.ndarray,
    views: np.ndarray,
    foot_heights: np.ndarray,
    ground: np.ndarray,
    loads: np.ndarray,
    lift: float,
    height: float,
) -> None:
    for index, value in enumerate(values):
        step, after, view, feet = steps[index], afters[index], views[index], foot_heights[index]
        value.alive, value.fall, value.collision = 1.0, falls(step), count_true(after.limb_contacts)
        value.speed, value.turning = math.sqrt(step.linear_error), math.sqrt(step.yaw_error)
        value.crouch = max(height - (after.position[2] - ground[index, 0]), 0.0)
        value.rhythm = step.is_moving * _rhythm(after, loads[index])
        too_low = min(max(1 - (_second_highest(feet) - robot.FOOT_RADIUS) / lift, 0.0), 1.0)
        value.trot = (step.is_moving and trots(view, _LONGEST_SWING)) * (1 - step.penalty_factor * too_low)
        value.stand = not step.is_moving and stands(view)
        value.fidget = 0.0 if step.is_moving else squares(step.action, 12) / 12


@inlined
def _second_highest(four: np.ndarray) -> float:
    front, rear = (four[0], four[1]), (four[2], four[3])
    return max(min(front), min(rear), min(max(front), max(rear)))


@inlined
def _rhythm(state: Any, loads: np.ndarray) -> float:
    """From -1 for staying on one diagonal pair to 1 for changing over. This step joins `loads`."""
    load = earlier = 0.0
    for foot in range(4):
        load += min(max(state.contact_forces_w[foot, 2], 0.0), _LOADED) * _DIAGONAL[foot] / (2 * _LOADED)
    for age in range(_LAGS):
        earlier += loads[age] / _LAGS
    for age in range(len(loads) - 1):
        loads[age] = loads[age + 1]
    loads[-1] = load
    return -load * earlier
