"""Observation terms by name: the two papers' lists, the privileged keys, and those that users register."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tert_gym.checks import as_numbers, check_choice, check_integer
from tert_gym.observations import legged_gym, mirror, privileged, rolldrop
from tert_gym.observations.layout import Layout
from tert_gym.observations.mirror import Mirror
from tert_gym.observations.term import Term, View
from tert_gym.registry import Registry, bare

PRESETS = {"legged-gym": legged_gym.TERMS, "rolldrop": rolldrop.TERMS}
MAX_SIZE = 100_000

REGISTRY = Registry[Term](
    "observation term",
    {f"{preset}/{name}": term for preset, terms in PRESETS.items() for name, term in terms.items()} | privileged.TERMS,
)


def register_observation(
    name: str,
    function: Callable[[View], Any],
    size: int,
    *,
    scale: float | Sequence[float] = 1.0,
    noise: float | Sequence[float] = 0.0,
    mirror: str | tuple[Sequence[int], Sequence[int]] | None = None,
    meaning: str = "",
    measured: bool = False,
    history: int = 1,
) -> None:
    """Add a term, for lists in the option `observation`.

    Args:
        name: one that is not taken.
        function: gives (n, size) values from a `View` of n robots.
        size: how many values it gives for each robot.
        scale: multiplies them. Bring them to about unit size, as our networks clip at 5.
        noise: the half width of `sensor_noise`, before scaling.
        mirror: what they become when left and right swap: "same", "vector", "rotation", "feet", "joints", or
            `(order, signs)` for `values[order] * signs`. Without one, a policy that reads it trains without symmetry.
        meaning: its unit and frame, for model cards and exports.
        measured: whether a real A1 has it. If not, the robot test gives it as zero.
        history: shows this many steps of it, oldest first.
    """
    if not callable(function):
        raise ValueError(f"the observation term {name!r} needs a function of a view, not a {type(function).__name__}")
    check_integer("size", size, 1, MAX_SIZE)
    check_integer("history", history, 1, MAX_SIZE // size)
    check_choice("measured", measured, (False, True))

    def checked(view: View) -> np.ndarray:
        values, count = as_numbers(f"the observation term {name!r} ", function(view)), len(view.command)
        if values.shape != (count, size) and not (size == 1 and values.shape == (count,)):
            raise ValueError(f"the observation term {name!r} gave shape {values.shape}; it must give {(count, size)}")
        return values.reshape(count, size)

    facts = _per_value("scale", scale, size), _per_value("noise", noise, size), _as_mirror(mirror, size)
    REGISTRY.add(name, Term(checked, int(size), str(meaning), *facts, measured, int(history)))


def full_names(observation: str | Sequence[str], preset: str) -> list[str]:
    """Of a preset's terms, or of a list whose bare names are `preset`'s."""
    if isinstance(observation, str):
        return [f"{observation}/{name}" for name in PRESETS[observation]]
    return [REGISTRY.resolve(name, preset) or name for name in observation]


def portable_names(names: Sequence[str]) -> list[str]:
    """Full names, each as briefly as it can be written and still mean the same under every preset."""
    return [
        bare(name) if {REGISTRY.resolve(bare(name), preset) for preset in PRESETS} == {name} else name for name in names
    ]


def layouts(names: Sequence[str], with_privileged: bool) -> dict[str, Layout]:
    """Of each key of the observation. A term keeps its full name only beside another of the same bare one."""
    shown = [bare(name) for name in names]
    terms = {
        short if shown.count(short) == 1 else name: REGISTRY[name] for name, short in zip(names, shown, strict=True)
    }
    keys = privileged.TERMS if with_privileged else {}
    return {"proprio": Layout(terms)} | {key: Layout({key: term}) for key, term in keys.items()}


def _per_value(name: str, given: Any, size: int) -> float | tuple[float, ...]:
    values = as_numbers(name, given)
    if values.shape not in ((), (size,)):
        raise ValueError(f"{name}={given!r} must be one number, or {size}")
    return tuple(values.tolist()) if values.ndim else float(values)


def _as_mirror(given: Any, size: int) -> Mirror | None:
    if given is None:
        return None
    named = mirror.NAMED | {"same": mirror.signs(*[1] * size)}
    if isinstance(given, str):
        check_choice("mirror", given, named)
    parts = as_numbers("mirror", named[given] if isinstance(given, str) else given)
    if parts.shape == (2, size) and sorted(parts[0]) == list(range(size)):
        order, sign = parts[0].astype(int), parts[1]
        if (order[order] == np.arange(size)).all() and (sign * sign[order] == 1).all():
            return Mirror(order, sign)
    raise ValueError(f"mirror={given!r} must be an order and signs for {size} values, which undo themselves")
