"""The walking task for a batch of robots, on any backend. Stepping never resets: the adapters do."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
from gymnasium.error import ClosedEnvironmentError, ResetNeeded

from tert_gym.backends import BACKENDS, make_backend
from tert_gym.checks import as_numbers
from tert_gym.config import Options
from tert_gym.observations import Observation, Observer, View, observation_space
from tert_gym.rewards import Reward, Transition
from tert_gym.state import DYNAMICS_LIMITS, Snapshot
from tert_gym.task.actuators import Erfi, Targets
from tert_gym.task.catalogue import Catalogue
from tert_gym.task.commands import Commands
from tert_gym.task.curriculum import Curriculum, penalty_factor
from tert_gym.task.feet import time_feet
from tert_gym.task.flaws import Flaws
from tert_gym.task.generators import Generators
from tert_gym.task.progress import PUSH_INTERVAL, Progress
from tert_gym.task.spawn import Spawner
from tert_gym.terrain import LEVELS, Tile
from tert_gym.terrain.ground import Ground


class StepResult(NamedTuple):
    """One step of the whole batch, in new arrays that the task never touches again."""

    observation: Observation
    reward: np.ndarray  # (n,)
    terminated: np.ndarray  # (n,)
    truncated: np.ndarray  # (n,)
    info: dict[str, np.ndarray]
    transition: Transition


class Task:
    """`count` robots, each on a tile of its own and with a random generator of its own."""

    def __init__(
        self, count: int, options: Options, episode_steps: int | None = None, keys: Collection[str] | None = None
    ) -> None:
        """`episode_steps` is the time limit, unless the options give one. `keys` leaves out other privileged ones."""
        options.check_robots(count)
        options.check_height_maps()
        self.count, self.options, self.max_steps = count, options, options.step_limit(episode_steps)
        layouts = {key: each for key, each in options.layouts().items() if keys is None or key in ("proprio", *keys)}
        self.observation_space, self.action_space = (
            observation_space(layouts, options.measured_only),
            options.spaces()[1],
        )
        self.observer, self.reward_terms = Observer(layouts, count), options.reward_terms()
        self.commands, self.curriculum = Commands(count, options), Curriculum(count, options.difficulty)
        catalogue = Catalogue(options) if BACKENDS[options.backend].fixed_ground else None
        self._make_tile = options.make_tile if catalogue is None else catalogue.draw
        self.backend = make_backend(
            options.backend,
            count,
            threads=options.threads,
            substeps=options.substeps(),
            device=options.sim_device,
            tiles=() if catalogue is None else catalogue.tiles,
        )
        self.tiles: dict[int, Tile] = {}
        self._progress = Progress.zeros(count)
        self.steps, self.experience = self._progress.steps, self._progress.experience
        self._view: View | None = None

        self._all, shares = np.arange(count), options.terrain_shares()
        self._terrains, ends = list(shares), np.cumsum(list(shares.values()))
        self._terrain_ends = (ends / ends[-1]).tolist()
        self._reward, self._reward_keys = Reward(self.reward_terms), [f"reward_{name}" for name in self.reward_terms]
        self._ground = Ground(count)
        self._flaws, self._spawner = Flaws(options), Spawner(options, self._ground)
        self._targets = Targets(count, options)
        self._erfi = Erfi(count, options.erfi, options.substeps()) if options.erfi else None
        # The first generator starts episodes. Each episode gets a second, so its length cannot affect the next.
        self._rngs: dict[int, np.random.Generator] = {}
        self._episode_rngs = Generators(count)
        self._push_speed = np.zeros(count)
        self._noise_factors = np.zeros(count, np.float32) if options.flaw_ranges()["sensor_noise"][1] else None
        self._closed = False

    @property
    def state(self) -> Snapshot:
        return self.check_started().state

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
        if len(robots) < self.count and self._view is None:
            raise ResetNeeded("reset all robots once before resetting some of them")
        indices, progress = robots.tolist(), self._progress
        rngs = [self._begin(index, None if tiles is None else tiles[row]) for row, index in enumerate(indices)]
        placed, flaws = [self.tiles[index] for index in indices], self._flaws.draw(rngs)
        placements, progress.origin[robots, 2] = self._spawner.draw(robots, placed, flaws, self._episode_rngs)
        self.backend.place(robots, placements)
        self._drawn = placements, flaws
        if self._erfi is not None:
            for index, rng in zip(indices, rngs, strict=True):
                self._erfi.start(index, rng)
        self._targets.start(robots, flaws["latency"], flaws["joint_offset"])
        self._push_speed[robots] = flaws["push_speed"]
        if self._noise_factors is not None:
            self._noise_factors[robots] = flaws["sensor_noise"]
        for column in (progress.steps, progress.left_tile, progress.failed, progress.ended):
            column[robots] = 0

        start = View(np.zeros(len(robots), View.dtype), Snapshot.of_placements(placements), self._ground, robots)
        start.dynamics[:] = [placement.dynamics[:4] for placement in placements]
        self._sense(start)
        if self._view is None or len(robots) == self.count:
            self._view = start
        else:  # in new arrays, as the last step's transition still holds the old ones
            state = Snapshot(self._view.state.records_with(robots, start.state))
            self._view = View(self._view.records_with(robots, start), state, self._ground, self._all)
        self.observer.forget(robots)
        return self._observe(start), {
            "position": start.state.position - progress.origin[robots],
            "terrain": np.array([tile.terrain for tile in placed], dtype=object),
            "difficulty": np.array([tile.difficulty for tile in placed], dtype=float),
        }

    def step(self, actions: Any) -> StepResult:
        """Apply (n, 12) actions for 20 ms. A robot whose episode has ended keeps its outcome until reset."""
        self.check_started()
        return self.step_checked(check_actions(actions, (self.count, 12)))

    def step_checked(self, actions: np.ndarray) -> StepResult:
        """For actions that `check_actions` gave."""
        last, options = self.check_started(), self.options
        self._view = view = self._advance(last, actions)
        transition = Transition(last, view, penalty_factor(options.penalty_curriculum, self.experience))
        shares, reward = self._reward(transition)
        if options.curriculum:
            self.curriculum.record(transition, self._progress.ended)
        terminated, truncated, info, flags = self._progress.judge(
            transition, reward, self.max_steps, options.end_on_crossing
        )
        info.update(zip(self._reward_keys, shares, strict=True), **flags)
        return StepResult(self._observe(view), reward, terminated, truncated, info, transition)

    def drawn_dynamics(self) -> dict[str, np.ndarray]:
        """What the last reset drew for its robots, by option: (k,), or wider for the two offsets."""
        placements, flaws = self._drawn
        usual = np.transpose([placement.dynamics[:4] for placement in placements])
        return dict(zip(DYNAMICS_LIMITS, usual, strict=True)) | flaws

    def copy_of_state(self) -> Snapshot | None:
        return None if self._view is None else Snapshot(self._view.state.copy_of_records())

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.backend.close()

    def check_started(self) -> View:
        """Gives the present view."""
        self._check_open()
        if self._view is None:
            raise ResetNeeded("call reset() first")
        return self._view

    def __getstate__(self) -> NoReturn:
        raise TypeError(
            "a tert_gym environment holds a live simulator and cannot be copied or pickled; "
            "make another and reset it with the same seed"
        )

    def _check_open(self) -> None:
        if self._closed:
            raise ClosedEnvironmentError("this environment is closed; make a new one")

    def _begin(self, index: int, tile: Tile | None) -> np.random.Generator:
        """Draw an episode's ground, command and time of its first push, in the order that seeds rely on."""
        if index not in self._rngs:
            self._rngs[index] = np.random.default_rng()
        rng = self._episode_rngs[index] = np.random.default_rng(self._rngs[index].integers(2**63))
        self.tiles[index] = tile or self._draw_tile(index, rng)
        self._ground.lay(index, self.tiles[index])
        self.commands.start(index, rng)
        self._progress.first_push[index] = rng.integers(PUSH_INTERVAL)
        return rng

    def _draw_tile(self, index: int, rng: np.random.Generator) -> Tile:
        terrain = self._terrains[bisect_right(self._terrain_ends, rng.random())]
        if not self.options.curriculum:
            drawn, fixed = int(rng.integers(LEVELS)) / LEVELS, self.options.difficulty
            return self._make_tile(terrain, drawn if fixed is None else fixed, rng)
        if index in self.tiles:
            self.curriculum.judge(index, rng, self._progress.left_tile[index], self._progress.failed[index])
        else:
            self.curriculum.restart(index, rng)
        return self._make_tile(terrain, int(self.curriculum.levels[index]) / LEVELS, rng)

    def _advance(self, last: View, actions: np.ndarray) -> View:
        """The physics, and the timers, commands and pushes that follow it."""
        records, rngs = last.copy_of_records(), self._episode_rngs
        extra_torques = None if self._erfi is None else self._erfi.draw(rngs)
        after = self.backend.step(self._targets.send(actions, records), extra_torques)
        if np.count_nonzero(after.diverged):
            lost = np.flatnonzero(after.diverged)
            after = Snapshot(after.records_with(lost, last.state.rows(lost)))
            after.diverged[lost] = True
        time_feet(records, last.state.records, after.records)
        due_commands, due_pushes = self._progress.count_step(self.options.command_steps)
        for index in due_commands.tolist():
            self.commands.redraw(index, rngs[index])
        if self.options.pushes and len(due_pushes):
            self.backend.push(due_pushes, self._push_speed[due_pushes, None] * (2 * rngs.shares(due_pushes, 2) - 1))
        self._sense(view := View(records, after, self._ground, self._all))
        return view

    def _sense(self, view: View) -> None:
        self._targets.read_encoders(view)
        self.commands.show(view)

    def _observe(self, view: View) -> Observation:
        values, factors = self.observer.observe(view), self._noise_factors
        if self.options.relative_noise or factors is not None:
            draw, own_factors = (
                partial(self._episode_rngs.shorts, view.robots),
                None if factors is None else factors[view.robots],
            )
            self.observer.add_noise(values, draw, self.options.relative_noise, own_factors)
        if self.options.measured_only:
            self.observer.hide_unmeasured(values)
        return values if len(values) > 1 else values["proprio"]


def check_actions(actions: Any, shape: tuple[int, ...]) -> np.ndarray:
    """`actions` as a float array, if they have this shape and are all finite."""
    array = as_numbers("action", actions)
    if array.shape != shape:
        raise ValueError(f"the action has shape {array.shape}; it must be {shape}, one value per joint")
    return np.array(array, order="C")  # writable, for which our kernels are compiled
