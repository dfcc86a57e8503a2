"""The teacher's recipes, and the part of them that the PPO baselines share."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from tert_gym.config import Options, check_choice, check_integer, check_number
from tert_zoo.train.shaping import Shaping
from tert_zoo.train.teacher_policy import PAPER_INPUTS


@dataclass(frozen=True)
class PpoRecipe:
    """The defaults are the paper's, and rsl_rl's where it is silent."""

    steps: int = 20_000 * 4096 * 24
    robots: int = 4096
    episode_steps: int = 1000
    env: dict[str, Any] = field(
        default_factory=lambda: {
            "terrain": {
                "smooth-slope": 0.1,
                "rough-slope": 0.1,
                "stair-up": 0.35,
                "stair-down": 0.25,
                "obstacle": 0.2,
            },
            "curriculum": True,
            "sensor_noise": True,
            "pushes": True,
        }
    )
    shaping: Shaping | None = None  # None learns from the environment's own reward

    hidden: tuple[int, ...] = (512, 256, 128)
    symmetric: bool = False

    rollout_steps: int = 24
    epochs: int = 5
    minibatches: int = 4
    gamma: float = 0.99
    gae_lambda: float = 0.95
    clip_range: float = 0.2
    entropy: float = 0.01
    learning_rate: float = 1e-3  # at first; it is then steered to hold the KL divergence of an update
    first_kl: float = 0.01
    last_kl: float = 0.01
    first_std: float = 1.0
    last_std: float | None = None  # None learns the deviation; a number makes it fall geometrically to that

    def __post_init__(self) -> None:
        for name in ("steps", "robots", "episode_steps", "rollout_steps", "epochs"):
            check_integer(name, getattr(self, name), 1, math.inf)
        check_integer("minibatches", self.minibatches, 1, self.robots * self.rollout_steps // 2)
        for width in self.hidden:
            check_integer("a layer's width", width, 1, 8192)
        for name in ("gamma", "gae_lambda", "clip_range", "entropy"):
            check_number(name, getattr(self, name), 0, 1)
        for name in ("learning_rate", "first_kl", "last_kl", "first_std", "last_std"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 1e-8, 10)
        self.options().check_robots(self.robots)
        if self.shaping is not None:
            check_choice("env.reward for the shaped reward:", self.options().reward, ["legged-gym"])

    def options(self) -> Options:
        return Options.parse(self.env | {"privileged": True})


@dataclass(frozen=True)
class TeacherRecipe(PpoRecipe):
    privileged: tuple[str, ...] = PAPER_INPUTS
    encoder: tuple[int, ...] = (256, 256)
    latent: int = 12

    def __post_init__(self) -> None:
        super().__post_init__()
        for width in (*self.encoder, self.latent):
            check_integer("a layer's width", width, 1, 8192)


_QUICK = TeacherRecipe(
    steps=3_993_600,
    robots=256,
    episode_steps=600,
    env={
        "terrain": {
            "smooth-slope": 0.08,
            "rough-slope": 0.12,
            "stair-up": 0.35,
            "stair-down": 0.2,
            "obstacle": 0.25,
        },
        "sensor_noise": True,
        "pushes": True,
        "command": [[0.0, 0.85], 0.0, [-1.1, 1.1]],
        "command_steps": 300,
        "stand_probability": 0.06,
        "straight_probability": 0.75,
        "start_x": [0.5, 1.0],
        "end_on_crossing": True,
    },
    shaping=Shaping(),
    privileged=(*PAPER_INPUTS, "foot_scan", "foot_timers", "limb_contacts"),
    encoder=(96,),
    latent=32,
    hidden=(128, 128),
    symmetric=True,
    epochs=4,
    entropy=0.0,
    first_kl=0.025,
    last_kl=0.012,
    first_std=0.7,
    last_std=0.25,
)

_ZOO = replace(
    _QUICK,
    steps=22_118_400,
    robots=384,
    episode_steps=500,
    env=_QUICK.env
    | {
        "terrain": {"obstacle": 0.5, "stair-up": 0.22, "stair-down": 0.13, "rough-slope": 0.08, "smooth-slope": 0.07},
        "curriculum": True,
        "command": [[-0.05, 0.85], 0.0, [-1.1, 1.1]],
        "command_steps": 250,
        "straight_probability": 0.7,
        "start_x": [0.7, 1.2],
    },
    shaping=Shaping(
        progress=1.5, shortest_swing=0.25, fall=4, collision=0.3, action_rate=0.25, cost_ramp=0.6, halving_relief=0.2
    ),
    encoder=(128,),
    hidden=(256, 128),
    first_kl=0.02,
    last_kl=0.008,
    first_std=0.6,
    last_std=0.17,
)

TEACHER_RECIPES = {"quick": _QUICK, "zoo": _ZOO, "study": replace(_ZOO, steps=10_008_576), "paper": TeacherRecipe()}
