"""Each episode's draw of a real robot's flaws."""

from collections.abc import Sequence

import numpy as np

from tert_gym.config import Options

_SIZES = {"joint_offset": 12, "com_offset": 3}  # the rest are one number


class Flaws:
    """They have a generator of their own, so that no flaw changes the ground, the start or the commands."""

    def __init__(self, options: Options) -> None:
        ranges = options.flaw_ranges()
        sizes = [_SIZES.get(name, 1) for name in ranges]
        self._low, self._high = np.repeat(list(ranges.values()), sizes, axis=0).T
        self._varies = self._low < self._high
        self._any_varies = self._varies.any()
        ends = np.cumsum(sizes).tolist()
        self._columns = {
            name: slice(end - size, end) if size > 1 else end - 1
            for name, size, end in zip(ranges, sizes, ends, strict=True)
        }

    def draw(self, episode_rngs: Sequence[np.random.Generator]) -> dict[str, np.ndarray]:
        """By option: (n,), or (n, 12) for `joint_offset` and (n, 3) for `com_offset`."""
        values, varies = self._low[None].repeat(len(episode_rngs), axis=0), self._varies
        if self._any_varies:
            shares = np.array([rng.spawn(1)[0].random(len(varies)) for rng in episode_rngs])
            values[:, varies] += shares[:, varies] * (self._high[varies] - self._low[varies])
        return {name: values[:, columns] for name, columns in self._columns.items()}
