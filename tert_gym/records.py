"""Batches that keep one record for each robot, so that compiled code takes all their arrays as one."""

from typing import Any, ClassVar, Self

import numpy as np


class Column:
    """Reads as an (n, *shape) view of the records."""

    def __init__(self, *shape: int, dtype: type = float) -> None:
        self._shown = dtype
        self.dtype = np.dtype((np.uint8 if shape and dtype is bool else dtype, shape))  # Numba cannot nest booleans

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, batch: Any, owner: type) -> np.ndarray:
        if batch is None:
            return self  # type: ignore[return-value]
        view = batch.records[self._name]
        view = batch.__dict__[self._name] = view.view(bool) if self._shown is bool else view
        return view


class Records:
    """A subclass lists its `Column`s."""

    dtype: ClassVar[np.dtype]
    _bytes: ClassVar[np.dtype]  # NumPy copies whole records much faster than their fields

    def __init_subclass__(cls) -> None:
        columns = [(name, each.dtype) for name, each in vars(cls).items() if isinstance(each, Column)]
        cls.dtype = np.dtype(columns, align=True)
        cls._bytes = np.dtype((np.void, cls.dtype.itemsize))

    def __init__(self, records: np.ndarray) -> None:
        self.records = records

    @classmethod
    def zeros(cls, count: int) -> Self:
        return cls(np.zeros(count, cls.dtype))

    def copy_of_records(self) -> np.ndarray:
        return self._raw().copy().view(self.dtype)

    def records_with(self, robots: np.ndarray, rows: Self) -> np.ndarray:
        """A copy, in which some are replaced."""
        merged = self._raw().copy()
        merged[robots] = rows._raw()
        return merged.view(self.dtype)

    def _raw(self) -> np.ndarray:
        return self.records.view(self._bytes)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self.records)} robots: {', '.join(self.dtype.names or ())}>"

    def __getstate__(self) -> dict[str, Any]:
        """A copy makes its own views."""
        return {name: value for name, value in vars(self).items() if name not in (self.dtype.names or ())}
