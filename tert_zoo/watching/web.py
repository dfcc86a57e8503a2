"""`tert play --web`: the loop that steps the stage, grants the page's wishes, and shows the result."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

import numpy as np
from PIL import ImageColor

from tert_gym.checks import check_number
from tert_gym.config import MAX_COMMAND
from tert_gym.robot import CONTROL_DT
from tert_gym.terrain import Tile
from tert_gym.viewer.browser import PrivateServer
from tert_gym.viewer.scene import Figure, World
from tert_zoo.evaluation.drawing import COLOURS
from tert_zoo.policies import Policy
from tert_zoo.threads import single_torch_thread
from tert_zoo.watching.panel import Panel, Wish
from tert_zoo.watching.plots import Plots
from tert_zoo.watching.stage import Choice, Stage

_FRAME_SECONDS, _PLOT_SECONDS = 0.03, 0.15
_MOST_LAG = 0.2  # s that it catches up on
_SETTLING_SECONDS = 0.25  # for which a slider must rest before a new scene is built


class WebViewer:
    """All tabs share one scene, which rests while none is open. `names` are the policies that the page may pick."""

    def __init__(
        self, choice: Choice, names: Sequence[str], load: Callable[[str], Policy], host: str, port: int
    ) -> None:
        self._load = cache(load)
        self.stage = Stage(choice, self._load, self._notify)
        try:
            self.server = server = PrivateServer(host, port, "tert")
        except BaseException:
            self.stage.close()
            raise
        server.gui.configure_theme(show_logo=False, show_share_button=False, brand_color=_rgb(COLOURS[0]))
        self._panel, self._world = Panel(server.gui, names, choice), World(server)
        self._figures = [Figure(server, f"robot{index}", _rgb(colour)) for index, colour in enumerate(COLOURS[:2])]
        side = server.gui.add_panel()
        with side.add_tab("Plots"):
            self._plots = Plots(server.gui)
        side.dock_left()
        side.set_width(300)
        server.gui.main_panel.dock_right()
        self._tile: Tile | None = None
        self._wanted: Choice | None = None
        self._wanted_at = self._framed_at = self._plotted_at = self._plotted_seconds = 0.0
        self._last_notice, self._pace = ("", 0.0), 1.0
        self._shown_info: object = None

    def run(self, is_wanted: Callable[[], bool] = lambda: True) -> None:
        due = time.monotonic()
        with single_torch_thread():
            while is_wanted():
                self.turn(is_watched=bool(self.server.get_clients()))
                due = max(due + CONTROL_DT / self.stage.controls.speed, time.monotonic() - _MOST_LAG)
                time.sleep(max(due - time.monotonic(), 0))

    def turn(self, is_watched: bool = True) -> None:
        """One control step, unless it is paused."""
        self._grant_wishes()
        if is_watched and self.stage.controls.may_step():
            try:
                self.stage.step()
            except Exception as error:  # a plugin's, say. Another scene can still be picked
                self.stage.controls.is_paused = True
                self._notify(f"paused: {error}")
        if is_watched or self._tile is None:
            self._show(time.monotonic())

    def close(self) -> None:
        self.server.stop()
        self.stage.close()

    def _grant_wishes(self) -> None:
        has_wishes = False
        while not self._panel.wishes.empty():
            has_wishes = True
            try:
                self._grant(self._panel.wishes.get())
            except Exception as error:
                self._notify(str(error))
        if self._wanted is not None and time.monotonic() - self._wanted_at > _SETTLING_SECONDS:
            self._change_scene(self._wanted)
            self._wanted, has_wishes = None, True
        if self._wanted is None and (has_wishes or self._shown_info is not self.stage.walkers[0].first_info):
            self._shown_info = self.stage.walkers[0].first_info
            self._panel.show_settings(self.stage)

    def _grant(self, wish: Wish) -> None:
        controls = self.stage.controls
        if wish.kind == "key":
            controls.press(wish.value)
        elif wish.kind == "speed":
            controls.speed = self._panel.speed_of(wish)
        elif wish.kind == "command":
            axis, value = wish.value
            check_number("a command", value, -MAX_COMMAND, MAX_COMMAND)
            controls.steer(np.where(np.arange(3) == axis, value, controls.command))
        else:
            self._wanted = self._panel.changed(self._wanted or self.stage.choice, wish)
            self._wanted_at = time.monotonic()

    def _change_scene(self, choice: Choice) -> None:
        if choice.options.get("backend") != self.stage.choice.options.get("backend"):
            self._notify(f"starting {choice.options['backend']}; an engine's first start can take a minute")
        try:
            stage = Stage(choice, self._load, self._notify)
        except Exception as error:
            self._notify(str(error))
            return
        was = self.stage.controls
        stage.controls.speed, stage.controls.is_paused = was.speed, was.is_paused
        if was.is_steered:
            stage.controls.steer(was.command)
        self.stage.close()
        self.stage = stage

    def _show(self, now: float) -> None:
        stage, panel = self.stage, self._panel
        if now - self._framed_at > _FRAME_SECONDS:
            self._framed_at = now
            with self.server.atomic():
                if (tile := stage.walkers[0].task.tiles[0]) is not self._tile:
                    self._world.lay(tile)
                    self._tile = tile
                for figure, walker in zip(self._figures, stage.walkers, strict=False):
                    figure.show(walker.task.check_started(), panel.contacts.value, panel.scan.value)
                for figure in self._figures[len(stage.walkers) :]:
                    figure.hide()
                followed = [walker for walker in stage.walkers if walker.ending is None] or stage.walkers
                self._world.follow(np.mean([walker.task.state.position[0] for walker in followed], axis=0))
        if now - self._plotted_at > _PLOT_SECONDS:
            if (advanced := stage.seconds - self._plotted_seconds) > 0:
                self._pace += 0.2 * (advanced / (now - self._plotted_at) - self._pace)
            self._plotted_at, self._plotted_seconds = now, stage.seconds
            self._plots.show(stage)
            panel.show_status(stage, self._pace)

    def _notify(self, notice: str) -> None:
        """On one line, in every tab. A slider that is being dragged repeats itself."""
        notice, now = " ".join(notice.split()), time.monotonic()
        if notice == self._last_notice[0] and now - self._last_notice[1] < 2:
            return
        self._last_notice = notice, now
        for client in self.server.get_clients().values():
            with suppress(RuntimeError):  # it has just left
                client.add_notification("", notice, auto_close_seconds=8)


def _rgb(colour: str) -> tuple[int, int, int]:
    red, green, blue = ImageColor.getrgb(colour)[:3]
    return red, green, blue
