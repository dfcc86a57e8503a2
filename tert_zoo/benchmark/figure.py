"""One figure of a benchmark's table."""

from collections.abc import Callable
from dataclasses import dataclass

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    column: str = "Value"  # figures of one name share a row
