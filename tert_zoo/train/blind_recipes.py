"""The recipes of the paper's PPO baselines. Each is a teacher's recipe with another network."""

from dataclasses import dataclass, fields
from typing import Any

from tert_gym.config import check_integer
from tert_zoo.policies.blind import MAX_FRAMES
from tert_zoo.train.teacher_recipes import TEACHER_RECIPES, PpoRecipe


@dataclass(frozen=True)
class BlindRecipe(PpoRecipe):
    """Neither the actor nor the critic reads anything privileged."""

    frames: int = 1  # observations that the MLP reads
    memory: int = 0  # units of a GRU before the MLP; 0 for none

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("memory", self.memory, 0, 8192)
        check_integer("frames, which is 1 with a GRU,", self.frames, 1, 1 if self.memory else MAX_FRAMES)

    def network(self) -> dict[str, Any]:
        return {"frames": self.frames, "memory": self.memory, "hidden": self.hidden}

    def architecture(self) -> dict[str, Any]:
        own = {"kind": "gru", "memory": self.memory} if self.memory else {"kind": "stacked", "frames": self.frames}
        return own | {"hidden": list(self.hidden), "symmetric": self.symmetric}


def like_teacher(teacher: PpoRecipe, **network: Any) -> BlindRecipe:
    return BlindRecipe(**{field.name: getattr(teacher, field.name) for field in fields(PpoRecipe)} | network)


def _like(name: str, **network: Any) -> BlindRecipe:
    return like_teacher(TEACHER_RECIPES[name], **network)


BLIND_RECIPES = {
    "ppo": {"quick": _like("quick"), "zoo": _like("study"), "paper": _like("paper")},
    "stacked-ppo": {
        "quick": _like("quick", frames=5),
        "zoo": _like("study", frames=5),
        "paper": _like("paper", frames=20),
    },
    "gru": {
        "quick": _like("quick", memory=96, hidden=(96,)),
        "zoo": _like("study", memory=128, hidden=(128,)),
        "paper": _like("paper", memory=256),
    },
}
