"""Checks of what users give. Each error names the value, and what would be valid."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

Range = tuple[float, float]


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


def is_sequence(value: Any, length: int) -> bool:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    return isinstance(value, list | tuple) and len(value) == length


def as_range(name: str, value: Any, least: float, most: float) -> Range:
    low, high = value if is_sequence(value, 2) else (value, value)
    for end in (low, high):
        check_number(f"{name}, or each end of its (low, high) range,", end, least, most)
    if low > high:
        raise ValueError(f"{name}={value!r} is reversed; write it as ({high}, {low})")
    return float(low), float(high)


def as_numbers(name: str, values: Any) -> np.ndarray:
    """A float array, if they are all finite."""
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    if np.count_nonzero(np.isfinite(array)) < array.size:  # faster than `all` for one robot
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name}{index} is {array[tuple(index)]}; every value must be finite")
    return array


def _span(low: float, high: float) -> str:
    return f"of at least {low}" if high == math.inf else f"from {low} to {high}"
