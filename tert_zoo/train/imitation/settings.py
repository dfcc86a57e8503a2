"""The student's size, its optimiser, and the budgets of its two stages."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from tert_gym.checks import check_choice, check_integer, check_number
from tert_zoo.policies.networks.gpt import check_gpt_sizes, steps_in_sight
from tert_zoo.policies.networks.tcn import check_tcn_sizes

_SIZES = {"gpt": ("mode", "layers", "width", "heads", "context", "dropout"), "tcn": ("width", "context", "dropout")}


class Budget(NamedTuple):
    """One stage. Each round collects its share of the steps, and then makes its share of the updates."""

    steps: int
    updates: int
    rounds: int


@dataclass(frozen=True)
class ImitationSettings:
    """docs/imitation.md describes each. The model's defaults are the paper's sizes."""

    network: str = "gpt"
    target: str = "action"
    mode: str = "stream"
    layers: int = 3
    width: int = 256
    heads: int = 4
    context: int = 20
    dropout: float = 0.05
    action_tokens: bool = True  # whether a GPT's tell it anything

    pretrain_steps: int = 50_000
    pretrain_updates: int = 500
    pretrain_rounds: int = 1
    correct_steps: int = 100_000
    correct_updates: int = 1000
    correct_rounds: int = 10

    batch_steps: int = 1280  # in an update, cut into sequences
    optimizer: str = "muon"
    learning_rate: float = 1e-3
    warm_up_updates: int = 50
    last_rate_share: float = 0.02  # in each stage the rate falls linearly to this share of itself
    weight_decay: float = 0.01
    gradient_clip: float = 1.0
    data_decay: float = 1.0  # a round's steps are drawn this much less often for each later round
    mixed_precision: bool = True  # bfloat16 matrix products, where the hardware has them

    def __post_init__(self) -> None:
        check_choice("network", self.network, _SIZES)
        check_choice("target", self.target, ("action", "latent"))
        (check_gpt_sizes if self.network == "gpt" else check_tcn_sizes)(**self.sizes())
        check_choice(f"action_tokens of a {self.network}:", self.action_tokens, {True, self.network != "gpt"})
        check_choice("optimizer", self.optimizer, ("muon", "adamw"))
        check_choice("mixed_precision", self.mixed_precision, (False, True))
        for stage in ("pretrain", "correct"):
            check_integer(f"{stage}_rounds", rounds := getattr(self, f"{stage}_rounds"), 0, 10_000)
            for part in ("steps", "updates"):
                check_integer(
                    f"{stage}_{part}, for {rounds} rounds,", getattr(self, f"{stage}_{part}"), rounds, math.inf
                )
        check_integer("batch_steps", self.batch_steps, 1, math.inf)
        check_integer("warm_up_updates", self.warm_up_updates, 0, math.inf)
        for name in ("learning_rate", "gradient_clip"):
            check_number(name, getattr(self, name), 1e-8, math.inf)
        for name in ("last_rate_share", "weight_decay", "data_decay"):
            check_number(name, getattr(self, name), 0, 1)

    def sizes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SIZES[self.network]}

    def budget(self, stage: str) -> Budget:
        budget = Budget(*(getattr(self, f"{stage}_{part}") for part in Budget._fields))
        return budget if budget.rounds else Budget(0, 0, 0)

    def sequence_steps(self) -> int:
        """The length of a training sequence. Beyond a window, it outlasts the sight, so as to fill the memory."""
        if self.network == "tcn":
            return 3 * self.context
        sight = steps_in_sight(self.mode, self.layers, self.context)
        return sight if self.mode == "window" else sight + self.context + 2
