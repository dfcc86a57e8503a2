"""Running one episode to be watched: in a window, into a video, or for its result alone."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tert_gym.checks import check_number
from tert_gym.robot import CONTROL_DT
from tert_gym.task import StepResult
from tert_gym.viewer import Viewer
from tert_zoo.evaluation.episode_table import Replay
from tert_zoo.policies import Policy
from tert_zoo.watching.controls import KEY_NAMES, Controls
from tert_zoo.watching.video import Video
from tert_zoo.watching.walker import Walker

MAX_SECONDS = 60
_SETTLING_STEPS = 25


@dataclass(frozen=True)
class Outcome:
    terrain: str
    difficulty: float
    seconds: float
    crossed: bool
    fell: bool
    distance: float  # m from the start, horizontally
    climb: float  # m gained since the robot settled
    speed: float  # m/s
    power: float  # W
    episode_return: float
    ending: str | None  # as in a test's row, if the episode itself ended

    def __str__(self) -> str:
        verdict = "fell" if self.fell else "crossed the tile" if self.crossed else "did not leave the tile"
        return (
            f"on {self.terrain}, difficulty {self.difficulty:g}: {verdict}\n"
            f"{self.distance:.1f} m along and {abs(self.climb):.2f} m {'up' if self.climb > 0 else 'down'} "
            f"in {self.seconds:.1f} s, at {self.speed:.2f} m/s and {self.power:.0f} W; return {self.episode_return:.2f}"
        )


def play(
    policy: Policy,
    terrain: str = "stair-down",
    seed: int = 0,
    seconds: float = 20.0,
    window: bool = False,
    video: Path | None = None,
    progress: Callable[[float], None] = lambda done: None,
    replay: Replay | None = None,
    notify: Callable[[str], None] = print,
    **env_options: Any,
) -> Outcome:
    """Once a key has been pressed in the window, it goes on until that is closed."""
    check_number("seconds", seconds, CONTROL_DT, MAX_SECONDS)
    mode = "rgb_array" if video else "human" if window else None
    options = env_options | {"terrain": terrain, "render_mode": mode}
    with ExitStack() as stack:
        walker = stack.enter_context(closing(Walker(policy, options, seed, replay)))
        viewer = stack.enter_context(closing(Viewer(walker.task)))
        film = stack.enter_context(closing(Video(video, env_options.get("resolution")))) if video else None
        controls, steps = Controls([walker], notify), round(seconds / CONTROL_DT)
        tally, is_driven, frames_owed = _Tally(walker), False, 0.0
        while not viewer.window_closed and (is_driven or (tally.steps < steps and walker.ending is None)):
            for key in viewer.take_keys():
                is_driven |= key in KEY_NAMES
                controls.press(key)
            if tally.first_info is not walker.first_info:
                tally = _Tally(walker)
            if film and tally.steps % film.stride == 0:
                film.add(np.asarray(viewer.render()))
            # The window shows 50 frames a second, so slow motion repeats them.
            if (frames_owed := frames_owed - 1) <= 0 and walker.ending is None and controls.may_step():
                tally.add(walker.step())
                frames_owed = 1 / controls.speed
                progress(tally.steps / steps)
            viewer.update_window()
        if not tally.steps:
            tally.add(walker.step())
        if film:
            film.save()
        return tally.outcome(walker.ending)


class _Tally:
    """Of one episode."""

    def __init__(self, walker: Walker) -> None:
        self.first_info, self.steps, self._sums = walker.first_info, 0, np.zeros(3)

    def add(self, result: StepResult) -> None:
        self._last, self.steps = result, self.steps + 1
        self._sums += result.info["forward_speed"][0], result.info["power"][0], result.reward[0]
        if self.steps <= _SETTLING_STEPS + 1:
            self._settled_height = result.info["position"][0, 2]

    def outcome(self, ending: str | None) -> Outcome:
        first, position = self.first_info, self._last.info["position"][0]
        speed, power, episode_return = self._sums.tolist()
        return Outcome(
            terrain=first["terrain"][0],
            difficulty=float(first["difficulty"][0]),
            seconds=self.steps * CONTROL_DT,
            crossed=bool(self._last.info["is_success"][0]),
            fell=bool(self._last.terminated[0]),
            distance=float(np.linalg.norm((position - first["position"][0])[:2])),
            climb=float(position[2] - self._settled_height),
            speed=speed / self.steps,
            power=power / self.steps,
            episode_return=episode_return,
            ending=ending,
        )
