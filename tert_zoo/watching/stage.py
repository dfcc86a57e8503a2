"""What the browser shows: one or two walkers on the same ground, and their last few seconds."""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from tert_gym.robot import CONTROL_DT
from tert_zoo.evaluation.episode_table import Replay
from tert_zoo.policies import Policy
from tert_zoo.policies.networks.gpt import GPT, steps_in_sight
from tert_zoo.watching.controls import Controls
from tert_zoo.watching.walker import Walker

HISTORY_STEPS = 200
_LANES = (-0.4, 0.4)  # m to the left of the tile's centre at which two robots start
_STEPS_DOWN = 75  # for which a fallen robot is shown before the next episode
_FARTHEST = 18.0  # m from the centre, where the drawn ground is about to end


@dataclass(frozen=True)
class Choice:
    policies: tuple[str, ...]
    options: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    replay: Replay | None = None


class Moment(NamedTuple):
    asked: np.ndarray  # (3,) forward m/s, sideways m/s and yaw rad/s
    actual: np.ndarray  # (3,)
    power: float  # W
    contacts: np.ndarray  # (4,)
    token: np.ndarray  # the network's input after this step, and the action that led to it


class Stage:
    """An episode that ends is followed by another. If it cannot be made, nothing is left open."""

    def __init__(self, choice: Choice, load: Callable[[str], Policy], notify: Callable[[str], None]) -> None:
        self.choice, self.walkers = choice, []
        with ExitStack() as stack:
            for name, lane in zip(choice.policies, _LANES, strict=False):
                options = choice.options | ({"start_x": 0, "start_y": lane} if len(choice.policies) > 1 else {})
                try:
                    walker = Walker(load(name), options | {"render_mode": None}, choice.seed, choice.replay)
                except ValueError as error:
                    raise ValueError(f"cannot play {name}: {error}") from None
                self.walkers.append(stack.enter_context(closing(walker)))
            self.close = stack.pop_all().close
        self.controls = Controls(self.walkers, notify)
        self.histories: list[deque[Moment]] = [deque(maxlen=HISTORY_STEPS) for _ in self.walkers]
        self._resets = self._steps_down = 0

    @property
    def seconds(self) -> float:
        return max(int(walker.task.steps[0]) for walker in self.walkers) * CONTROL_DT

    def step(self) -> None:
        going = [walker for walker in self.walkers if walker.ending is None]
        self._steps_down = 0 if going else self._steps_down + 1
        if self._steps_down > _STEPS_DOWN or any(np.abs(w.task.state.position[0, :2]).max() > _FARTHEST for w in going):
            self.controls.reset()
        if self._resets != self.controls.resets:
            self._resets = self.controls.resets
            for history in self.histories:
                history.clear()
        for walker, history in zip(self.walkers, self.histories, strict=True):
            if walker.ending is None:
                result = walker.step()
                step, state = result.transition, result.transition.after
                actual = np.append(state.linear_velocity_b[0, :2], state.angular_velocity_b[0, 2])
                token = np.append(walker.policy.config.read(result.observation), step.action)
                history.append(Moment(step.view.asked[0], actual, state.power[0], state.foot_contacts[0], token))

    def attention(self, index: int) -> np.ndarray | None:
        """(context,) weights of the newest step, oldest first, over layers and heads. None for another network."""
        network = next((each for each in self.walkers[index].policy.modules() if isinstance(each, GPT)), None)
        if network is None:
            return None
        sight = steps_in_sight(network.mode, len(network.blocks), network.context)
        if len(recent := list(self.histories[index])[-sight:]) < network.context:
            return np.zeros(network.context)
        tokens = torch.tensor(np.array([[moment.token for moment in recent]]), dtype=torch.float32)
        with torch.inference_mode():
            return network.attention(tokens[..., :-12], tokens[..., -12:]).mean(dim=(0, 1, 2)).numpy()
