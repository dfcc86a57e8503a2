"""Reward terms by name: the two papers' tables, and those that users register."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tert_gym.checks import as_numbers
from tert_gym.registry import Registry, bare
from tert_gym.rewards import legged_gym, rolldrop
from tert_gym.rewards.term import Term
from tert_gym.rewards.transition import Transition

PRESETS = {"legged-gym": legged_gym.TERMS, "rolldrop": rolldrop.TERMS}

REGISTRY = Registry[Term](
    "reward term", {f"{preset}/{name}": term for preset, terms in PRESETS.items() for name, term in terms.items()}
)


def register_reward(name: str, function: Callable[[Transition], Any]) -> None:
    """Add a term, which counts once the option `reward_weights` gives it a weight.

    Args:
        name: one that is not taken.
        function: gives (n,) values from a `Transition` of n robots. A step earns 0.02 × weight × value.
    """
    if not callable(function):
        raise ValueError(f"the reward term {name!r} needs a function of a step, not a {type(function).__name__}")

    def checked(step: Transition) -> np.ndarray:
        values = as_numbers(f"the reward term {name!r} ", function(step))
        if values.shape != (shape := (len(step.action),)):
            raise ValueError(f"the reward term {name!r} gave shape {values.shape}; it must give {shape}")
        return values

    REGISTRY.add(name, Term(0.0, checked))


def reward_table(preset: str, weights: Mapping[str, float]) -> dict[str, Term]:
    """The preset's terms with these changes, by the names that `info` gives them: bare, unless that one is taken."""
    table, changed = dict(PRESETS[preset]), set()
    for name, weight in weights.items():
        if (full := REGISTRY.resolve(name, preset) or name) in changed:
            raise ValueError(f"reward_weights names {full!r} twice; give it one weight")
        changed.add(full)
        is_shadowed = bare(full) in PRESETS[preset] and not full.startswith(f"{preset}/")
        table[full if is_shadowed else bare(full)] = REGISTRY[full]._replace(weight=float(weight))
    return table
