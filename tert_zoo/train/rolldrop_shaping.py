"""What the `quick` and `zoo` Roll-Drop recipes add to the paper's reward. Reported returns never use it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tert_gym import robot
from tert_gym.checks import check_number
from tert_gym.rewards import Term, Transition, rolldrop
from tert_gym.rewards.rolldrop import k_c
from tert_zoo.train.shaped_reward import ShapedReward, falls, stands, trots, user_share

_LONGEST_SWING = 0.35  # s; a foot held up for longer earns nothing
_HALF_STRIDE = range(6, 11)  # steps; against a single lag, buzzing at three times the rate would pay as well
_LOADED = 40.0  # N on a foot
_DIAGONAL = robot.FRONT * robot.LEFT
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
        rhythm = _Rhythm(count)
        speed, turning = (user_share(name, chosen, rolldrop.TERMS) for name in ("linear_tracking", "yaw_tracking"))
        terms = {
            **{f"table/{name}": term for name, term in chosen.items()},
            "alive": Term(self.alive, lambda step: np.ones(1)),
            "speed": Term(-self.speed * speed, lambda step: np.sqrt(step.linear_error)),
            "turning": Term(-self.turning * turning, lambda step: np.sqrt(step.yaw_error)),
            "trot": Term(self.trot, self._lifted_trot, _moving),
            "rhythm": Term(self.rhythm, rhythm, _moving),
            "stand": Term(self.stand, stands, _resting),
            "fidget": Term(-self.fidget, lambda step: (step.action**2).mean(axis=1), _resting),
            "crouch": Term(-self.crouch, self._crouch, k_c),
            "collision": Term(-self.collision, lambda step: step.after.limb_contacts.sum(axis=1)),
        }
        return ShapedReward(terms, Term(-self.fall, falls, k_c), self.floor, _VALUE_SCALE, rhythm.forget)

    def _lifted_trot(self, step: Transition) -> np.ndarray:
        lower_sole = np.sort(step.view.foot_heights)[:, 2] - robot.FOOT_RADIUS  # of the two highest
        return trots(step, _LONGEST_SWING) * (1 - step.penalty_factor * np.clip(1 - lower_sole / self.lift, 0, 1))

    def _crouch(self, step: Transition) -> np.ndarray:
        x, y, z = step.after.position.T[..., None]
        return np.maximum(self.height - (z - step.view.ground_heights(x, y))[:, 0], 0)


def _moving(step: Transition) -> np.ndarray:
    return step.is_moving


def _resting(step: Transition) -> np.ndarray:
    return ~step.is_moving


class _Rhythm:
    """From -1 for staying on one diagonal pair to 1 for changing over. It remembers which has carried each robot."""

    def __init__(self, count: int) -> None:
        self._loads = np.zeros((count, _HALF_STRIDE[-1]))  # oldest first

    def __call__(self, step: Transition) -> np.ndarray:
        forces = step.after.foot_forces_w[..., 2].clip(0, _LOADED)
        load = (forces * _DIAGONAL).sum(axis=1) / (2 * _LOADED)
        rhythm = -load * self._loads[:, : len(_HALF_STRIDE)].mean(axis=1)
        self._loads = np.column_stack([self._loads[:, 1:], load])
        return rhythm

    def forget(self, ended: np.ndarray) -> None:
        self._loads[ended] = 0
