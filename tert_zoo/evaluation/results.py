"""What a test finds: a row for each episode, and their means."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields

import numpy as np

from tert_zoo.evaluation.episodes import wilson_interval

CROSSED, STOPPED_SHORT = "crossed", "stopped short"
FALLS = ("fell on its belly", "rolled over", "pitched forward", "pitched backward", "diverged")
_TIPPED = 0.45  # of gravity along the base's x or y axis: 27°


@dataclass(frozen=True)
class Scores:
    """Means over episodes, each episode counted up to its end."""

    episodes: int
    crossed: float  # share that left the tile and never fell
    crossed_interval: tuple[float, float]  # 95%, Wilson
    falls: float  # share that terminated
    speed: float  # m/s, forward in the base frame
    episode_return: float
    smoothness: float  # Σ|aₜ − aₜ₋₁| per step
    power: float  # W
    tile_power: float  # W, over the steps on the tile
    beyond_limits: float  # share of the steps in which an action puts a target beyond its joint's limits
    rms_torques: tuple[float, ...]  # (12,) N·m
    peak_torques: tuple[float, ...]  # (12,) N·m; the mean of the episodes' peaks, after the first second's landing


@dataclass(frozen=True)
class EpisodeResult:
    """One episode of a test. The fields that `Scores` has too mean the same."""

    terrain: str
    level: int
    number: int
    ending: str  # "crossed", "stopped short", or how it fell
    seconds: float
    x: float  # m from the tile's centre, where it ended
    y: float
    speed: float
    episode_return: float
    smoothness: float
    power: float
    tile_power: float
    beyond_limits: float
    rms_torques: tuple[float, ...]
    peak_torques: tuple[float, ...]
    drawn: dict[str, float | list[float]]  # the dynamics and flaws, by option
    # The size of the batch that the network saw it in, and its place there. They decide the rounding.
    batch: int
    slot: int

    @property
    def crossed(self) -> bool:
        return self.ending == CROSSED

    @property
    def falls(self) -> bool:
        return self.ending in FALLS


def ending_of(crossed: bool, terminated: bool, diverged: bool, gravity_b: np.ndarray) -> str:
    """From an episode's last step."""
    belly, rolled, forward, backward, lost = FALLS
    if not terminated:
        return CROSSED if crossed else STOPPED_SHORT
    x, y, z = gravity_b
    if diverged or max(abs(x), abs(y), z + _TIPPED) < _TIPPED:
        return lost if diverged else belly
    return rolled if abs(y) > abs(x) else forward if x > 0 else backward


def grouped(rows: Sequence[EpisodeResult], apart: Collection[str] = ()) -> dict[str, list[EpisodeResult]]:
    """By terrain, then "all", and then the terrains that are no part of "all"."""
    groups = {name: [row for row in rows if row.terrain == name] for name in dict.fromkeys(row.terrain for row in rows)}
    ordered = {name: own for name, own in groups.items() if name not in apart}
    if ordered:
        ordered["all"] = [row for row in rows if row.terrain not in apart]
    return ordered | groups


def summarise(rows: Sequence[EpisodeResult], apart: Collection[str] = ()) -> dict[str, Scores]:
    return {name: _scores(own) for name, own in grouped(rows, apart).items()}


def _scores(rows: Sequence[EpisodeResult]) -> Scores:
    names = [field.name for field in fields(Scores) if field.name not in ("episodes", "crossed_interval")]
    means = {name: np.mean([getattr(row, name) for row in rows], axis=0).tolist() for name in names}
    means |= {name: tuple(means[name]) for name in ("rms_torques", "peak_torques")}
    return Scores(episodes=len(rows), crossed_interval=wilson_interval(means["crossed"], len(rows)), **means)
