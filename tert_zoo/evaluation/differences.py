"""How two policies differ on the same episodes. Pairing takes out the luck of the ground and the load."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from tert_zoo.evaluation.results import EpisodeResult

# Each measure's heading, and the format of its values.
MEASURES = {
    "crossed": ("Crossed", ".1%"),
    "falls": ("Falls", ".1%"),
    "speed": ("m/s", ".3f"),
    "episode_return": ("Return", ".2f"),
    "smoothness": ("Smooth", ".2f"),
    "power": ("W", ".1f"),
}
_SHARES = ("crossed", "falls")


@dataclass(frozen=True)
class Difference:
    """A mean difference, and its 95% confidence interval. One episode gives a measured value none."""

    mean: float
    interval: tuple[float, float] | None

    @property
    def is_clear(self) -> bool:
        """Whether the interval excludes zero."""
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]

    def __format__(self, spec: str) -> str:
        ends = "" if self.interval is None else f" ({self.interval[0]:+{spec}} to {self.interval[1]:+{spec}})"
        return f"{self.mean:+{spec}}{ends}"


def paired_differences(first: Sequence[EpisodeResult], second: Sequence[EpisodeResult]) -> dict[str, Difference]:
    """Second less first, by measure."""
    found = {}
    for name in MEASURES:
        gaps = np.array([getattr(b, name) - getattr(a, name) for a, b in zip(first, second, strict=True)], dtype=float)
        found[name] = of_shares(gaps) if name in _SHARES else of_means(gaps)
    return found


def of_means(gaps: np.ndarray) -> Difference:
    """Student's t."""
    mean, count = float(gaps.mean()), len(gaps)
    if count < 2:
        return Difference(mean, None)
    margin = float(stdtrit(count - 1, 0.975) * gaps.std(ddof=1) / math.sqrt(count))
    return Difference(mean, (mean - margin, mean + margin))


def of_shares(gaps: np.ndarray) -> Difference:
    """From gaps of -1, 0 or 1. Agresti and Min's interval, which keeps a width when no pair differs."""
    won, lost, count = float((gaps > 0).sum()) + 0.5, float((gaps < 0).sum()) + 0.5, len(gaps) + 2
    centre, margin = (won - lost) / count, 1.96 * math.sqrt(won + lost - (won - lost) ** 2 / count) / count
    return Difference(float(gaps.mean()), (max(centre - margin, -1.0), min(centre + margin, 1.0)))
