"""The reward that the `quick` and `zoo` teachers learn from. Reported returns never use it."""

import math
from dataclasses import dataclass

import numpy as np

from tert_gym import rewards, robot
from tert_gym.config import check_number
from tert_gym.state import squared_norm
from tert_gym.task import StepResult

_LONGEST_SWING = 0.4  # s; a foot held up for longer earns nothing
_STAND_HEIGHT = 0.27  # m of the base above its feet
_DIVISORS = ("linear_width", "yaw_width", "clearance", "cost_ramp", "halving_relief")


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


_YARDSTICK_COSTS = (
    "vertical_speed",
    "roll_pitch_rate",
    "torque",
    "joint_acceleration",
    "action_size",
    "torque_change",
)


def shaped_reward(shaping: Shaping, result: StepResult, run_share: float) -> np.ndarray:
    """The (n,) reward of one step, `run_share` of the way through training. Needs privileged observations."""
    assert isinstance(result.observation, dict)
    step, n = result.transition, len(result.reward)
    state, command = step.after, step.command
    speed = np.sqrt(squared_norm(command[:, :2]))
    moving = (speed > 0.05) | (np.abs(command[:, 2]) > 0.15)
    foot_scan = result.observation["foot_scan"].reshape(n, 4, -1)
    air_time = result.observation["foot_timers"][:, :4].T
    fl, fr, rl, rr = air_time > 0

    made_good = np.einsum("ni,ni->n", command[:, :2], state.linear_velocity_b[:, :2]) / np.maximum(speed, 1e-6)
    turned = np.sign(command[:, 2]) * state.angular_velocity_b[:, 2]
    trotting = (fl == rr) & (fr == rl) & (fl != fr) & (air_time < _LONGEST_SWING).all(axis=0)
    swings = (np.minimum(step.landed_after, _LONGEST_SWING) - shaping.shortest_swing) * (step.landed_after > 0)
    gains = (
        shaping.alive
        + shaping.progress * (1 - np.clip((speed - made_good) / np.maximum(speed, 0.3), 0, 1.5))
        - shaping.turning * np.clip(np.abs(command[:, 2]) - turned, 0, np.abs(command[:, 2]))
        + shaping.linear_tracking * np.exp(-rewards.linear_error(step) / shaping.linear_width)
        + shaping.yaw_tracking * np.exp(-rewards.yaw_error(step) / shaping.yaw_width)
        + np.where(moving, shaping.trot * trotting, shaping.stand * ~(fl | fr | rl | rr))
        + shaping.swing * moving * np.einsum("nf->n", swings)
    )

    feet = state.foot_positions_w
    foot_speed = np.sqrt(squared_norm((feet - step.before.foot_positions_w)[..., :2])) / robot.CONTROL_DT
    too_low = np.clip(1 - foot_scan[..., 0] / shaping.clearance, 0, 1)
    ground = (feet[..., 2:] - foot_scan).reshape(n, -1)
    height = state.position[:, 2] + robot.FOOT_RADIUS - np.einsum("nf->n", feet[..., 2] - foot_scan[..., 0]) / 4
    action_change = step.action - step.previous_action
    costs = (
        shaping.power * state.power
        + shaping.action_rate * squared_norm(action_change)
        + shaping.fidget * ~moving * np.einsum("nj->n", np.abs(action_change))
        + shaping.drag * np.einsum("nf,nf->n", foot_speed, too_low)
        + shaping.posture * (2 * squared_norm(state.gravity_b[:, :2]) + 50 * np.maximum(_STAND_HEIGHT - height, 0) ** 2)
        - shaping.yardstick * sum(result.info[f"reward_{name}"] for name in _YARDSTICK_COSTS) / robot.CONTROL_DT
    )
    ramp = np.interp(run_share, (0, shaping.cost_ramp), (shaping.first_cost_share, 1))
    ease = 1 / (1 + np.ptp(ground, axis=1) / shaping.halving_relief)
    bumps = shaping.collision * result.info["reward_collision"] + result.info["reward_joint_limits"]
    return robot.CONTROL_DT * (gains - ramp * ease * costs) + ramp * bumps - shaping.fall * result.terminated
