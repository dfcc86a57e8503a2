"""The natively batched Gymnasium adapter behind `gym.make_vec`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from tert_gym import EPISODE_STEPS
from tert_gym.checks import check_choice
from tert_gym.config import Options
from tert_gym.env import A1Env, plain_seed
from tert_gym.observations import Observation, overwrite, select
from tert_gym.state import Snapshot
from tert_gym.task import Task
from tert_gym.viewer import Viewer


class A1VectorEnv(VectorEnv):
    """Many `A1Env` robots in one simulator call. With the same seed it gives what `SyncVectorEnv` gives."""

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.task = Task(num_envs, Options.parse(options | {"max_episode_steps": max_episode_steps}), EPISODE_STEPS)
        self.num_envs = num_envs = int(num_envs)
        self.viewer = Viewer(self.task)
        self.task_options = self.task.options
        self.metadata = {**A1Env.metadata, "autoreset_mode": self.autoreset_mode}
        self.render_mode = self.task.options.render_mode
        self.single_observation_space = self.task.observation_space
        self.single_action_space = self.task.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended = np.zeros(num_envs, dtype=bool)
        self._observation: Observation

    def reset(
        self, *, seed: int | Sequence[int | None] | np.ndarray | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Robot i is seeded with `seed + i`. `options={"reset_mask": mask}` resets only some robots."""
        mask = self._reset_mask(options or {})
        robots = np.flatnonzero(mask)
        if isinstance(seed, Sequence | np.ndarray):
            if len(seed) != self.num_envs:
                raise ValueError(f"got {len(seed)} seeds for {self.num_envs} robots; give one each, or one number")
            seeds = [plain_seed(each) for each in seed]
        else:
            super().reset(seed=(seed := plain_seed(seed)))
            seeds = [None if seed is None else seed + index for index in range(self.num_envs)]
        rngs = {index: seeding.np_random(seeds[index])[0] for index in robots.tolist() if seeds[index] is not None}
        for index, rng in rngs.items():
            self.task.seed(index, rng)

        observation, info = self.task.reset(robots)
        if mask.all():
            self._observation = observation
        else:
            overwrite(self._observation, robots, observation)
        self._ended[robots] = False
        return self._finish(), _with_masks(_spread(info, mask), mask)

    def step(self, actions: np.ndarray) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if self.autoreset_mode == AutoresetMode.DISABLED and self._ended.any():
            ended = np.flatnonzero(self._ended).tolist()
            raise ResetNeeded(f"robots {ended} have ended; reset them with options={{'reset_mask': mask}}")
        result = self.task.step(actions)
        self._observation = result.observation
        reward, terminated, truncated = result.reward, result.terminated, result.truncated
        if self.autoreset_mode == AutoresetMode.SAME_STEP:
            restart = terminated | truncated
        else:
            restart = self._ended
            reward[restart] = terminated[restart] = truncated[restart] = 0
            self._ended = terminated | truncated

        info = _with_masks(result.info, ~restart)
        if restart.any():
            robots = np.flatnonzero(restart)
            if self.autoreset_mode == AutoresetMode.SAME_STEP:
                final_obs = np.full(self.num_envs, None, dtype=object)
                for index in robots.tolist():
                    final_obs[index] = select(result.observation, index)
                info |= {"final_obs": final_obs, "_final_obs": restart.copy()}
                info |= {"final_info": _with_masks(result.info, restart), "_final_info": restart.copy()}
            observation, first_info = self.task.reset(robots)
            overwrite(self._observation, robots, observation)
            for key, value in _with_masks(_spread(first_info, restart), restart).items():
                info[key] = info[key] + value if key in info else value  # each is zero where the other is set
        return self._finish(), reward, terminated, truncated, info

    def set_command(self, command: Any, robots: Any = None) -> None:
        """As `A1Env.set_command`, for all robots or for some indices. `command` may have a row for each."""
        self.task.commands.hold(command, robots)

    @property
    def state(self) -> Snapshot | None:
        """The robots' true state now; None before the first reset."""
        return self.task.copy_of_state()

    def render(self) -> Any:
        return self.viewer.render_batch()

    def close_extras(self, **kwargs: Any) -> None:
        self.viewer.close()
        self.task.close()

    def _reset_mask(self, options: dict[str, Any]) -> np.ndarray:
        for name in options:
            check_choice("reset option", name, ["reset_mask"])
        mask = np.asarray(options.get("reset_mask", np.ones(self.num_envs, dtype=bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not mask.any():
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, at least one of them true, not {mask!r}")
        return mask

    def _finish(self) -> Observation:
        self.viewer.update_window()
        return select(self._observation, slice(None))


def _spread(rows: dict[str, np.ndarray], mask: np.ndarray) -> dict[str, np.ndarray]:
    """Arrays over the whole batch, from the rows of the robots in `mask`."""
    spread = {}
    for key, value in rows.items():
        shape = (len(mask), *value.shape[1:])
        spread[key] = np.full(shape, None if value.dtype == object else 0, dtype=value.dtype)
        spread[key][mask] = value
    return spread


def _with_masks(info: dict[str, np.ndarray], mask: np.ndarray) -> dict[str, Any]:
    """Gymnasium's vector info: each key is blank outside `mask`, and has a `_key` that holds the mask."""
    if not mask.any():
        return {}
    if not mask.all():
        info, blank = {key: value.copy() for key, value in info.items()}, np.flatnonzero(~mask)
        for value in info.values():
            value[blank] = None if value.dtype == object else 0
    return info | {f"_{key}": mask.copy() for key in info}
