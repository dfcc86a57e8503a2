"""The Gymnasium adapter for one robot: a batch of one."""

import math
from typing import Any

import gymnasium
import numpy as np

from tert_gym.array_conversion import pass_text_through_conversions
from tert_gym.checks import check_integer
from tert_gym.config import Options
from tert_gym.observations import Observation, select
from tert_gym.robot import CONTROL_DT
from tert_gym.state import Snapshot
from tert_gym.task import Task, check_actions
from tert_gym.viewer import Viewer

pass_text_through_conversions()


class A1Env(gymnasium.Env[Observation, np.ndarray]):
    """A Unitree A1 that follows a velocity command over rough ground.

    The action is 12 joint target offsets, and the observation legged_gym's 48 values, or a `Dict` with
    `privileged=True`. A step lasts 20 ms, and the episode terminates when the trunk touches the ground.
    docs/environments.md has the tables of observations, rewards and options.
    """

    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": round(1 / CONTROL_DT)}

    def __init__(self, **options: Any) -> None:
        self.task = Task(1, Options.parse(options))
        self.viewer = Viewer(self.task)
        self.task_options = self.task.options
        self.observation_space = self.task.observation_space
        self.action_space = self.task.action_space
        self.render_mode = self.task.options.render_mode
        self._given_rng: np.random.Generator | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        if options:
            raise ValueError(f"reset takes no options, but got {list(options)}; pass options to gym.make")
        super().reset(seed=plain_seed(seed))
        if self.np_random is not self._given_rng:
            self._given_rng = self.np_random
            self.task.seed(0, self.np_random)
        observation, info = self.task.reset()
        self.viewer.update_window()
        return select(observation, 0), split_info(info)[0]

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        result = self.task.step_checked(check_actions(action, (12,))[None])
        self.viewer.update_window()
        info = {key: value.item() if value.ndim == 1 else value[0] for key, value in result.info.items()}
        return (
            select(result.observation, 0),
            result.reward.item(),
            result.terminated.item(),
            result.truncated.item(),
            info,
        )

    def set_command(self, command: Any) -> None:
        """Hold (forward m/s, sideways m/s, yaw rad/s) from the next observation on, across resets, until None."""
        self.task.commands.hold(command)

    @property
    def state(self) -> Snapshot | None:
        """The robot's true state now, as a batch of one; None before the first reset."""
        return self.task.copy_of_state()

    def render(self) -> Any:
        return self.viewer.render()

    def close(self) -> None:
        self.viewer.close()
        self.task.close()


def plain_seed(seed: Any) -> int | None:
    """Gymnasium refuses NumPy's integers."""
    if seed is None:
        return None
    check_integer("seed", seed, 0, math.inf)
    return int(seed)


def split_info(info: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """A batch's info as one dictionary per robot, with plain Python scalars."""
    columns = [value.tolist() if value.ndim == 1 else list(value) for value in info.values()]
    return [dict(zip(info, row, strict=True)) for row in zip(*columns, strict=True)]
