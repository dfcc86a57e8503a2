"""Making observations from their terms: histories, scales, noise, and what a real robot lacks."""

from collections.abc import Mapping, Sequence

import numpy as np
from gymnasium import spaces

from tert_gym.observations.layout import Layout
from tert_gym.observations.term import View

Observation = np.ndarray | dict[str, np.ndarray]


class Observer:
    """Observes `count` robots. It needs no simulator."""

    def __init__(self, layouts: Mapping[str, Layout], count: int) -> None:
        self.layouts = layouts
        own = layouts["proprio"].items()
        self._pasts = {name: np.zeros((count, term.size), np.float32) for name, term in own if term.history > 1}
        self._noisy_keys = [key for key, layout in layouts.items() if key == "proprio" or layout.noise.any()]
        self._scales = {key: _briefly(layout.scale) for key, layout in layouts.items() if (layout.scale != 1).any()}
        self._bounds = {key: (_briefly(each.space.low), _briefly(each.space.high)) for key, each in layouts.items()}

    def forget(self, robots: np.ndarray) -> None:
        for past in self._pasts.values():
            past[robots] = 0

    def observe(self, view: View, robots: np.ndarray | slice) -> dict[str, np.ndarray]:
        """Each key's new (n, size) float32 values. `robots` are those of the view; call it once for each step."""
        values = {}
        for key, layout in self.layouts.items():
            parts = [self._with_history(name, term.function(view), robots) for name, term in layout.items()]
            joined = np.concatenate(parts, axis=1, dtype=np.float32)
            if key in self._scales:
                joined *= self._scales[key]
            values[key] = self._clipped(key, joined)
        return values

    def add_noise(
        self,
        values: dict[str, np.ndarray],
        rngs: Sequence[np.random.Generator],
        relative: float = 0.0,
        sensor_factors: np.ndarray | None = None,
    ) -> None:
        """In place, row i from `rngs[i]`. Relative noise is for `proprio` alone, and `sensor_factors` are (n, 1)."""
        if relative:
            values["proprio"] *= 1 + relative * _uniform(rngs, values["proprio"].shape[1])
        keys = [key for key in self._noisy_keys if key in values]
        if sensor_factors is not None:
            sizes = [values[key].shape[1] for key in keys]
            noise = _uniform(rngs, sum(sizes)) * sensor_factors
            for key, part in zip(keys, np.split(noise, np.cumsum(sizes[:-1]), axis=1), strict=True):
                values[key] += self.layouts[key].noise * part
        for key in keys:
            self._clipped(key, values[key])

    def hide_unmeasured(self, values: dict[str, np.ndarray]) -> None:
        for key, layout in self.layouts.items():
            values[key][:, ~layout.measured] = 0

    def _with_history(self, name: str, newest: np.ndarray, robots: np.ndarray | slice) -> np.ndarray:
        if (past := self._pasts.get(name)) is None:
            return newest
        past[robots] = rows = np.concatenate([past[robots, newest.shape[1] :], newest], axis=1, dtype=np.float32)
        return rows

    def _clipped(self, key: str, values: np.ndarray) -> np.ndarray:
        low, high = self._bounds[key]
        return np.minimum(np.maximum(values, low, out=values), high, out=values)


def observation_space(layouts: Mapping[str, Layout], measured_only: bool = False) -> spaces.Space:
    """With `measured_only`, the bounds also take in the zero that stands for a hidden value."""
    boxes = {key: layout.space for key, layout in layouts.items()}
    if measured_only:
        boxes = {key: spaces.Box(np.minimum(box.low, 0), np.maximum(box.high, 0)) for key, box in boxes.items()}
    return boxes["proprio"] if len(boxes) == 1 else spaces.Dict(list(boxes.items()))


def select(observation: Observation, index: int | np.ndarray) -> Observation:
    """A copy of some rows of a batch."""
    if isinstance(observation, dict):
        return {key: np.take(value, index, axis=0) for key, value in observation.items()}
    return np.take(observation, index, axis=0)


def overwrite(observation: Observation, robots: np.ndarray, rows: Observation) -> None:
    """Replace some rows of a batch in place."""
    if isinstance(observation, dict):
        for key, value in observation.items():
            value[robots] = rows[key]
    else:
        observation[robots] = rows


def _briefly(values: np.ndarray) -> np.ndarray:
    """One number if all are equal, with which NumPy is faster."""
    return values[0] if (values == values[0]).all() else values


def _uniform(rngs: Sequence[np.random.Generator], size: int) -> np.ndarray:
    """(n, size) in [-1, 1). Four 16-bit draws from each raw word make this a third of the cost of `random`."""
    words = np.concatenate([rng.bit_generator.random_raw((size + 3) // 4) for rng in rngs])
    return words.view(np.int16).reshape(len(rngs), -1)[:, :size] * np.float32(2**-15)
