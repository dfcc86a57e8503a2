"""The Roll-Drop paper's tests, for any policy: observation noise, a gain mismatch, and command tracking."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from tert_gym import ROLLDROP_OPTIONS
from tert_gym.checks import check_choice, check_integer
from tert_gym.config import Options
from tert_gym.state import Snapshot
from tert_gym.task import StepResult
from tert_gym.terrain import make_tile
from tert_zoo.evaluation.episodes import (
    BATCH_SIZES,
    MAX_EPISODES,
    SEED_SETS,
    Episode,
    Predictor,
    options_for,
    simulate,
    wilson_interval,
)
from tert_zoo.policies import Policy
from tert_zoo.policies.networks.estimator import RollDropNetwork
from tert_zoo.sb3.actor import reading_raw

Command = tuple[float, float, float]  # forward and sideways m/s, yaw rad/s

NOISE_LEVELS = tuple(percent / 100 for percent in range(0, 61, 5))
NOISE_RUNS, TRACKING_RUNS = 100, 10
TRACKED_COMMANDS: tuple[Command, ...] = (
    (0, 0, 0),
    *((speed, 0, 0) for speed in (0.8, -0.8)),
    *((0, speed, 0) for speed in (0.4, -0.4)),
    *((0, 0, rate) for rate in (1, -1)),
)
GAIN_SHARES = (1.0, 0.75)  # the paper trains at kp 20 and runs at 15
_NOISE_SPEED, _NOISE_STEPS, _NOISE_DISTANCE = 0.5, 200, 1.0
_SETTLING_STEPS, _TRACKING_STEPS = 50, 250


@dataclass(frozen=True)
class NoiseScores:
    noise: float  # n of the paper's equation 2
    runs: int
    success: float  # share that ended a metre ahead and never fell
    success_interval: tuple[float, float]  # 95%, Wilson
    falls: float  # share that terminated
    distance: float  # m ahead at the end or at the fall, mean


@dataclass(frozen=True)
class TrackingScores:
    """Means over the steps after the first second. If every robot has fallen by then, they are None."""

    command: Command
    kp: float  # N·m/rad, the middle of its range
    runs: int
    falls: float  # share that terminated
    forward_error: float | None = None  # m/s; each error is the mean of the absolute error at every step
    sideways_error: float | None = None  # m/s
    yaw_error: float | None = None  # rad/s
    joint_speed: float | None = None  # rad/s, absolute, per joint
    height: float | None = None  # m of the base
    velocity_error: float | None = None  # m/s, RMS per axis, of the policy's state estimator if it has one
    contact_error: float | None = None  # the share of foot contacts that the estimator gets wrong


def noise_test(
    policy: Predictor,
    levels: Sequence[float] = NOISE_LEVELS,
    runs: int = NOISE_RUNS,
    seeds: str = "test",
    progress: Callable[[float], None] = lambda done: None,
    **env_options: Any,
) -> list[NoiseScores]:
    """Section 5: 4 s at 0.5 m/s over small bumps, at each level of relative noise. Every level has the same starts.

    `seeds`, `progress` and `env_options` are those of `evaluate`.
    """
    policy = reading_raw(policy, stated=env_options)
    base = _options(policy, env_options, terrain="bumps", command=(_NOISE_SPEED, 0, 0), relative_noise=0)
    scores = []
    for options in [replace(base, relative_noise=level) for level in levels]:
        fell, distance = [], []
        for steps in _batches(policy, options, runs, seeds, _NOISE_STEPS):
            ahead, terminated = np.zeros(1), np.zeros(1, dtype=bool)
            for result, running in steps:
                moved = result.transition.after.position - result.transition.before.position
                ahead, terminated = ahead + running * moved[:, 0], terminated | (running & result.terminated)
            fell += terminated.tolist()
            distance += ahead.tolist()
        success = float(np.mean(~np.array(fell) & (np.array(distance) >= _NOISE_DISTANCE)))
        figures = success, wilson_interval(success, runs), float(np.mean(fell)), float(np.mean(distance))
        scores.append(NoiseScores(options.relative_noise, runs, *figures))
        progress(len(scores) / len(levels))
    return scores


def tracking_test(
    policy: Predictor,
    commands: Sequence[Command] = TRACKED_COMMANDS,
    runs: int = TRACKING_RUNS,
    seeds: str = "test",
    progress: Callable[[float], None] = lambda done: None,
    **env_options: Any,
) -> list[TrackingScores]:
    """5 s on flat ground at each command."""
    policy = reading_raw(policy, stated=env_options)
    base = _options(policy, env_options, terrain="flat", command=(0, 0, 0))
    return _track_each(policy, [replace(base, command=command) for command in commands], runs, seeds, progress)


def commands_over_range(policy: Policy) -> list[Command]:
    """Each mix of zero and the ends of the ranges that it trained on, and half of each end alone."""
    if (ranges := policy.config.command_range) is None:
        raise ValueError("this policy does not record the commands that it trained on; use --test tracking")
    low, high = np.array(ranges).T
    ends = product(*zip(low, np.zeros(3), high, strict=True))
    commands = np.vstack([*ends, np.diag(low / 2), np.diag(high / 2)]).clip(low, high) + 0.0
    return sorted({(forward, sideways, yaw) for forward, sideways, yaw in commands.tolist()})


def gain_test(
    policy: Predictor,
    shares: Sequence[float] = GAIN_SHARES,
    runs: int = TRACKING_RUNS,
    seeds: str = "test",
    progress: Callable[[float], None] = lambda done: None,
    **env_options: Any,
) -> list[TrackingScores]:
    """Section 6.5: 5 s on flat ground at a zero command, with kp at each share of the policy's own."""
    policy = reading_raw(policy, stated=env_options)
    base = _options(policy, env_options, terrain="flat", command=(0, 0, 0))
    return _track_each(policy, [replace(base, kp=share * _kp(base)) for share in shares], runs, seeds, progress)


def _options(policy: Predictor, given: dict[str, Any], **fixed: Any) -> Options:
    """Every policy meets the Roll-Drop task's physics, with its own observations and gains."""
    own = {*fixed, "difficulty", "curriculum", "stand_probability", "end_on_crossing", "max_episode_steps"}
    if taken := sorted(set(given) & own):
        raise ValueError(f"this test sets {', '.join(taken)} itself; leave that option out")
    physics = {name: ROLLDROP_OPTIONS[name] for name in ("physics_dt", "randomize")}
    return Options.parse(physics | options_for(policy, given) | fixed)


def _kp(options: Options) -> float:
    return float(options.dynamics_ranges()[2].mean())


def _batches(
    policy: Predictor, options: Options, runs: int, seeds: str, steps: int
) -> Iterator[Iterator[tuple[StepResult, np.ndarray]]]:
    check_integer("runs", runs, 1, MAX_EPISODES)
    check_choice("seeds", seeds, SEED_SETS)
    terrain, size = str(options.terrain), BATCH_SIZES[options.backend]
    for start in range(0, runs, size):
        rngs = [Episode(terrain, 0, number).generator(seeds) for number in range(start, min(start + size, runs))]
        yield simulate(policy, options, [make_tile(terrain, 0, rng) for rng in rngs], rngs, steps)


def _track_each(
    policy: Predictor, settings: list[Options], runs: int, seeds: str, progress: Callable[[float], None]
) -> list[TrackingScores]:
    scores = []
    for options in settings:
        scores.append(_track(policy, options, runs, seeds))
        progress(len(scores) / len(settings))
    return scores


def _track(policy: Predictor, options: Options, runs: int, seeds: str) -> TrackingScores:
    forward, sideways, yaw = command = options.command_ranges()[:, 0].tolist()
    network = policy.network if isinstance(policy, Policy) else None
    falls, rows, observations = 0, [], []
    for steps in _batches(policy, options, runs, seeds, _TRACKING_STEPS):
        for step, (result, running) in enumerate(steps):
            falls += int((running & result.terminated).sum())
            if step >= _SETTLING_STEPS:
                rows.append(_measures(result.transition.after, np.array(command))[running])
                if isinstance(policy, Policy) and isinstance(network, RollDropNetwork):
                    observations.append(policy.config.read(result.observation)[running])
    means = np.concatenate(rows).mean(axis=0).tolist() if rows else []
    scores = TrackingScores((forward, sideways, yaw), _kp(options), runs, falls / runs, *means)
    if observations and isinstance(network, RollDropNetwork):
        true = np.concatenate(observations)
        errors: dict[str, Any] = network.estimator.errors(true, network.estimator.estimate(true))
        scores = replace(scores, **errors)
    return scores


def _measures(state: Snapshot, command: np.ndarray) -> np.ndarray:
    """(n, 5) in the order of TrackingScores, from `forward_error` to `height`."""
    velocity = np.column_stack([state.linear_velocity_b[:, :2], state.angular_velocity_b[:, 2]])
    joint_speed = np.abs(state.joint_velocities).mean(axis=1)
    return np.column_stack([np.abs(velocity - command), joint_speed, state.position[:, 2]])
