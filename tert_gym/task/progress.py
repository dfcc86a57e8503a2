"""How far each episode has come, and how it ends."""

import numpy as np

from tert_gym.compiling import Kernel
from tert_gym.records import Column, Records
from tert_gym.rewards import Transition
from tert_gym.terrain import HALF_TILE

PUSH_INTERVAL = 750  # steps


class Progress(Records):
    steps = Column(dtype=int)
    experience = Column(dtype=int)  # steps since the robot was seeded
    first_push = Column(dtype=int)  # the step
    origin = Column(3)  # m, the ground at the tile's centre
    left_tile = Column(dtype=bool)
    failed = Column(dtype=bool)
    ended = Column(dtype=bool)

    def count_step(self, command_steps: int) -> tuple[np.ndarray, np.ndarray]:
        """The robots that are now due a new command, and those that are due a push."""
        due = np.empty((2, len(self.records)), dtype=int)
        commands, pushes = _count_step(self.records, command_steps, due)
        return due[0, :commands], due[1, :pushes]

    def judge(
        self, step: Transition, reward: np.ndarray, max_steps: float, end_on_crossing: bool
    ) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Floors `reward` in place. Gives `terminated`, `truncated`, and the figures and the flags of `info`."""
        count = len(reward)
        positions, figures, flags = np.empty((count, 3)), np.empty((2, count)), np.empty((5, count), dtype=bool)
        limits = float(max_steps), bool(end_on_crossing)
        _judge(self.records, step.records, step.after.records, *limits, reward, positions, figures, flags)
        return (
            flags[0],
            flags[1],
            {"position": positions, "forward_speed": figures[0], "power": figures[1]},
            {"is_success": flags[2], "fell": flags[3], "diverged": flags[4]},
        )


@Kernel
def _count_step(episodes: np.ndarray, command_steps: int, due: np.ndarray) -> tuple[int, int]:
    commands = pushes = 0
    for index, episode in enumerate(episodes):
        episode.steps += 1
        due[0, commands] = due[1, pushes] = index
        commands += episode.steps % command_steps == 0
        pushes += episode.steps % PUSH_INTERVAL == episode.first_push
    return commands, pushes


@Kernel
def _judge(
    episodes: np.ndarray,
    steps: np.ndarray,
    afters: np.ndarray,
    max_steps: float,
    end_on_crossing: bool,
    reward: np.ndarray,
    positions: np.ndarray,
    figures: np.ndarray,
    flags: np.ndarray,
) -> None:
    """An episode that has ended keeps its outcome."""
    for index, episode in enumerate(episodes):
        after, terminated = afters[index], steps[index].terminated
        if not episode.ended:
            episode.experience += 1
            episode.failed |= terminated
            episode.left_tile |= max(abs(after.position[0]), abs(after.position[1])) > HALF_TILE
        truncated = episode.steps >= max_steps or (episode.left_tile and end_on_crossing)
        episode.ended |= terminated or truncated
        reward[index] = 0.0 if after.diverged else max(reward[index], 0.0)
        for axis in range(3):
            positions[index, axis] = after.position[axis] - episode.origin[axis]
        figures[0, index], figures[1, index] = after.linear_velocity_b[0], after.power
        flags[0, index], flags[1, index] = terminated, truncated
        flags[2, index] = episode.left_tile and not episode.failed
        flags[3, index], flags[4, index] = terminated and not after.diverged, after.diverged
