"""The environment options: their defaults, and the checks that they pass before anything is built."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from tert_gym import robot
from tert_gym.backends import BACKENDS
from tert_gym.state import Dynamics
from tert_gym.terrain import MAX_DIFFICULTY, ROUGH_TERRAINS, TERRAINS

Range = tuple[float, float]
NumberOrRange = float | Sequence[float]

# Table III of the Terrain Transformer paper.
RANDOMIZATION: dict[str, dict[str, Range]] = {
    "train": {"friction": (0.5, 1.25), "added_mass": (0, 5), "kp": (45, 65), "kd": (0.7, 0.9)},
    "test": {"friction": (0.1, 2.0), "added_mass": (0, 7), "kp": (40, 70), "kd": (0.6, 1.0)},
    "off": {"friction": (1, 1), "added_mass": (0, 0), "kp": (55, 55), "kd": (0.8, 0.8)},
}
NOMINAL_GAINS = (55, 0.8)  # the middles of those ranges
_AUTO_STAND_PROBABILITY = 0.15
DYNAMICS_LIMITS: dict[str, Range] = {
    "friction": (0.01, 5),
    "added_mass": (-2, 50),
    "kp": (0, 500),
    "kd": (0, 5),
}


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
    nominal_gains: Sequence[float] = NOMINAL_GAINS
    command: Sequence[NumberOrRange] = (0.4, 0.0, 0.0)
    command_steps: int = 500
    stand_probability: float | str = 0.0
    straight_probability: float = 0.0
    observation: str = "legged-gym"
    reward: str = "legged-gym"
    penalty_curriculum: Sequence[float] | None = None
    physics_dt: float = robot.PHYSICS_DT
    privileged: bool = False
    sensor_noise: bool = False
    pushes: bool = False
    relative_noise: float = 0.0
    erfi: float = 0.0
    action_limit: float = 4.0
    start_x: NumberOrRange = (-1.0, 1.0)
    end_on_crossing: bool = False
    max_episode_steps: int | None = None
    threads: int | None = None
    sim_device: str | None = None
    render_mode: str | None = None

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        for name in options:
            check_choice("option", name, [field.name for field in fields(cls)])
        return cls(**options)

    def __post_init__(self) -> None:
        check_choice("backend", self.backend, BACKENDS)
        check_choice("randomize", self.randomize, RANDOMIZATION)
        for name in ("observation", "reward"):
            check_choice(name, getattr(self, name), ("legged-gym", "rolldrop"))
        check_choice("render_mode", self.render_mode, (None, "rgb_array", "human"))
        for name in ("curriculum", "privileged", "sensor_noise", "pushes", "end_on_crossing"):
            check_choice(name, getattr(self, name), (False, True))
        if self.difficulty is not None:
            check_number("difficulty", self.difficulty, 0, MAX_DIFFICULTY)
        if self.threads is not None:
            check_integer("threads", self.threads, 1, 1024)
        check_integer("command_steps", self.command_steps, 1, math.inf)
        if self.max_episode_steps not in (None, -1):
            check_integer("max_episode_steps, unless it is -1 for no limit,", self.max_episode_steps, 1, math.inf)
        check_number("straight_probability", self.straight_probability, 0, 1)
        check_number("relative_noise", self.relative_noise, 0, 10)
        check_number("action_limit", self.action_limit, 0.01, 100)
        check_number("erfi", self.erfi, 0, robot.TORQUE_LIMIT)
        self._check_penalty_curriculum()
        self._check_sim_device()
        self.substeps()
        self.terrain_shares()
        self.dynamics_ranges()
        self.command_ranges()
        self.standing_share()
        self.start_range()

    def check_robots(self, count: int) -> None:
        check_integer(f"the number of robots on {self.backend}", count, 1, BACKENDS[self.backend].max_robots)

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

    def terrain_shares(self) -> dict[str, float]:
        """The probability of each terrain that may be drawn."""
        if isinstance(self.terrain, Mapping):
            weights = dict(self.terrain)
        else:
            check_choice("terrain", self.terrain, (*TERRAINS, "mixed"))
            weights = dict.fromkeys(ROUGH_TERRAINS if self.terrain == "mixed" else [self.terrain], 1.0)
        for name, weight in weights.items():
            check_choice("terrain", name, TERRAINS)
            check_number(f"the weight of terrain {name!r}", weight, 0, math.inf)
        if (total := sum(weights.values())) == 0:
            raise ValueError(f"terrain={self.terrain!r} has nothing to draw; give one terrain a weight above 0")
        return {name: weight / total for name, weight in weights.items()}

    def dynamics_ranges(self) -> np.ndarray:
        """(4, 2) low and high of each field of `Dynamics`."""
        ranges = dict(RANDOMIZATION[self.randomize])
        if not _is_sequence(self.nominal_gains, 2):
            raise ValueError(f"nominal_gains={self.nominal_gains!r} must be (kp, kd), such as {NOMINAL_GAINS}")
        for name, nominal, usual in zip(("kp", "kd"), self.nominal_gains, NOMINAL_GAINS, strict=True):
            check_number(f"the {name} of nominal_gains", nominal, *DYNAMICS_LIMITS[name])
            if nominal != usual:
                low, high = (min(end / usual * nominal, DYNAMICS_LIMITS[name][1]) for end in ranges[name])
                ranges[name] = low, high
        for name in ranges:
            if (given := getattr(self, name)) is not None:
                ranges[name] = _as_range(name, given, *DYNAMICS_LIMITS[name])
        return np.array([ranges[name] for name in Dynamics._fields], dtype=float)

    def command_ranges(self) -> np.ndarray:
        """(3, 2) low and high of forward speed, sideways speed and yaw rate."""
        if not _is_sequence(self.command, 3):
            raise ValueError(
                f"command={self.command!r} needs three entries (forward, sideways, yaw rate), "
                "each a number or a (low, high) range"
            )
        return np.array([_as_range(f"command[{axis}]", entry, -10, 10) for axis, entry in enumerate(self.command)])

    def standing_share(self) -> float:
        """The chance that a drawn command is replaced by zero."""
        if isinstance(self.stand_probability, str) and self.stand_probability == "auto":
            return _AUTO_STAND_PROBABILITY if self.commands_include_standing() else 0.0
        check_number('stand_probability, unless it is "auto",', self.stand_probability, 0, 1)
        return float(self.stand_probability)

    def commands_include_standing(self) -> bool:
        low, high = self.command_ranges().T
        return bool(((low <= 0) & (high >= 0)).all())

    def step_limit(self, default: int | None) -> float:
        """The steps after which an episode is truncated. As in `gym.make`, -1 means never, and None the default."""
        limit = self.max_episode_steps or default
        return math.inf if limit is None or limit == -1 else limit

    def start_range(self) -> Range:
        return _as_range("start_x", self.start_x, -4, 4)

    def _check_sim_device(self) -> None:
        if not BACKENDS[self.backend].uses_gpu:
            check_choice(f"sim_device for {self.backend}, which runs on the CPU:", self.sim_device, (None, "cpu"))
        elif self.sim_device is not None and not re.fullmatch(r"cpu|cuda:\d+", str(self.sim_device)):
            raise ValueError(
                f"unknown sim_device {self.sim_device!r}; choose from None, 'cpu', 'cuda:0', 'cuda:1', ..."
            )

    def _check_penalty_curriculum(self) -> None:
        if (given := self.penalty_curriculum) is None:
            return
        if self.reward != "rolldrop":
            raise ValueError(f"penalty_curriculum={given!r} needs reward='rolldrop'; legged_gym's reward is fixed")
        if not _is_sequence(given, 2):
            raise ValueError(f"penalty_curriculum={given!r} must be None, or (first factor, decay) like (0.3, 0.997)")
        for value in given:
            check_number("each entry of penalty_curriculum", value, 0.001, 1)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if isinstance(value, np.ndarray) or value not in list(choices):
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(map(repr, choices))}")


def check_number(name: str, value: Any, low: float, high: float) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (is_number and low <= value <= high):
        raise ValueError(f"{name} must be a number {_span(low, high)}, not {value!r}")


def check_integer(name: str, value: Any, low: int, high: float) -> None:
    if not (isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high):
        raise ValueError(f"{name} must be a whole number {_span(low, high)}, not {value!r}")


def _span(low: float, high: float) -> str:
    return f"of at least {low}" if high == math.inf else f"from {low} to {high}"


def _is_sequence(value: Any, length: int) -> bool:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    return isinstance(value, list | tuple) and len(value) == length


def _as_range(name: str, value: Any, least: float, most: float) -> Range:
    low, high = value if _is_sequence(value, 2) else (value, value)
    for end in (low, high):
        check_number(f"{name}, or each end of its (low, high) range,", end, least, most)
    if low > high:
        raise ValueError(f"{name}={value!r} is reversed; write it as ({high}, {low})")
    return float(low), float(high)
