"""Gymnasium's `NumpyToTorch` and its relatives convert all of `info`, and know only numbers. Ours also holds names."""

from typing import Any

import numpy as np
from gymnasium.error import DependencyNotInstalled


def pass_text_through_conversions() -> None:
    """Left alone, they garble a string, and fail on the array of objects that a vector environment makes of it."""
    try:
        from gymnasium.wrappers.array_conversion import array_conversion
    except (ImportError, DependencyNotInstalled):  # without array-api-compat, those wrappers cannot be used either
        return
    convert_numbers = array_conversion.dispatch(np.ndarray)

    def convert_array(value: np.ndarray, xp: Any, device: Any = None) -> Any:
        if value.dtype != object:
            return convert_numbers(value, xp, device)
        return np.fromiter((array_conversion(item, xp, device) for item in value), object, len(value))

    array_conversion.register(np.ndarray, convert_array)
    array_conversion.register(str, lambda value, xp, device=None: value)
