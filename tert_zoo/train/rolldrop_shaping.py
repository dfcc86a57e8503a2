"""What the `quick` and `zoo` Roll-Drop recipes add to the paper's reward. Reported returns never use it."""

import math
from dataclasses import dataclass

import numpy as np

from tert_gym import rewards, robot
from tert_gym.config import check_number
from tert_gym.rolldrop_rewards import is_moving
from tert_gym.task import StepResult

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


class Shaper:
    """Pays the shaped reward on flat ground. It remembers which diagonal pair has carried each robot."""

    def __init__(self, shaping: RollDropShaping, count: int) -> None:
        self._shaping = shaping
        self._loads = np.zeros((count, _HALF_STRIDE[-1]))  # oldest first

    def reward(self, result: StepResult, air_time: np.ndarray, factor: np.ndarray) -> np.ndarray:
        """The (n,) reward of one step. `air_time` (n, 4) holds each foot's seconds up, and `factor` (n,) is k_c."""
        shaping, step = self._shaping, result.transition
        fl, fr, rl, rr = air_time.T > 0
        trotting = (fl == rr) & (fr == rl) & (fl != fr) & (air_time < _LONGEST_SWING).all(axis=1)
        lower_sole = np.sort(step.after.foot_positions_w[..., 2])[:, 2] - robot.FOOT_RADIUS  # of the two highest
        lifted = 1 - factor * np.clip(1 - lower_sole / shaping.lift, 0, 1)
        walking = shaping.trot * trotting * lifted + shaping.rhythm * self._rhythm(result)
        standing = shaping.stand * ~(fl | fr | rl | rr) - shaping.fidget * (step.action**2).mean(axis=1)
        table = sum(value for name, value in result.info.items() if name.startswith("reward_")) / robot.CONTROL_DT
        rate = (
            table
            + shaping.alive
            - shaping.speed * np.sqrt(rewards.linear_error(step))
            - shaping.turning * np.sqrt(rewards.yaw_error(step))
            + np.where(is_moving(step), walking, standing)
            - factor * shaping.crouch * np.maximum(shaping.height - result.info["position"][:, 2], 0)
            - shaping.collision * step.after.limb_contacts.sum(axis=1)
        )
        fall = factor * shaping.fall * result.terminated
        return _VALUE_SCALE * (robot.CONTROL_DT * np.maximum(rate, -shaping.floor) - fall)

    def _rhythm(self, result: StepResult) -> np.ndarray:
        """(n,) from -1 for staying on one diagonal pair to 1 for changing over."""
        forces = result.transition.after.foot_forces_w[..., 2].clip(0, _LOADED)
        load = (forces * _DIAGONAL).sum(axis=1) / (2 * _LOADED)
        rhythm = -load * self._loads[:, : len(_HALF_STRIDE)].mean(axis=1)
        self._loads = np.column_stack([self._loads[:, 1:], load])
        self._loads[result.terminated | result.truncated] = 0
        return rhythm
