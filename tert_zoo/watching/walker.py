"""One policy on one robot."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from tert_gym import EPISODE_STEPS
from tert_gym.checks import check_integer
from tert_gym.config import Options
from tert_gym.observations import select
from tert_gym.task import StepResult, Task
from tert_zoo.evaluation.episode_table import Replay
from tert_zoo.evaluation.episodes import Episode, options_for
from tert_zoo.evaluation.results import ending_of
from tert_zoo.policies import Policy
from tert_zoo.threads import single_torch_thread, torch_beside

_PUSH = 1.0  # m/s sideways


class Walker:
    """With `replay` it runs that episode of a test, in place of the seed's.

    A network rounds differently in a batch of another size, and contacts amplify that until a fall is no longer a
    fall. So a replay's network still takes a batch of the test's size, and this robot's row has its old place.
    """

    def __init__(self, policy: Policy, options: dict[str, Any], seed: int = 0, replay: Replay | None = None) -> None:
        check_integer("seed", seed, 0, 2**63)
        self.policy, self._replay = policy, replay
        self.options = Options.parse(options_for(policy, options))
        self._copies, self._slot = (np.zeros(replay.batch, int), replay.slot) if replay else (np.zeros(1, int), 0)
        self._memory: Any = None
        self.task = Task(1, self.options, EPISODE_STEPS if replay else None)
        try:
            self.task.seed(0, np.random.default_rng(seed))
            self.reset()
            self._act()  # so that a policy which does not fit fails here
            self._memory = None
        except BaseException:
            self.close()
            raise

    def reset(self) -> None:
        tiles = None
        if (replay := self._replay) is not None:
            tile, rng = Episode(replay.terrain, replay.level, replay.number).ground(self.options, replay.seeds)
            tiles = [tile]
            self.task.seed(0, rng)
        self.observation, self.first_info = self.task.reset(tiles=tiles)
        self._memory = None
        self.ending: str | None = None  # how its episode ended, once it has

    def step(self) -> StepResult:
        result = self.task.step(self._act())
        self.observation, info = result.observation, result.info
        if result.terminated[0] or result.truncated[0]:
            flags = info["is_success"][0], result.terminated[0], info["diverged"][0]
            self.ending = ending_of(*flags, result.transition.after.gravity_b[0])
        return result

    def push(self, side: float) -> None:
        """Towards its left, or for -1 its right."""
        state = self.task.state
        left = np.array([-np.sin(state.heading[0]), np.cos(state.heading[0])])
        self.task.backend.push(np.array([0]), state.linear_velocity_w[:, :2] + side * _PUSH * left)

    def close(self) -> None:
        self.task.close()

    def _act(self) -> np.ndarray:
        threads: AbstractContextManager[None] = torch_beside(self.options) if self._replay else single_torch_thread()
        with threads:
            batch = select(self.observation, self._copies)
            actions, self._memory = self.policy.predict(batch, self._memory, deterministic=True)
        return actions[self._slot, None]
