"""The walking task for a batch of robots, on any backend. Stepping never resets: the adapters do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from gymnasium.error import ClosedEnvironmentError, ResetNeeded

from tert_gym.backends import BACKENDS, make_backend
from tert_gym.checks import as_numbers
from tert_gym.config import Options
from tert_gym.observations import Observation, Observer, View
from tert_gym.rewards import Transition, weighted_terms
from tert_gym.state import Snapshot
from tert_gym.task.actuators import Erfi, Targets
from tert_gym.task.catalogue import Catalogue
from tert_gym.task.commands import Commands
from tert_gym.task.curriculum import Curriculum, penalty_factor
from tert_gym.task.feet import FootTimers
from tert_gym.task.flaws import Flaws
from tert_gym.task.spawn import draw_placements
from tert_gym.terrain import HALF_TILE, LEVELS, Tile
from tert_gym.terrain.ground import Ground

_PUSH_INTERVAL = 750  # steps
_EVERY = slice(None)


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
        options.check_height_maps()
        self.count, self.options, self.max_steps = count, options, options.step_limit(episode_steps)
        self.observation_space, self.action_space = options.spaces()
        self.observer, self.reward_terms = Observer(options.layouts(), count), options.reward_terms()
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
        self.state: Snapshot
        self.steps = np.zeros(count, dtype=int)
        self.experience = np.zeros(count, dtype=int)  # steps since each robot was seeded

        self._all, self._terrain_shares = np.arange(count), options.terrain_shares()
        self._ground, self._feet = Ground(count), FootTimers(count)
        self._flaws, self._targets = Flaws(options), Targets(count, options)
        self._erfi = Erfi(count, options.erfi, options.substeps()) if options.erfi else None
        # The first generator starts episodes. Each episode gets a second, so its length cannot affect the next.
        self._rngs: dict[int, np.random.Generator] = {}
        self._episode_rngs: dict[int, np.random.Generator] = {}
        self._command, self._last_action = np.zeros((count, 3)), np.zeros((count, 12))
        self._dynamics, self._origins = np.zeros((count, 4)), np.zeros((count, 3))
        self._first_push, self._push_speed = np.zeros(count, dtype=int), np.zeros(count)
        self._noise_factors = np.zeros((count, 1), np.float32) if options.flaw_ranges()["sensor_noise"][1] else None
        self._left_tile, self._failed, self._ended = np.zeros((3, count), dtype=bool)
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
        rngs = [self._begin(index, None if tiles is None else tiles[row]) for row, index in enumerate(robots.tolist())]
        placed, flaws = [self.tiles[index] for index in robots.tolist()], self._flaws.draw(rngs)
        placements = draw_placements(robots, placed, self._ground, self.options, flaws, rngs)
        self.backend.place(robots, placements)
        if self._erfi is not None:
            for index, rng in zip(robots.tolist(), rngs, strict=True):
                self._erfi.start(index, rng)
        self._targets.start(robots, flaws["latency"], flaws["joint_offset"])
        self._push_speed[robots] = flaws["push_speed"]
        if self._noise_factors is not None:
            self._noise_factors[robots, 0] = flaws["sensor_noise"]

        start = Snapshot.of_placements(placements)
        self.state = start if len(robots) == self.count else self.state.with_rows(robots, start)
        centres = np.zeros((len(robots), 1))
        self._origins[robots, 2:] = self._ground.heights(robots, centres, centres)
        self._dynamics = _with_rows(self._dynamics, robots, [placement.dynamics[:4] for placement in placements])
        self._command = _with_rows(self._command, robots, self.commands.show(robots, start.heading))
        self._last_action = _with_rows(self._last_action, robots, 0)
        self._feet.reset(robots)
        self.observer.forget(robots)
        for array in (self.steps, self._left_tile, self._failed, self._ended):
            array[robots] = 0
        return self._observe(robots, self._view(robots, start)), {
            "position": start.position - self._origins[robots],
            "terrain": np.array([tile.terrain for tile in placed], dtype=object),
            "difficulty": np.array([tile.difficulty for tile in placed], dtype=float),
        }

    def step(self, actions: Any) -> StepResult:
        """Apply (n, 12) actions for 20 ms. A robot whose episode has ended keeps its outcome until reset."""
        self.check_started()
        limit = self.options.action_limit
        action = np.minimum(np.maximum(check_actions(actions, (self.count, 12)), -limit), limit)
        transition = self._advance(action)
        after = transition.after
        terms = weighted_terms(self.reward_terms, transition)
        reward = np.maximum(sum(terms.values()), 0) * ~after.diverged

        running = ~self._ended
        terminated = transition.terminated
        self.experience += running
        self._failed |= running & terminated
        self._left_tile |= running & (np.abs(after.position[:, :2]) > HALF_TILE).any(axis=1)
        truncated = (self.steps >= self.max_steps) | (self._left_tile & self.options.end_on_crossing)
        self._ended |= terminated | truncated
        if self.options.curriculum:
            self.curriculum.record(transition, running)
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
        return StepResult(self._observe(_EVERY, transition.view), reward, terminated, truncated, info, transition)

    def copy_of_state(self) -> Snapshot | None:
        return self.state.rows(self._all) if hasattr(self, "state") else None

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.backend.close()

    def check_started(self) -> None:
        self._check_open()
        if not hasattr(self, "state"):
            raise ResetNeeded("call reset() first")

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
        self._first_push[index] = rng.integers(_PUSH_INTERVAL)
        return rng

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

    def _advance(self, action: np.ndarray) -> Transition:
        """The physics, and the timers and commands that follow it."""
        before, previous_action, command, asked = (
            self.state,
            self._last_action,
            self._command,
            self.commands.asked.copy(),
        )
        extra_torques = None if self._erfi is None else self._erfi.draw(self._episode_rngs)
        after = self.backend.step(self._targets.send(action), extra_torques)
        if after.diverged.any():
            lost = np.flatnonzero(after.diverged)
            after = replace(after.with_rows(lost, before.rows(lost)), diverged=after.diverged)
        landed_after = self._feet.advance(after.foot_contacts)
        self.steps += 1
        for index in np.flatnonzero(self.steps % self.options.command_steps == 0).tolist():
            self.commands.redraw(index, self._episode_rngs[index])
        self.state, self._last_action, self._command = after, action, self.commands.show(_EVERY, after.heading)
        factor = penalty_factor(self.options.penalty_curriculum, self.experience)
        view = self._view(_EVERY, after)
        return Transition(before, after, action, previous_action, command, asked, landed_after, factor, view)

    def _push(self) -> None:
        due = np.flatnonzero(self.steps % _PUSH_INTERVAL == self._first_push)
        if len(due):
            shares = np.array([self._episode_rngs[index].uniform(-1, 1, 2) for index in due.tolist()])
            self.backend.push(due, self._push_speed[due, None] * shares)

    def _view(self, robots: np.ndarray | slice, state: Snapshot) -> View:
        return View(
            state,
            self._targets.read_encoders(robots, state.joint_angles),
            self._command[robots],
            self._last_action[robots],
            self._feet.air[robots],
            self._feet.ground[robots],
            self._dynamics[robots],
            self._ground,
            self._all[robots],
        )

    def _observe(self, robots: np.ndarray | slice, view: View) -> Observation:
        values, factors = self.observer.observe(view, robots), self._noise_factors
        if self.options.relative_noise or factors is not None:
            rngs = [self._episode_rngs[index] for index in self._all[robots].tolist()]
            self.observer.add_noise(
                values, rngs, self.options.relative_noise, None if factors is None else factors[robots]
            )
        if self.options.measured_only:
            self.observer.hide_unmeasured(values)
        return values if self.options.privileged else values["proprio"]


def check_actions(actions: Any, shape: tuple[int, ...]) -> np.ndarray:
    """`actions` as a float array, if they have this shape and are all finite."""
    array = as_numbers("action", actions)
    if array.shape != shape:
        raise ValueError(f"the action has shape {array.shape}; it must be {shape}, one value per joint")
    return array


def _with_rows(array: np.ndarray, robots: np.ndarray, rows: Any) -> np.ndarray:
    """A new array, as the last step's transition still holds the old one."""
    changed = array.copy()
    changed[robots] = rows
    return changed
