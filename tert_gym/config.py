"""The environment options: their defaults, and the checks that they pass before anything is built."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from tert_gym import observations, rewards, robot
from tert_gym.backends import BACKENDS
from tert_gym.checks import Range, as_range, check_choice, check_integer, check_number, is_sequence
from tert_gym.observations import named as observation_names
from tert_gym.registry import check_registered
from tert_gym.rewards import named as reward_names
from tert_gym.state import DYNAMICS_LIMITS
from tert_gym.terrain import MAX_DIFFICULTY, ROUGH_TERRAINS, Tile, make_tile
from tert_gym.terrain import named as terrain_names
from tert_gym.terrain.height_maps import is_height_map, read_height_map

NumberOrRange = float | Sequence[float]

# Table III of the Terrain Transformer paper, and a real A1's flaws; docs/decisions.md has their sources.
_TRAIN: dict[str, Range] = {"friction": (0.5, 1.25), "added_mass": (0, 5), "kp": (45, 65), "kd": (0.7, 0.9)}
RANDOMIZATION: dict[str, dict[str, Range]] = {
    "train": _TRAIN,
    "test": {"friction": (0.1, 2.0), "added_mass": (0, 7), "kp": (40, 70), "kd": (0.6, 1.0)},
    "off": {"friction": (1, 1), "added_mass": (0, 0), "kp": (55, 55), "kd": (0.8, 0.8)},
    "robot": {
        **_TRAIN,
        "latency": (0, 0.025),
        "motor_strength": (0.9, 1.1),
        "motor_speed": (21, 21),
        "joint_friction": (0, 0.2),
        "joint_offset": (-0.02, 0.02),
        "com_offset": (-0.04, 0.04),
    },
}
NOMINAL_GAINS = (55, 0.8)  # the middles of those ranges
# Each flaw's value where nothing sets it, and its limits. New ones go last, as their draws come in this order.
FLAWS: dict[str, tuple[float, Range]] = {
    "latency": (0, (0, 0.06)),
    "motor_strength": (1, (0, 2)),
    "motor_speed": (math.inf, (5, 1000)),
    "joint_friction": (0, (0, 5)),
    "joint_offset": (0, (-0.5, 0.5)),
    "com_offset": (0, (-0.2, 0.2)),
    "push_speed": (1, (0, 10)),
    "sensor_noise": (0, (0, 10)),
}
MAX_COMMAND = 10
CAMERAS = ("follow", "side", "front", "top")
_AUTO_STAND_PROBABILITY = 0.15


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `gym.make` and `gym.make_vec`; docs/environments.md describes each."""

    terrain: str | Mapping[str, float] = "mixed"
    backend: str = "mujoco"
    difficulty: float | None = None
    curriculum: bool = False
    randomize: str = "train"
    friction: NumberOrRange | None = None
    added_mass: NumberOrRange | None = None
    kp: NumberOrRange | None = None
    kd: NumberOrRange | None = None
    command: Sequence[NumberOrRange] = (0.4, 0.0, 0.0)
    command_steps: int = 500
    stand_probability: float | str = 0.0
    straight_probability: float = 0.0
    observation: str | Sequence[str] = "legged-gym"
    reward: str = "legged-gym"
    penalty_curriculum: Sequence[float] | None = None
    physics_dt: float = robot.PHYSICS_DT
    privileged: bool = False
    sensor_noise: bool | NumberOrRange = False
    pushes: bool = False
    relative_noise: float = 0.0
    erfi: float = 0.0
    action_limit: float = 4.0
    start_x: NumberOrRange = (-1.0, 1.0)
    end_on_crossing: bool = False
    threads: int | None = None
    sim_device: str | None = None
    render_mode: str | None = None
    max_episode_steps: int | None = None
    nominal_gains: Sequence[float] = NOMINAL_GAINS
    height_scale: float = 1.0
    reward_weights: Mapping[str, float] | None = None
    latency: NumberOrRange | None = None
    motor_strength: NumberOrRange | None = None
    motor_speed: NumberOrRange | None = None
    joint_friction: NumberOrRange | None = None
    joint_offset: NumberOrRange | None = None
    com_offset: NumberOrRange | None = None
    push_speed: NumberOrRange = 1.0
    measured_only: bool = False
    clamp_targets: bool = False
    turn_probability: float = 0.0
    ahead_probability: float = 0.0
    start_y: NumberOrRange = (-1.0, 1.0)
    resolution: Sequence[int] = (640, 400)
    camera: str = "follow"

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        for name in options:
            check_choice("option", name, [field.name for field in fields(cls)])
        return cls(**options)

    def __post_init__(self) -> None:
        check_choice("backend", self.backend, BACKENDS)
        check_choice("randomize", self.randomize, RANDOMIZATION)
        check_choice("reward", self.reward, reward_names.PRESETS)
        check_choice("render_mode", self.render_mode, (None, "rgb_array", "human"))
        for name in ("curriculum", "privileged", "pushes", "end_on_crossing", "measured_only", "clamp_targets"):
            check_choice(name, getattr(self, name), (False, True))
        if self.difficulty is not None:
            check_number("difficulty", self.difficulty, 0, MAX_DIFFICULTY)
        if self.threads is not None:
            check_integer("threads", self.threads, 1, 1024)
        if self.max_episode_steps not in (None, -1):
            check_integer("max_episode_steps, unless it is -1 for no limit,", self.max_episode_steps, 1, math.inf)
        check_integer("command_steps", self.command_steps, 1, math.inf)
        check_number("straight_probability", self.straight_probability, 0, 1)
        check_number("ahead_probability", self.ahead_probability, 0, 1)
        spare = round(1 - self.straight_probability, 9)
        check_number("turn_probability, which shares 1 with straight_probability,", self.turn_probability, 0, spare)
        check_number("relative_noise", self.relative_noise, 0, 10)
        check_number("action_limit", self.action_limit, 0.01, 100)
        check_number("erfi", self.erfi, 0, robot.TORQUE_LIMIT)
        check_number("height_scale", self.height_scale, 1e-9, 1000)
        self._check_names()
        self._check_penalty_curriculum()
        self._check_sim_device()
        self._check_pictures()
        for derive in (self.substeps, self.terrain_shares, self.dynamics_ranges, self.flaw_ranges, self.start_ranges):
            derive()
        self.command_ranges()
        self.standing_share()

    def check_robots(self, count: int) -> None:
        check_integer(f"the number of robots on {self.backend}", count, 1, BACKENDS[self.backend].max_robots)

    def check_height_maps(self) -> None:
        for terrain in filter(is_height_map, self.terrain_shares()):
            read_height_map(terrain, self.height_scale)

    def substeps(self) -> int:
        """Physics steps per control step."""
        check_number("physics_dt", self.physics_dt, 0.0005, robot.PHYSICS_DT)
        count = round(robot.CONTROL_DT / self.physics_dt)
        if not math.isclose(count * self.physics_dt, robot.CONTROL_DT, rel_tol=1e-6):
            raise ValueError(
                f"physics_dt={self.physics_dt!r} must divide the control step of {robot.CONTROL_DT} s, "
                "as 0.005, 0.004, 0.0025, 0.002 and 0.001 do"
            )
        return count

    def step_limit(self, default: int | None) -> float:
        """The steps after which an episode is truncated. As in `gym.make`, -1 means never, and None the default."""
        limit = self.max_episode_steps or default
        return math.inf if limit is None or limit == -1 else limit

    def terrain_shares(self) -> dict[str, float]:
        """The probability of each terrain that may be drawn."""
        weights = self._terrain_weights()
        for name, weight in weights.items():
            check_number(f"the weight of terrain {name!r}", weight, 0, math.inf)
        if (total := sum(weights.values())) == 0:
            raise ValueError(f"terrain={self.terrain!r} has nothing to draw; give one terrain a weight above 0")
        return {name: weight / total for name, weight in weights.items()}

    def make_tile(self, terrain: str, difficulty: float, rng: np.random.Generator) -> Tile:
        return make_tile(terrain, difficulty, rng, self.height_scale)

    def dynamics_ranges(self) -> np.ndarray:
        """(4, 2) low and high of friction, added mass, kp and kd."""
        ranges = {name: RANDOMIZATION[self.randomize][name] for name in DYNAMICS_LIMITS}
        if not is_sequence(self.nominal_gains, 2):
            raise ValueError(f"nominal_gains={self.nominal_gains!r} must be (kp, kd), such as {NOMINAL_GAINS}")
        for name, nominal, usual in zip(("kp", "kd"), self.nominal_gains, NOMINAL_GAINS, strict=True):
            check_number(f"the {name} of nominal_gains", nominal, *DYNAMICS_LIMITS[name])
            if nominal != usual:
                low, high = (min(end / usual * nominal, DYNAMICS_LIMITS[name][1]) for end in ranges[name])
                ranges[name] = low, high
        for name in ranges:
            if (given := getattr(self, name)) is not None:
                ranges[name] = as_range(name, given, *DYNAMICS_LIMITS[name])
        return np.array(list(ranges.values()), dtype=float)

    def flaw_ranges(self) -> dict[str, Range]:
        """By option. That of `sensor_noise` is its factor's."""
        ranges = {}
        for name, (absent, limits) in FLAWS.items():
            given = getattr(self, name)
            if name == "sensor_noise" and isinstance(given, bool | np.bool_):
                given = float(given)
            low, high = (
                RANDOMIZATION[self.randomize].get(name, (absent, absent))
                if given is None
                else as_range(name, given, *limits)
            )
            ranges[name] = float(low), float(high)
        return ranges

    def start_ranges(self) -> tuple[Range, Range]:
        return as_range("start_x", self.start_x, -4, 4), as_range("start_y", self.start_y, -4, 4)

    def command_ranges(self) -> np.ndarray:
        """(3, 2) low and high of forward speed, sideways speed and yaw rate."""
        if not is_sequence(self.command, 3):
            raise ValueError(
                f"command={self.command!r} needs three entries (forward, sideways, yaw rate), "
                "each a number or a (low, high) range"
            )
        entries = enumerate(self.command)
        return np.array([as_range(f"command[{axis}]", entry, -MAX_COMMAND, MAX_COMMAND) for axis, entry in entries])

    def standing_share(self) -> float:
        """The chance that a drawn command is replaced by zero."""
        if isinstance(self.stand_probability, str) and self.stand_probability == "auto":
            return _AUTO_STAND_PROBABILITY if self.commands_include_standing() else 0.0
        check_number('stand_probability, unless it is "auto",', self.stand_probability, 0, 1)
        return float(self.stand_probability)

    def commands_include_standing(self) -> bool:
        low, high = self.command_ranges().T
        return bool(((low <= 0) & (high >= 0)).all())

    def observation_terms(self) -> list[str]:
        """The full names of `proprio`'s terms. In a list, a bare name is that of the paper whose reward is chosen."""
        return observation_names.full_names(self.observation, self.reward)

    def layouts(self) -> dict[str, observations.Layout]:
        """Of each key of the observation."""
        return observation_names.layouts(self.observation_terms(), self.privileged)

    def spaces(self) -> tuple[spaces.Space, spaces.Box]:
        """One robot's observation space and action space."""
        actions = spaces.Box(-self.action_limit, self.action_limit, (12,))
        return observations.observation_space(self.layouts(), self.measured_only), actions

    def reward_terms(self) -> dict[str, rewards.Term]:
        return reward_names.reward_table(self.reward, self.reward_weights or {})

    def _terrain_weights(self) -> dict[Any, float]:
        if not isinstance(self.terrain, Mapping | str | os.PathLike):
            raise ValueError(f"terrain={self.terrain!r} must be a name, a file, or weights such as {{'flat': 1}}")
        if self.terrain == terrain_names.MIXED:
            return dict.fromkeys(ROUGH_TERRAINS, 1.0)
        weights = self.terrain if isinstance(self.terrain, Mapping) else {self.terrain: 1.0}
        return {os.fspath(name) if isinstance(name, os.PathLike) else name: share for name, share in weights.items()}

    def _check_names(self) -> None:
        listed = self.observation if isinstance(self.observation, list | tuple) else ()
        if not listed:
            check_choice("observation", self.observation, observation_names.PRESETS)
        if not isinstance(weights := {} if self.reward_weights is None else self.reward_weights, Mapping):
            raise ValueError(f"reward_weights={weights!r} must map names to weights, such as {{'torque': 0}}")
        check_registered(
            (terrain_names.REGISTRY, [name for name in self._terrain_weights() if not is_height_map(name)], ""),
            (observation_names.REGISTRY, list(listed), self.reward),
            (reward_names.REGISTRY, list(weights), self.reward),
        )
        for name, weight in weights.items():
            check_number(f"the weight of reward term {name!r}", weight, -1e9, 1e9)
        if len(set(names := self.observation_terms())) < len(names):
            raise ValueError(f"observation={self.observation!r} names a term twice")
        self.reward_terms()

    def _check_sim_device(self) -> None:
        if not BACKENDS[self.backend].uses_gpu:
            check_choice(f"sim_device for {self.backend}, which runs on the CPU:", self.sim_device, (None, "cpu"))
        elif self.sim_device is not None and not re.fullmatch(r"cpu|cuda:\d+", str(self.sim_device)):
            raise ValueError(
                f"unknown sim_device {self.sim_device!r}; choose from None, 'cpu', 'cuda:0', 'cuda:1', ..."
            )

    def _check_pictures(self) -> None:
        check_choice("camera", self.camera, CAMERAS)
        if not is_sequence(self.resolution, 2):
            raise ValueError(f"resolution={self.resolution!r} must be (width, height), such as (1280, 720)")
        for side in self.resolution:
            check_integer("each side of resolution", side, 16, 4096)

    def _check_penalty_curriculum(self) -> None:
        if (given := self.penalty_curriculum) is None:
            return
        if not any(term.factor for term in self.reward_terms().values()):
            raise ValueError(f"penalty_curriculum={given!r} needs reward='rolldrop', or one of its penalties")
        if not is_sequence(given, 2):
            raise ValueError(f"penalty_curriculum={given!r} must be None, or (first factor, decay) like (0.3, 0.997)")
        for value in given:
            check_number("each entry of penalty_curriculum", value, 0.001, 1)
