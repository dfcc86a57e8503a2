"""Roll-Drop's three recipes, and the five variants that the paper compares."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from tert_gym import ENV_OPTIONS
from tert_gym.config import Options, check_choice, check_integer, check_number
from tert_zoo.train.rolldrop_policy import check_probability
from tert_zoo.train.rolldrop_shaping import RollDropShaping


@dataclass(frozen=True)
class RollDropRecipe:
    """The defaults are the paper's, and raisimGym's where it is silent."""

    steps: int = 10_000 * 128 * 200
    robots: int = 128
    episode_steps: int = 200
    env: dict[str, Any] = field(default_factory=lambda: {"penalty_curriculum": [0.3, 0.997]})
    shaping: RollDropShaping | None = None  # None learns from the environment's own reward

    roll_drop: float = 1e-4
    train_drop: float = 0.0
    hidden: tuple[int, ...] = (512, 256, 256)
    standing_flag: bool = False  # an extra input that marks a zero command
    first_std: float = 1.0
    min_std: float = 0.2

    estimator: tuple[int, ...] = (128, 128, 128)
    estimator_epochs: int = 8
    estimator_batch: int = 6400
    estimator_learning_rate: float = 1e-3

    rollout_steps: int = 200
    epochs: int = 8
    minibatches: int = 4
    gamma: float = 0.996
    gae_lambda: float = 0.95
    clip_range: float = 0.2
    entropy: float = 0.0
    learning_rate: float = 1e-4
    last_rate_share: float = 1.0  # both learning rates fall in a line to this share of their first values

    def __post_init__(self) -> None:
        for name in ("steps", "robots", "episode_steps", "rollout_steps", "epochs"):
            check_integer(name, getattr(self, name), 1, math.inf)
        for name in ("estimator_epochs", "estimator_batch"):
            check_integer(name, getattr(self, name), 1, math.inf)
        check_integer("minibatches", self.minibatches, 1, self.robots * self.rollout_steps // 2)
        if len(self.hidden) < 2:
            raise ValueError(f"hidden={list(self.hidden)} needs two or more layers: Roll-Drop follows the second")
        for width in (*self.hidden, *self.estimator):
            check_integer("a layer's width", width, 1, 8192)
        for name in ("roll_drop", "train_drop"):
            check_probability(name, getattr(self, name))
        for name in ("gamma", "gae_lambda", "clip_range", "entropy", "last_rate_share"):
            check_number(name, getattr(self, name), 0, 1)
        for name in ("learning_rate", "estimator_learning_rate", "first_std"):
            check_number(name, getattr(self, name), 1e-8, 10)
        check_number("min_std", self.min_std, 0, self.first_std)
        options = self.options()
        options.check_robots(self.robots)
        for name, needed in (("observation", "rolldrop"), ("reward", "rolldrop"), ("privileged", False)):
            check_choice(f"env.{name} for Roll-Drop:", getattr(options, name), [needed])
        if self.shaping is not None:  # it takes the ground to be at height 0
            for terrain in options.terrain_shares():
                check_choice("env.terrain for the shaped reward:", terrain, ["flat", "bumps"])

    def options(self) -> Options:
        """Those of TertA1-RollDrop-v0, changed by `env`."""
        return Options.parse(ENV_OPTIONS["TertA1-RollDrop-v0"] | self.env)


# Each variant, as changes to a recipe.
VARIANTS: dict[str, dict[str, float]] = {
    "roll-drop": {"roll_drop": 1e-4, "train_drop": 0.0, "env.erfi": 0.0},
    "none": {"roll_drop": 0.0, "train_drop": 0.0, "env.erfi": 0.0},
    "erfi": {"roll_drop": 0.0, "train_drop": 0.0, "env.erfi": 2.5},
    "train-drop": {"roll_drop": 0.0, "train_drop": 1e-3, "env.erfi": 0.0},
    "both": {"roll_drop": 1e-4, "train_drop": 1e-3, "env.erfi": 0.0},
}

_QUICK = RollDropRecipe(
    steps=1_536_000,
    env={"penalty_curriculum": [0.001, 0.925], "command_steps": 100},
    shaping=RollDropShaping(),
    hidden=(128, 128),
    standing_flag=True,
    first_std=1.3,
    estimator_epochs=1,
    estimator_batch=256,
    estimator_learning_rate=2e-3,
    rollout_steps=24,
    epochs=4,
    gamma=0.96,
    gae_lambda=0.87,
    learning_rate=7e-4,
    last_rate_share=0.2,
)

# Nearly all falls come just after the start, so it has more starts, dearer falls and lasting exploration noise.
_ZOO = replace(
    _QUICK,
    steps=6_144_000,
    episode_steps=120,
    env=_QUICK.env | {"command_steps": 60},
    shaping=RollDropShaping(fall=100),
    hidden=(256, 128),
    rollout_steps=40,
    entropy=0.004,
    learning_rate=6e-4,
    last_rate_share=0.05,
)

ROLLDROP_RECIPES = {"quick": _QUICK, "zoo": _ZOO, "paper": RollDropRecipe()}
