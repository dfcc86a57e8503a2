"""The page's controls. They only queue wishes; the loop that owns the simulation grants them."""

import html
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from queue import SimpleQueue
from typing import Any, NamedTuple

import viser

from tert_gym.backends import BACKENDS
from tert_gym.checks import check_choice, check_number
from tert_gym.terrain import LEVELS
from tert_gym.terrain.named import MIXED, REGISTRY
from tert_zoo.evaluation.drawing import COLOURS
from tert_zoo.watching.controls import KEY_NAMES, KEYS_HELP, SPEEDS
from tert_zoo.watching.stage import Choice, Stage

_NOBODY = "nobody"
_SPEED_NAMES = {f"{speed:g}×": speed for speed in SPEEDS}
_COMMANDS = {"Forward m/s": 1.5, "Left m/s": 0.8, "Turn rad/s": 1.6}  # and how far each slider goes
_BUTTONS = {"Push": "p", "Pause": " ", "Step": "n", "Reset": "r"}
_ARROWS = {"arrowup": "w", "arrowdown": "s", "arrowleft": "q", "arrowright": "e"}


class _Slider(NamedTuple):
    label: str
    low: float
    high: float
    step: float
    per_unit: int = 1  # of its option


_SLIDERS = {
    "difficulty": _Slider("Level", 0, LEVELS - 1, 1, LEVELS),
    "added_mass": _Slider("Load kg", 0, 15, 0.5),
    "friction": _Slider("Friction", 0.1, 2, 0.05),
    "latency": _Slider("Latency ms", 0, 60, 5, 1000),
}


class Wish(NamedTuple):
    kind: str  # "key", "command", "speed", or the name of a picker
    value: Any


class Panel:
    def __init__(self, gui: viser.GuiApi, policies: Sequence[str], first: Choice) -> None:
        self.wishes: SimpleQueue[Wish] = SimpleQueue()
        self._status = gui.add_html("")
        with gui.add_folder("Drive"):
            self._commands = [
                self._watched(gui.add_slider(label, -end, end, 0.05, 0.0, marks=()), "command", axis)
                for axis, (label, end) in enumerate(_COMMANDS.items())
            ]
            gui.add_button_group("Robot", list(_BUTTONS)).on_click(self._on_button)
            self._speed = self._watched(gui.add_dropdown("Speed", list(_SPEED_NAMES)), "speed")
            gui.add_html(f'<div style="font-size: .72em; opacity: .7; padding: 0 1em .5em">Keys: {KEYS_HELP}</div>')
        self._choices: dict[str, list[str]] = {
            "policy": list(policies),
            "beside": [_NOBODY, *policies],
            "terrain": list(dict.fromkeys([*REGISTRY.names(), MIXED, first.options["terrain"]])),
            "backend": list(BACKENDS),
        }
        labels = {"policy": "Policy", "beside": "Beside it", "terrain": "Terrain", "backend": "Engine"}
        with gui.add_folder("Scene"):
            self._pickers = {
                name: self._watched(gui.add_dropdown(labels[name], choices), name)
                for name, choices in self._choices.items()
            }
            for name, (label, low, high, step, _) in _SLIDERS.items():
                self._pickers[name] = self._watched(gui.add_slider(label, low, high, step, low, marks=()), name)
        with gui.add_folder("Markers"):
            self.contacts, self.scan = gui.add_checkbox("Contacts", False), gui.add_checkbox("Height scan", False)
        hotkeys: dict[Any, str] = {"space" if key == " " else key.upper(): key for key in KEY_NAMES} | _ARROWS
        for hotkey, key in hotkeys.items():
            self._bind(gui.add_command(KEY_NAMES[key], hotkey=hotkey), key)

    def changed(self, choice: Choice, wish: Wish) -> Choice:
        """After a picker's wish. A page can send any value, so each is checked. A replay ends with its scene."""
        name, value = wish
        choice = replace(choice, replay=None)
        if name in _SLIDERS:
            label, low, high, _, per_unit = _SLIDERS[name]
            check_number(label, value, low, high)
            return replace(choice, options=choice.options | {name: value / per_unit})
        check_choice(name, value, self._choices[name])
        if name == "policy":
            return replace(choice, policies=(value, *choice.policies[1:]))
        if name == "beside":
            return replace(choice, policies=choice.policies[:1] + (() if value == _NOBODY else (value,)))
        return replace(choice, options=choice.options | {name: value})

    def speed_of(self, wish: Wish) -> float:
        check_choice("speed", wish.value, _SPEED_NAMES)
        return _SPEED_NAMES[wish.value]

    def show_settings(self, stage: Stage) -> None:
        """What is really in force, drawn values included."""
        walker, controls = stage.walkers[0], stage.controls
        values = dict(zip(("policy", "beside"), (*stage.choice.policies, _NOBODY), strict=False))
        values |= {"terrain": str(walker.options.terrain), "backend": walker.options.backend}
        drawn = walker.task.drawn_dynamics() | {"difficulty": walker.first_info["difficulty"]}
        numbers = {name: round(float(drawn[name][0]) * each.per_unit, 2) for name, each in _SLIDERS.items()}
        for name, value in (values | numbers).items():
            self._pickers[name].value = value
        for slider, value in zip(self._commands, controls.command.round(2).tolist(), strict=True):
            slider.value = value
        self._speed.value = f"{controls.speed:g}×"

    def show_status(self, stage: Stage, pace: float) -> None:
        """`pace` is the share of real time that it has lately kept."""
        lines = []
        for name, walker, colour in zip(stage.choice.policies, stage.walkers, COLOURS, strict=False):
            state = walker.task.state
            (x, y), heading = state.position[0, :2], math.degrees(state.heading[0])
            doing = walker.ending or f"at {x:z.1f}, {y:z.1f} m, heading {heading:z.0f}°"
            lines.append(f'<b style="color: {colour}">{html.escape(name)}</b> {doing}')
        ground = html.escape(stage.walkers[0].first_info["terrain"][0])
        lines.append(
            f"{ground}, {stage.seconds:.2f} s, {'paused' if stage.controls.is_paused else f'{pace:.1f}× real time'}"
        )
        style = "font-size: .85em; padding: .2em 1em .7em; overflow-wrap: anywhere; font-variant-numeric: tabular-nums"
        self._status.content = f'<div data-status style="{style}">{"<br>".join(lines)}</div>'

    def _watched(self, control: Any, kind: str, axis: int | None = None) -> Any:
        def wish(event: Any) -> Wish:
            return Wish(kind, control.value if axis is None else (axis, control.value))

        control.on_update(self._queueing(wish))
        return control

    def _bind(self, command: viser.CommandHandle, key: str) -> None:
        command.on_trigger(self._queueing(lambda event: Wish("key", key)))

    async def _on_button(self, event: Any) -> None:
        self.wishes.put(Wish("key", _BUTTONS.get(event.target.value, "")))

    def _queueing(self, wish: Callable[[Any], Wish]) -> Any:
        async def on_event(event: Any) -> None:  # viser keeps coroutines in order
            if event.client_id is not None:  # and not our own assignment
                self.wishes.put(wish(event))

        return on_event
