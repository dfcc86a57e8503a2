"""Making observations from their terms: histories, scales, noise, and what a real robot lacks."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from gymnasium import spaces

from tert_gym.compiling import Kernel
from tert_gym.observations.layout import Layout
from tert_gym.observations.term import View

Observation = np.ndarray | dict[str, np.ndarray]
_PER_DRAW = np.float32(2**-15)


class Observer:
    """Observes `count` robots. It needs no simulator."""

    def __init__(self, layouts: Mapping[str, Layout], count: int) -> None:
        self.layouts = layouts
        own = layouts["proprio"].items()
        self._pasts = {name: np.zeros((count, term.size), np.float32) for name, term in own if term.history > 1}
        self._noisy_keys = [key for key, layout in layouts.items() if key == "proprio" or layout.noise.any()]
        self._functions = {
            key: [
                partial(self._with_history, name) if term.history > 1 else term.function
                for name, term in layout.items()
            ]
            for key, layout in layouts.items()
        }
        self._facts = {
            key: np.array([each.scale, each.noise, each.space.low, each.space.high]) for key, each in layouts.items()
        }

    def forget(self, robots: np.ndarray) -> None:
        for past in self._pasts.values():
            past[robots] = 0

    def observe(self, view: View) -> dict[str, np.ndarray]:
        """Each key's new (n, size) float32 values. Call it once for each step of the view's robots."""
        values = {}
        for key, functions in self._functions.items():
            values[key] = np.concatenate([function(view) for function in functions], axis=1, dtype=np.float32)
            _scale(values[key], self._facts[key])
        return values

    def add_noise(
        self,
        values: dict[str, np.ndarray],
        draw: Callable[[int], np.ndarray],
        relative: float = 0.0,
        sensor_factors: np.ndarray | None = None,
    ) -> None:
        """In place. `draw(size)` gives uniform int16, at least (n, size). Relative noise is for `proprio` alone."""
        if relative:
            own, (_, _, low, high) = values["proprio"], self._facts["proprio"]
            own *= 1 + relative * (draw(own.shape[1])[:, : own.shape[1]] * _PER_DRAW)
            if sensor_factors is None:
                own.clip(low, high, out=own)
        if sensor_factors is not None:
            keys = [key for key in self._noisy_keys if key in values]
            draws, start = draw(sum(values[key].shape[1] for key in keys)), 0
            for key in keys:
                _perturb(values[key], self._facts[key], draws, start, sensor_factors)
                start += values[key].shape[1]

    def hide_unmeasured(self, values: dict[str, np.ndarray]) -> None:
        for key, layout in self.layouts.items():
            values[key][:, ~layout.measured] = 0

    def _with_history(self, name: str, view: View) -> np.ndarray:
        past, newest = self._pasts[name], self.layouts["proprio"][name].function(view)
        rows = np.concatenate([past[view.robots, newest.shape[1] :], newest], axis=1, dtype=np.float32)
        past[view.robots] = rows
        return rows


@Kernel
def _scale(values: np.ndarray, facts: np.ndarray) -> None:
    scale, low, high = facts[0], facts[2], facts[3]
    for row in values:
        for index in range(len(row)):
            row[index] = min(max(row[index] * scale[index], low[index]), high[index])


@Kernel
def _perturb(values: np.ndarray, facts: np.ndarray, draws: np.ndarray, start: int, factors: np.ndarray) -> None:
    noise, low, high = facts[1], facts[2], facts[3]
    for robot, row in enumerate(values):
        own, factor = draws[robot, start:], factors[robot]
        for index in range(len(row)):
            moved = row[index] + noise[index] * (np.float32(own[index]) * _PER_DRAW * factor)
            row[index] = min(max(moved, low[index]), high[index])


def observation_space(layouts: Mapping[str, Layout], measured_only: bool = False) -> spaces.Space:
    """With `measured_only`, the bounds also take in the zero that stands for a hidden value."""
    boxes = {key: layout.space for key, layout in layouts.items()}
    if measured_only:
        boxes = {key: spaces.Box(np.minimum(box.low, 0), np.maximum(box.high, 0)) for key, box in boxes.items()}
    return boxes["proprio"] if len(boxes) == 1 else spaces.Dict(list(boxes.items()))


def select(observation: Observation, index: int | slice | np.ndarray) -> Observation:
    """A copy of some rows of a batch."""
    if isinstance(observation, dict):
        return {key: value[index].copy() for key, value in observation.items()}
    return observation[index].copy()


def overwrite(observation: Observation, robots: np.ndarray, rows: Observation) -> None:
    """Replace some rows of a batch in place."""
    if isinstance(observation, dict):
        for key, value in observation.items():
            value[robots] = rows[key]
    else:
        observation[robots] = rows
