"""Terms laid end to end, as one array of an observation."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import accumulate

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from tert_gym.observations.mirror import Mirror, join
from tert_gym.observations.term import Term


class Layout(Mapping[str, Term]):
    """The terms in order, by the names that cards and exports give them."""

    def __init__(self, terms: Mapping[str, Term]) -> None:
        self._terms = dict(terms)
        ends = list(accumulate(term.size for term in terms.values()))
        self.size = ends[-1]
        self.slices = {name: slice(end - term.size, end) for (name, term), end in zip(terms.items(), ends, strict=True)}

    def __getitem__(self, name: str) -> Term:
        return self._terms[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._terms)

    def __len__(self) -> int:
        return len(self._terms)

    def each(self, fact: Callable[[Term], ArrayLike]) -> np.ndarray:
        """(size,) one fact of each value's term."""
        return np.concatenate([term.each(fact(term)) for term in self.values()])

    @cached_property
    def scale(self) -> np.ndarray:
        return self.each(lambda term: term.scale).astype(np.float32)

    @cached_property
    def noise(self) -> np.ndarray:
        """The half width of each value's sensor noise, after scaling."""
        return self.each(lambda term: np.multiply(term.scale, term.noise)).astype(np.float32)

    @cached_property
    def measured(self) -> np.ndarray:
        return self.each(lambda term: term.measured)

    @cached_property
    def space(self) -> spaces.Box:
        low, high = self.each(lambda term: term.bounds[0]), self.each(lambda term: term.bounds[1])
        return spaces.Box(low.astype(np.float32), high.astype(np.float32))

    def mirror(self) -> Mirror | None:
        """None if some term has no mirror image."""
        mirrors = [term.whole_mirror() for term in self.values()]
        return None if None in mirrors else join(filter(None, mirrors))
