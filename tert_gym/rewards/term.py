"""The one way to write a reward term, for the papers' tables, users' terms and a recipe's shaping."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tert_gym.compiling import Kernel
from tert_gym.rewards.transition import Transition
from tert_gym.robot import CONTROL_DT

Quantity = Callable[[Transition], np.ndarray]  # (n,)


class Term(NamedTuple):
    weight: float  # per second
    function: Quantity
    factor: Quantity | None = None  # a schedule that several terms share


class Quantities:
    """Several that one kernel works out. Indexing by name gives one of them.

    The kernel takes the records to fill, those of the step, of the states before and after, and then `more(step)`.
    """

    def __init__(
        self, names: Iterable[str], kernel: Kernel, more: Callable[[Transition], tuple] = lambda step: ()
    ) -> None:
        self.names, self._kernel, self._more = list(names), kernel, more
        self._dtype = np.dtype([(name, float) for name in self.names])

    def __getitem__(self, name: str) -> Quantity:
        return _Member(self, self.names.index(name))

    def __call__(self, step: Transition) -> np.ndarray:
        """(n, names)."""
        values = np.empty((len(step.records), len(self.names)))
        records = values.view(self._dtype)[:, 0]
        self._kernel(records, step.records, step.before.records, step.after.records, *self._more(step))
        return values


@dataclass(frozen=True)
class _Member:
    group: Quantities
    column: int

    def __call__(self, step: Transition) -> np.ndarray:
        return step.value_of(self.group)[:, self.column]


class Reward:
    """Weighs a table of terms."""

    def __init__(self, terms: Mapping[str, Term]) -> None:
        self.terms, self._weights = terms, np.array([term.weight for term in terms.values()], dtype=float)
        self._starts: dict[Any, int] = {}  # of each group or lone quantity, when their values lie side by side
        self._width = 0
        self._columns = np.array([(self._column(term.function), self._column(term.factor)) for term in terms.values()])

    def __call__(self, step: Transition) -> tuple[np.ndarray, np.ndarray]:
        """Each term's share of this step's reward (terms, n), and their sum (n,)."""
        count, parts = len(step.records), [step.value_of(source) for source in self._starts]
        values = parts[0] if len(parts) == 1 and parts[0].ndim == 2 else np.column_stack(parts).astype(float, "C")
        shares, total = np.empty((len(self._weights), count)), np.empty(count)
        _weigh(values, self._columns, self._weights, shares, total)
        return shares, total

    def _column(self, quantity: Quantity | None) -> int:
        if quantity is None:
            return -1
        source, column = (quantity.group, quantity.column) if isinstance(quantity, _Member) else (quantity, 0)
        if source not in self._starts:
            self._starts[source] = self._width
            self._width += len(source.names) if isinstance(source, Quantities) else 1
        return self._starts[source] + column


@Kernel
def _weigh(values: np.ndarray, columns: np.ndarray, weights: np.ndarray, shares: np.ndarray, total: np.ndarray) -> None:
    for robot, own in enumerate(values):
        earned = 0.0
        for term, weight in enumerate(weights):
            factor = 1.0 if columns[term, 1] < 0 else own[columns[term, 1]]
            shares[term, robot] = share = weight * factor * CONTROL_DT * own[columns[term, 0]]
            earned += share
        total[robot] = earned
