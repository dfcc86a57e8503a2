"""The page's live plots."""

import html
from typing import Any

import numpy as np
import viser

from tert_gym.robot import CONTROL_DT
from tert_zoo.evaluation.drawing import COLOURS, footfall_svg
from tert_zoo.watching.stage import HISTORY_STEPS, Stage

_STRIDE = 2  # steps between two points
_TIMES: Any = CONTROL_DT * np.arange(_STRIDE - HISTORY_STEPS, 1, _STRIDE)
_FOOTFALL_STEPS = 100
# Each plot's title, and the span of its values.
_PLOTS = {"Forward, m/s (dashed: command)": (-0.8, 1.4), "Turning, rad/s": (-1.5, 1.5), "Power, W": (0, 250)}
_CAPTION = '<div style="font-size: .8em; font-weight: 600; margin: .4em 0 .2em">{}</div>'


class Plots:
    def __init__(self, gui: viser.GuiApi) -> None:
        lines: Any = (
            {},
            {"stroke": "#555", "dash": (5, 4), "width": 1.5},
            *({"stroke": colour, "width": 1.5} for colour in COLOURS[:2]),
        )
        plain = {"gap": 2, "font": "10px sans-serif", "ticks": {"show": False}}
        axes: Any = (plain | {"size": 16, "space": 45}, plain | {"size": 28, "space": 16})
        self._charts = []
        for title, span in _PLOTS.items():
            gui.add_html(_padded(_CAPTION.format(title)))
            scales: Any = {"x": {"time": False}, "y": {"range": span}}
            blank = (_TIMES, *np.full((3, len(_TIMES)), np.nan))
            chart = gui.add_uplot(
                blank, lines, scales=scales, axes=axes, legend={"show": False}, height=100, padding=(6, 8, 0, 0)
            )
            self._charts.append(chart)
        self._drawings = gui.add_html("")

    def show(self, stage: Stage) -> None:
        series = np.full((len(_PLOTS), 3, HISTORY_STEPS), np.nan)  # the command, and each robot
        drawings = []
        for index, history in enumerate(stage.histories):
            if not history:
                continue
            asked, actual, power, contacts, _ = map(np.array, zip(*history, strict=True))
            series[:, 1 + index, -len(history) :] = actual[:, 0], actual[:, 2], power
            if stage.walkers[index].ending is None:
                series[:2, 0, -len(history) :] = asked[:, 0], asked[:, 2]
            name, colour = html.escape(stage.choice.policies[index]), COLOURS[index]
            recent = np.vstack([np.zeros((_FOOTFALL_STEPS, 4), bool), contacts])[-_FOOTFALL_STEPS:]
            drawings += [_CAPTION.format(f"Footfalls of {name}, last 2 s"), footfall_svg(recent, colour)]
            if (weights := stage.attention(index)) is not None:
                caption = f"Its attention over the last {len(weights)} steps, newest last"
                drawings += [_CAPTION.format(caption), _bars_svg(weights, colour)]
        for chart, values in zip(self._charts, series, strict=True):
            chart.data = (_TIMES, *np.ascontiguousarray(values[:, _STRIDE - 1 :: _STRIDE]))
        self._drawings.content = _padded("".join(drawings))


def _bars_svg(weights: np.ndarray, colour: str) -> str:
    width, heights = 270 / len(weights), 30 * weights / max(weights.max(), 1e-9)
    bars = "".join(
        f'<rect x="{24 + index * width:.1f}" y="{31 - tall:.1f}" width="{0.8 * width:.1f}" height="{tall + 0.5:.1f}"/>'
        for index, tall in enumerate(heights)
    )
    return f'<svg viewBox="0 0 296 32" width="100%" fill="{colour}" role="img" aria-label="Attention">{bars}</svg>'


def _padded(content: str) -> str:
    return f'<div style="padding: 0 .75em; overflow-wrap: anywhere">{content}</div>'
