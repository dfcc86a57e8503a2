"""What a policy sees: legged_gym's 48 proprioceptive values, and the teacher's privileged ones."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from tert_gym import robot
from tert_gym.config import DYNAMICS_LIMITS, Options
from tert_gym.ground import Ground
from tert_gym.state import Snapshot

Observation = np.ndarray | dict[str, np.ndarray]


class Term(NamedTuple):
    size: int
    scale: float | tuple[float, ...]
    noise: float  # half width of the sensor noise, before scaling


PROPRIO_TERMS = {
    "linear_velocity": Term(3, 2.0, 0.1),
    "angular_velocity": Term(3, 0.25, 0.2),
    "gravity": Term(3, 1.0, 0.05),
    "command": Term(3, (2.0, 2.0, 0.25), 0.0),
    "joint_offsets": Term(12, 1.0, 0.01),
    "joint_velocities": Term(12, 0.05, 1.5),
    "last_action": Term(12, 1.0, 0.0),
}


def scales(terms: Mapping[str, Term]) -> np.ndarray:
    """The scale of each value."""
    return np.concatenate([np.broadcast_to(term.scale, term.size) for term in terms.values()])


def noise_widths(terms: Mapping[str, Term]) -> np.ndarray:
    """The half width of each value's sensor noise, after scaling."""
    return (scales(terms) * [term.noise for term in terms.values() for _ in range(term.size)]).astype(np.float32)


PROPRIO_SCALE = scales(PROPRIO_TERMS)

# Offsets in metres, in the heading frame: the world frame turned by the robot's yaw.
SCAN_POINTS = np.array([(x / 10, y / 10) for x in range(-8, 9) for y in range(-5, 6)], dtype=np.float32)
FOOT_SCAN_POINTS = np.array(
    [(0, 0), (0.05, 0), (0.1, 0), (0.15, 0), (0.2, 0), (0.3, 0), (-0.06, 0), (0, 0.08), (0, -0.08)],
    dtype=np.float32,
)
SCAN_SCALE, _SCAN_OFFSET, _SCAN_NOISE = 5.0, 0.5, 0.1
# The origins of the two scans are the base and each foot.
_OFFSETS = np.vstack([SCAN_POINTS, *[FOOT_SCAN_POINTS] * 4])
_POINTS_PER_ORIGIN = np.array([len(SCAN_POINTS), *[len(FOOT_SCAN_POINTS)] * 4])
_ORIGIN_DROPS = np.array([_SCAN_OFFSET, *[robot.FOOT_RADIUS] * 4], dtype=np.float32)
CLIP, _MAX_FORCE, _MAX_TIMER = 100.0, 10_000.0, 1.0


def observation_space(proprio_size: int, privileged: bool) -> spaces.Space:
    proprio = spaces.Box(-CLIP, CLIP, (proprio_size,))
    if not privileged:
        return proprio
    dynamics_low, dynamics_high = np.array(list(DYNAMICS_LIMITS.values()), dtype=np.float32).T
    return spaces.Dict(
        proprio=proprio,
        height_scan=spaces.Box(-CLIP, CLIP, (len(SCAN_POINTS),)),
        contact_forces=spaces.Box(-_MAX_FORCE, _MAX_FORCE, (12,)),
        dynamics=spaces.Box(dynamics_low, dynamics_high),
        foot_scan=spaces.Box(-1.0, 1.0, (4 * len(FOOT_SCAN_POINTS),)),
        foot_timers=spaces.Box(0.0, _MAX_TIMER, (8,)),
        limb_contacts=spaces.Box(0.0, 1.0, (len(robot.LIMB_NAMES),)),
    )


def proprio(state: Snapshot, command: np.ndarray, last_action: np.ndarray) -> np.ndarray:
    """(n, 48) in the order and scales of PROPRIO_TERMS."""
    values = {
        "linear_velocity": state.linear_velocity_b,
        "angular_velocity": state.angular_velocity_b,
        "gravity": state.gravity_b,
        "command": command,
        "joint_offsets": state.joint_angles - robot.DEFAULT_POSE,
        "joint_velocities": state.joint_velocities,
        "last_action": last_action,
    }
    scaled = np.concatenate([values[name] for name in PROPRIO_TERMS], axis=1, dtype=np.float32)
    scaled *= PROPRIO_SCALE.astype(np.float32)
    return scaled.clip(-CLIP, CLIP, out=scaled)


def privileged(
    state: Snapshot, ground: Ground, robots: np.ndarray, dynamics: np.ndarray, foot_timers: np.ndarray
) -> dict[str, np.ndarray]:
    """Every key of the privileged observation but `proprio`, each (n, size)."""
    n = len(robots)
    cos, sin = np.cos(state.heading).astype(np.float32), np.sin(state.heading).astype(np.float32)
    origins = np.concatenate([state.position[:, None], state.foot_positions_w], axis=1, dtype=np.float32)
    origins[..., 2] -= _ORIGIN_DROPS
    above = ground.scan(robots, origins, np.column_stack([cos, sin]), _OFFSETS, _POINTS_PER_ORIGIN)
    above.clip(-1, 1, out=above)
    fx, fy, fz = state.foot_forces_w.transpose(2, 1, 0)
    forces = np.array([cos * fx + sin * fy, cos * fy - sin * fx, fz], dtype=np.float32).T.reshape(n, 12)
    return {
        "height_scan": SCAN_SCALE * above[:, : len(SCAN_POINTS)],
        "contact_forces": forces.clip(-_MAX_FORCE, _MAX_FORCE),
        "dynamics": dynamics.astype(np.float32),
        "foot_scan": above[:, len(SCAN_POINTS) :].copy(),
        "foot_timers": np.minimum(foot_timers, _MAX_TIMER, dtype=np.float32),
        "limb_contacts": state.limb_contacts.astype(np.float32),
    }


def add_noise(
    values: dict[str, np.ndarray], widths: np.ndarray, options: Options, rngs: Sequence[np.random.Generator]
) -> None:
    """Disturb `proprio` and `height_scan` in place, row i from `rngs[i]`. `widths` are `proprio`'s."""
    own = values["proprio"]
    if options.relative_noise:
        own *= 1 + options.relative_noise * _uniform(rngs, own.shape[1])
    if options.sensor_noise:
        scan = values.get("height_scan")
        noise = _uniform(rngs, own.shape[1] + (0 if scan is None else scan.shape[1]))
        own += widths * noise[:, : own.shape[1]]
        if scan is not None:
            scan += SCAN_SCALE * _SCAN_NOISE * noise[:, own.shape[1] :]
    own.clip(-CLIP, CLIP, out=own)


def _uniform(rngs: Sequence[np.random.Generator], size: int) -> np.ndarray:
    """(n, size) in [-1, 1). Four 16-bit draws per raw word make this a third of the cost of `random`."""
    words = np.concatenate([rng.bit_generator.random_raw(-(-size // 4)) for rng in rngs])
    return words.view(np.int16).reshape(len(rngs), -1)[:, :size] * np.float32(2**-15)


def select(observation: Observation, index: int | np.ndarray) -> Observation:
    """A copy of some rows of a batch."""
    if isinstance(observation, dict):
        return {key: np.take(value, index, axis=0) for key, value in observation.items()}
    return np.take(observation, index, axis=0)


def overwrite(observation: Observation, robots: np.ndarray, rows: Observation) -> None:
    """Replace some rows of a batch in place."""
    if isinstance(observation, dict):
        for key, value in observation.items():
            value[robots] = rows[key]
    else:
        observation[robots] = rows
