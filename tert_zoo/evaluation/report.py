"""A comparison as one HTML page. report.html lays it out, and escapes every name."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from itertools import cycle
from pathlib import Path
from typing import Any, Protocol

import jinja2
import numpy as np

from tert_gym.config import Options
from tert_gym.terrain import HALF_TILE, LEVELS
from tert_zoo.evaluation.differences import MEASURES
from tert_zoo.evaluation.drawing import COLOURS, footfall_svg
from tert_zoo.evaluation.episodes import Episode, Predictor, options_for, simulate
from tert_zoo.evaluation.results import FALLS, STOPPED_SHORT, EpisodeResult, grouped
from tert_zoo.sb3.actor import reading_raw

_SETTLING_STEPS, _GAIT_STEPS = 100, 150
_MOST_MARKS = 400  # failures drawn for one policy on one terrain
_MAP_EDGE = HALF_TILE + 1  # m; a failure beyond this is drawn on the map's edge


class Compared(Protocol):
    @property
    def policies(self) -> Mapping[str, Predictor]: ...
    @property
    def options(self) -> dict[str, Any]: ...
    @property
    def episodes(self) -> dict[str, list[EpisodeResult]]: ...


def tables(comparison: Compared) -> str:
    return _template().make_module({"fragment": True}).tables(comparison, MEASURES)  # type: ignore[attr-defined]


def page(comparison: Compared, command: str) -> str:
    colours = dict(zip(comparison.episodes, cycle(COLOURS), strict=False))
    by_terrain = {name: grouped(rows) for name, rows in comparison.episodes.items()}
    terrains = [name for name in next(iter(by_terrain.values())) if name != "all"]
    return _template().render(
        comparison=comparison,
        command=command,
        version=version("tert-zoo"),
        measures=MEASURES,
        colours=colours,
        levels=range(LEVELS),
        curves={t: {name: _crossed_by_level(own[t]) for name, own in by_terrain.items()} for t in terrains},
        failures={t: {name: _failures(own[t]) for name, own in by_terrain.items()} for t in terrains},
        endings=(STOPPED_SHORT, *FALLS),
        counts={name: Counter(row.ending for row in rows) for name, rows in comparison.episodes.items()},
        gaits={
            name: footfall_svg(_gait(policy, comparison.options), colours[name])
            for name, policy in comparison.policies.items()
        },
    )


@cache
def _template() -> jinja2.Template:
    text = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    return jinja2.Template(text, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)


def _crossed_by_level(rows: list[EpisodeResult]) -> list[tuple[int, float]]:
    levels = sorted({row.level for row in rows})
    return [(level, float(np.mean([row.crossed for row in rows if row.level == level]))) for level in levels]


def _failures(rows: list[EpisodeResult]) -> list[tuple[list[float], EpisodeResult]]:
    failed = [row for row in rows if not row.crossed]
    shown = failed[:: len(failed) // _MOST_MARKS + 1]
    return [(np.clip([row.x, row.y], -_MAP_EDGE, _MAP_EDGE).round(2).tolist(), row) for row in shown]


def _gait(policy: Predictor, stated: dict[str, Any]) -> np.ndarray:
    """(steps, 4) contacts on flat ground, under the test's options. None is down after a fall."""
    policy = reading_raw(policy, stated=stated)
    options = Options.parse(options_for(policy, stated) | {"max_episode_steps": None, "end_on_crossing": False})
    tile, rng = Episode("flat", 0, 0).ground(options, "validation")
    contacts = np.zeros((_SETTLING_STEPS + _GAIT_STEPS, 4), dtype=bool)
    for step, (result, _) in enumerate(simulate(policy, options, [tile], [rng], len(contacts))):
        contacts[step] = result.transition.after.foot_contacts[0]
    return contacts[_SETTLING_STEPS:]
