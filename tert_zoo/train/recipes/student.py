"""The blind student's recipes."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any

from tert_gym.checks import check_choice, check_integer, check_number
from tert_gym.config import Options
from tert_zoo.train.imitation import ImitationSettings
from tert_zoo.train.imitation.settings import Budget
from tert_zoo.train.recipes.terrain import FOR_A_ROBOT


@dataclass(frozen=True)
class StudentRecipe(ImitationSettings):
    """The teacher supplies the command range and any gains of its own, unless `env` gives them."""

    robots: int = 256
    episode_steps: int = 1000
    env: dict[str, Any] = field(default_factory=dict)
    noisy_share: float = 1.0  # of the robots, whose `proprio` carries sensor noise
    measured_only: bool = False  # whether it ignores the values of `proprio` that a real A1 does not measure
    within_joint_limits: bool = False  # whether its actions are clipped so that no target lies beyond them

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("episode_steps", self.episode_steps, 1, math.inf)
        check_number("noisy_share", self.noisy_share, 0, 1)
        for name in ("measured_only", "within_joint_limits"):
            check_choice(name, getattr(self, name), (False, True))
        if self.target == "latent":
            check_choice("measured_only for a student that runs its teacher's actor:", self.measured_only, [False])
            check_choice("action_tokens for a student that runs its teacher's actor:", self.action_tokens, [True])
        (options := Options.parse(self.env)).check_robots(self.robots)
        check_choice("env.measured_only, which would blind the teacher:", options.measured_only, [False])

    def imitation_settings(self) -> dict[str, Any]:
        return {setting.name: getattr(self, setting.name) for setting in fields(ImitationSettings)}


_QUICK = StudentRecipe(
    layers=2,
    width=96,
    heads=1,
    context=8,
    dropout=0.0,
    pretrain_steps=51_200,
    pretrain_updates=150,
    correct_steps=896_000,
    correct_updates=1800,
    correct_rounds=20,
    learning_rate=4e-3,
    data_decay=0.85,
    episode_steps=600,
    env={
        "backend": "numba",
        "terrain": {"obstacle": 0.55, "stair-up": 0.27, "stair-down": 0.1, "rough-slope": 0.05, "smooth-slope": 0.03},
        "command_steps": 300,
        "stand_probability": 0.05,
        "straight_probability": 0.8,
        "start_x": [0.5, 1.0],
        "end_on_crossing": True,
    },
    noisy_share=0.5,
)

# Every student in the comparison with the paper. At this width a Transformer and a TCN have about as many weights.
_STUDY = replace(
    _QUICK,
    width=128,
    heads=2,
    context=20,
    pretrain_steps=256_000,
    pretrain_updates=600,
    correct_steps=2_304_000,
    correct_updates=5400,
    correct_rounds=30,
    learning_rate=3e-3,
    data_decay=0.95,
    env=_QUICK.env | {"turn_probability": 0.04},
)

# The curriculum keeps it on the high levels, where a blind robot most often parts from its teacher.
_ZOO = replace(
    _QUICK,
    layers=3,
    width=128,
    heads=2,
    context=16,
    correct_steps=7_680_000,
    correct_updates=20_000,
    correct_rounds=60,
    learning_rate=2e-3,
    weight_decay=0.05,
    data_decay=0.96,
    episode_steps=500,
    env=FOR_A_ROBOT
    | {
        "terrain": {
            "obstacle": 0.48,
            "stair-up": 0.32,
            "stair-down": 0.08,
            "rough-slope": 0.03,
            "flat": 0.06,
            "soft": 0.03,
        },
        "curriculum": True,
        "difficulty": 0.6,
        "motor_speed": [18.0, 45.0],
        "stand_probability": 0.05,
        "straight_probability": 0.6,
        "turn_probability": 0.08,
        "ahead_probability": 0.6,
    },
    noisy_share=0.6,
    measured_only=True,
    within_joint_limits=True,
)

_ROBOT = replace(_ZOO, correct_steps=2_560_000, correct_updates=6500, correct_rounds=40, learning_rate=3e-3)

# A window step costs twenty stream steps, so this collects far less, and leaves out a real robot's flaws.
_ZOO_WINDOW = StudentRecipe(
    mode="window",
    pretrain_steps=153_600,
    pretrain_updates=300,
    correct_steps=409_600,
    correct_updates=2800,
    correct_rounds=20,
    learning_rate=1.5e-3,
    weight_decay=0.05,
    data_decay=0.97,
    robots=64,
    episode_steps=500,
    env={
        name: _ZOO.env[name] for name in ("backend", "terrain", "curriculum", "difficulty", "command_steps", "start_x")
    }
    | {"stand_probability": 0.05, "straight_probability": 0.7, "turn_probability": 0.05, "ahead_probability": 0.7},
    noisy_share=0.5,
)

_PAPER = StudentRecipe(
    mode="window",
    heads=1,
    pretrain_steps=10 * 2048 * 1000,
    pretrain_updates=200_000,
    correct_steps=10 * 2048 * 1000,
    correct_updates=200_000,
    correct_rounds=10,
    batch_steps=64 * 20,
    optimizer="adamw",
    learning_rate=1e-4,
    warm_up_updates=10_000,
    last_rate_share=1.0,
    weight_decay=1e-4,
    gradient_clip=0.25,
    mixed_precision=False,
    robots=2048,
    env={
        "terrain": {"smooth-slope": 0.1, "rough-slope": 0.1, "stair-up": 0.35, "stair-down": 0.25, "obstacle": 0.2},
        "pushes": True,
    },
)

STUDENT_RECIPES = {
    "quick": _QUICK,
    "robot": _ROBOT,
    "zoo": _ZOO,
    "zoo-window": _ZOO_WINDOW,
    "study": _STUDY,
    "paper": _PAPER,
}


def in_one_stage(recipe: StudentRecipe, stage: str) -> StudentRecipe:
    """The recipe with the whole budget of both stages given to "pretrain" or to "correct"."""
    changes: dict[str, Any] = {}
    for part in Budget._fields:
        total = getattr(recipe, f"pretrain_{part}") + getattr(recipe, f"correct_{part}")
        changes |= {f"pretrain_{part}": 0, f"correct_{part}": 0, f"{stage}_{part}": total}
    if stage == "pretrain":  # the teacher's data does not change from round to round
        changes["pretrain_rounds"] = 1
    return replace(recipe, **changes)


def as_rma(recipe: StudentRecipe, width: int = 128) -> StudentRecipe:
    """RMA estimates the teacher's latent from 50 steps, and learns on its own trajectories alone."""
    return replace(in_one_stage(recipe, "correct"), network="tcn", target="latent", width=width, context=50)


RMA_RECIPES = {"quick": as_rma(_QUICK), "zoo": as_rma(_STUDY), "paper": as_rma(_PAPER, width=32)}
