"""The walking task for a batch of robots, on any backend. Stepping never resets: the adapters do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from gymnasium import spaces
from gymnasium.error import ClosedEnvironmentError, ResetNeeded

from tert_gym import observations, rewards, robot, rolldrop_observations, rolldrop_rewards
from tert_gym.backends import BACKENDS, make_backend
from tert_gym.catalogue import Catalogue
from tert_gym.commands import Commands
from tert_gym.config import Options
from tert_gym.curriculum import Curriculum
from tert_gym.erfi import Erfi
from tert_gym.feet import FootTimers
from tert_gym.frames import DRAWN_AT_ONCE, Frames
from tert_gym.ground import Ground
from tert_gym.observations import Observation
from tert_gym.spawn import draw_placements
from tert_gym.state import Snapshot, Transition
from tert_gym.terrain import HALF_TILE, LEVELS, Tile, make_tile

if TYPE_CHECKING:
    from tert_gym.rendering import Camera

_PUSH_INTERVAL = 750  # steps

OBSERVATION_TERMS = {"legged-gym": observations.PROPRIO_TERMS, "rolldrop": rolldrop_observations.TERMS}


@dataclass(frozen=True)
class StepResult:
    """One step of the whole batch, in new arrays that the task never touches again."""

    observation: Observation
    reward: np.ndarray  # (n,)
    terminated: np.ndarray  # (n,)
    truncated: np.ndarray  # (n,)
    info: dict[str, np.ndarray]
    transition: Transition


class Task:
    """`count` robots, each on a tile of its own and with a random generator of its own."""

    def __init__(self, count: int, options: Options, episode_steps: int | None = None) -> None:
        """`episode_steps` is the time limit, unless the options give one."""
        options.check_robots(count)
        self.count, self.options = count, options
        self._history = rolldrop_observations.JointHistory(count) if options.observation == "rolldrop" else None
        self.noise_widths = observations.noise_widths(OBSERVATION_TERMS[options.observation])
        self.observation_space, self.action_space = task_spaces(options)
        catalogue = Catalogue(options) if BACKENDS[options.backend].fixed_ground else None
        self._make_tile = make_tile if catalogue is None else catalogue.draw
        self.backend = make_backend(
            options.backend,
            count,
            threads=options.threads,
            substeps=options.substeps(),
            device=options.sim_device,
            tiles=() if catalogue is None else catalogue.tiles,
        )
        self.curriculum = Curriculum(count, options.difficulty)
        self.tiles: dict[int, Tile] = {}
        self.state: Snapshot
        self.steps = np.zeros(count, dtype=int)
        self.experience = np.zeros(count, dtype=int)  # steps since each robot was seeded

        self._max_steps = options.step_limit(episode_steps)
        self._terrain_shares = options.terrain_shares()
        self._all = np.arange(count)
        self._ground = Ground(count)
        self._commands = Commands(count, options)
        self.feet = FootTimers(count)
        self._erfi = Erfi(count, options.erfi, options.substeps()) if options.erfi else None
        # The first generator starts episodes. Each episode gets a second, so its length cannot affect the next.
        self._rngs: dict[int, np.random.Generator] = {}
        self._episode_rngs: dict[int, np.random.Generator] = {}
        self._command = np.zeros((count, 3))
        self._last_action = np.zeros((count, 12))
        self._dynamics = np.zeros((count, 4))
        self._origins = np.zeros((count, 3))
        self._first_push = np.zeros(count, dtype=int)
        self._left_tile, self._failed, self._ended = np.zeros((3, count), dtype=bool)
        self._camera: Camera | None = None
        self._closed = False

    def seed(self, index: int, rng: np.random.Generator) -> None:
        """Give a robot a new generator, which also restarts its curricula."""
        self._rngs[index] = rng
        self.tiles.pop(index, None)
        self.experience[index] = 0

    def reset(
        self, robots: np.ndarray | None = None, tiles: Sequence[Tile] | None = None
    ) -> tuple[Observation, dict[str, np.ndarray]]:
        """Start new episodes for `robots` (ascending indices; default all), and return their rows.

        `tiles`, one per robot, replace the terrain that the options would draw.
        """
        self._check_open()
        robots = self._all if robots is None else robots
        if len(robots) < self.count and not hasattr(self, "state"):
            raise ResetNeeded("reset all robots once before resetting some of them")
        indices = robots.tolist()
        for row, index in enumerate(indices):
            if index not in self._rngs:
                self._rngs[index] = np.random.default_rng()
            rng = self._episode_rngs[index] = np.random.default_rng(self._rngs[index].integers(2**63))
            self.tiles[index] = self._draw_tile(index, rng) if tiles is None else tiles[row]
            self._ground.lay(index, self.tiles[index])
            self._commands.start(index, rng)
            self._first_push[index] = rng.integers(_PUSH_INTERVAL)
        placed = [self.tiles[index] for index in indices]
        rngs = [self._episode_rngs[index] for index in indices]
        placements = draw_placements(robots, placed, self._ground, self.options, rngs)
        self.backend.place(robots, placements)
        if self._erfi is not None:
            for index, rng in zip(indices, rngs, strict=True):
                self._erfi.start(index, rng)

        start = Snapshot.of_placements(placements)
        self.state = start if len(robots) == self.count else self.state.with_rows(robots, start)
        self._dynamics[robots] = [placement.dynamics for placement in placements]
        centres = np.zeros((len(robots), 1))
        self._origins[robots, 2:] = self._ground.heights(robots, centres, centres)
        self._command[robots] = self._commands.current(robots, start.heading)
        self.feet.reset(robots)
        if self._history is not None:
            self._history.reset(robots, start)
        for array in (self.steps, self._last_action, self._left_tile, self._failed, self._ended):
            array[robots] = 0
        return self._observe(robots, start), {
            "position": start.position - self._origins[robots],
            "terrain": np.array([tile.terrain for tile in placed], dtype=object),
            "difficulty": np.array([tile.difficulty for tile in placed], dtype=float),
        }

    def step(self, actions: Any) -> StepResult:
        """Apply (n, 12) actions for 20 ms. A robot whose episode has ended keeps its outcome until reset."""
        self._check_started()
        limit = self.options.action_limit
        action = check_actions(actions, (self.count, 12)).clip(-limit, limit)
        before = self.state
        targets = robot.DEFAULT_POSE + robot.ACTION_SCALE * action
        after = self.backend.step(targets, None if self._erfi is None else self._erfi.draw(self._episode_rngs))
        if after.diverged.any():
            lost = np.flatnonzero(after.diverged)
            after = replace(after.with_rows(lost, before.rows(lost)), diverged=after.diverged)
        if self._history is not None:
            self._history.advance(targets, after)
        landed_after = self.feet.advance(after.foot_forces_w)
        drawn = self._commands.drawn.copy()
        transition = Transition(before, after, action, self._last_action, self._command, landed_after, drawn)
        terms = self._reward_terms(transition)
        reward = np.maximum(sum(terms.values()), 0) * ~after.diverged

        running = ~self._ended
        terminated = after.trunk_contact | after.diverged
        self.steps += 1
        self.experience += running
        self._failed |= running & terminated
        self._left_tile |= running & (np.abs(after.position[:, :2]) > HALF_TILE).any(axis=1)
        truncated = (self.steps >= self._max_steps) | (self._left_tile & self.options.end_on_crossing)
        self._ended |= terminated | truncated
        if self.options.curriculum:
            self.curriculum.record(transition, running)

        self.state, self._last_action = after, action.copy()
        self._update_commands()
        if self.options.pushes:
            self._push()
        info = {
            "position": after.position - self._origins,
            "forward_speed": after.linear_velocity_b[:, 0].copy(),
            "power": after.power.copy(),
            **{f"reward_{name}": value for name, value in terms.items()},
            "is_success": self._left_tile & ~self._failed,
            "fell": terminated & ~after.diverged,
            "diverged": after.diverged.copy(),
        }
        return StepResult(self._observe(self._all, after), reward, terminated, truncated, info, transition)

    def penalty_factor(self) -> np.ndarray:
        """(n,) Roll-Drop's k_c for the next step."""
        first, decay = (1, 1) if self.options.penalty_curriculum is None else self.options.penalty_curriculum
        return rolldrop_rewards.penalty_factor(first, decay, self.experience)

    def render(self, index: int = 0) -> np.ndarray | None:
        """Draw one robot as `render_mode` says: a (height, width, 3) image, or into the window."""
        if self.options.render_mode is None:
            return None
        self._check_started()
        return self._draw(self.tiles[index], self.state, index)

    def _draw(self, tile: Tile, state: Snapshot, index: int) -> np.ndarray | None:
        self._check_open()
        if self._camera is None:
            from tert_gym.rendering import Camera

            self._camera = Camera(window=self.options.render_mode == "human")
        return self._camera.draw(tile, state.rows(np.array([index])), index)

    def render_batch(self) -> Sequence[Any] | None:
        """An image of each robot. A window shows the first robot."""
        if self.options.render_mode != "rgb_array":
            self.render()
            return None
        self._check_started()
        tiles, state = dict(self.tiles), self.state
        frames = Frames(self.count, lambda index: self._draw(tiles[index], state, index))
        return frames if self.count > DRAWN_AT_ONCE else tuple(frames)

    @property
    def window_closed(self) -> bool:
        """Whether the user has closed the window of `render_mode="human"`."""
        return self._camera is not None and self._camera.closed

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.backend.close()
            if self._camera is not None:
                self._camera.close()

    def __getstate__(self) -> NoReturn:
        raise TypeError(
            "a tert_gym environment holds a live simulator and cannot be copied or pickled; "
            "make another and reset it with the same seed"
        )

    def _check_open(self) -> None:
        if self._closed:
            raise ClosedEnvironmentError("this environment is closed; make a new one")

    def _check_started(self) -> None:
        self._check_open()
        if not hasattr(self, "state"):
            raise ResetNeeded("call reset() before step() or render()")

    def _draw_tile(self, index: int, rng: np.random.Generator) -> Tile:
        shares = self._terrain_shares
        terrain = list(shares)[rng.choice(len(shares), p=list(shares.values()))]
        if not self.options.curriculum:
            drawn, fixed = int(rng.integers(LEVELS)) / LEVELS, self.options.difficulty
            return self._make_tile(terrain, drawn if fixed is None else fixed, rng)
        if index in self.tiles:
            self.curriculum.judge(index, rng, self._left_tile[index], self._failed[index])
        else:
            self.curriculum.restart(index, rng)
        return self._make_tile(terrain, int(self.curriculum.levels[index]) / LEVELS, rng)

    def _reward_terms(self, step: Transition) -> dict[str, np.ndarray]:
        if self.options.reward == "legged-gym":
            return rewards.weighted_terms(step)
        x, y, z = step.after.foot_positions_w.transpose(2, 0, 1)
        return rolldrop_rewards.weighted_terms(step, z - self._ground.heights(self._all, x, y), self.penalty_factor())

    def _update_commands(self) -> None:
        heading = self.state.heading
        for index in np.flatnonzero(self.steps % self.options.command_steps == 0).tolist():
            self._commands.redraw(index, self._episode_rngs[index], heading[index])
        self._command = self._commands.current(self._all, heading)

    def _push(self) -> None:
        due = np.flatnonzero(self.steps % _PUSH_INTERVAL == self._first_push)
        if len(due):
            self.backend.push(due, np.array([self._episode_rngs[i].uniform(-1, 1, 2) for i in due.tolist()]))

    def _observe(self, robots: np.ndarray, state: Snapshot) -> Observation:
        own = state, self._command[robots], self._last_action[robots]
        if self._history is None:
            values = {"proprio": observations.proprio(*own)}
        else:
            values = {"proprio": rolldrop_observations.proprio(*own, self._history, robots)}
        if self.options.privileged:
            timers = np.hstack([self.feet.air, self.feet.ground])[robots]
            values |= observations.privileged(state, self._ground, robots, self._dynamics[robots], timers)
        if self.options.sensor_noise or self.options.relative_noise:
            rngs = [self._episode_rngs[i] for i in robots.tolist()]
            observations.add_noise(values, self.noise_widths, self.options, rngs)
        return values if self.options.privileged else values["proprio"]


def task_spaces(options: Options) -> tuple[spaces.Space, spaces.Box]:
    """One robot's observation space and action space."""
    size = sum(term.size for term in OBSERVATION_TERMS[options.observation].values())
    actions = spaces.Box(-options.action_limit, options.action_limit, (12,))
    return observations.observation_space(size, options.privileged), actions


def check_actions(actions: Any, shape: tuple[int, ...]) -> np.ndarray:
    """`actions` as a float array, if they have this shape and are all finite."""
    try:
        array = np.asarray(actions, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the action must be an array of numbers with shape {shape}: {error}") from None
    if array.shape != shape:
        raise ValueError(f"the action has shape {array.shape}; it must be {shape}, one value per joint")
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"action{index} is {array[tuple(index)]}; every value must be finite")
    return array
