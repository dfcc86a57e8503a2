"""Our engine as a backend: it lays the robots out in blocks, and shares the blocks among threads."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tert_gym import robot
from tert_gym.backends import Setup
from tert_gym.backends.numba.data import Box, Robot, Work
from tert_gym.backends.numba.lanes import WIDTH
from tert_gym.backends.numba.model import CALF, FOOT, LEGS, THIGH, TRUNK, build_model
from tert_gym.backends.numba.step import step_blocks
from tert_gym.backends.numba.structs import dtype_of, new_blocks
from tert_gym.state import Placement, Snapshot, derive
from tert_gym.terrain import Tile

_BLOCKS_PER_THREAD = 8  # at least; for fewer, waking a thread costs more than it saves
_NO_TORQUES = np.zeros((0, 0))
_TRUNK_INERTIA = robot.TRUNK.inertia_matrix() / robot.TRUNK.mass  # per kg

# Where each field of a `Robot` lies among its floats.
FIELDS = np.arange(dtype_of(Robot).itemsize // 4, dtype=np.float32).view(dtype_of(Robot))[0]
_LEGS, _FORCES = FIELDS["chains"][:LEGS], FIELDS["chains"]["forces"]
_MEASURED = (  # in the order of a `Snapshot`'s first columns
    *(FIELDS[name] for name in ("position", "quaternion", "velocity", "spin_b")),
    *(_LEGS[name] for name in ("angles", "speeds", "torques")),
    *(_FORCES[:LEGS, FOOT], _FORCES[:LEGS, [THIGH, CALF]], _FORCES[LEGS, TRUNK]),
)
_COLUMNS = np.concatenate([part.ravel() for part in _MEASURED]).astype(np.uint32)
_LIMITS = np.where(np.isin(_COLUMNS, FIELDS["velocity"]), 50.0, 1e8)  # a base at 50 m/s is blowing up
_HORIZONTAL_VELOCITY = FIELDS["velocity"][:2].astype(int)


class NumbaBackend:
    def __init__(self, setup: Setup) -> None:
        self._count, self._substeps, blocks = setup.count, setup.substeps, -(-setup.count // WIDTH)
        self.model, self.robots = build_model(), new_blocks(Robot, blocks)
        self.boxes, self.surfaces = new_blocks(Box, blocks, 0), np.zeros((setup.count, 4), dtype=np.float32)
        threads = max(min(setup.own_threads(), blocks // _BLOCKS_PER_THREAD), 1)
        self._shares = [(blocks * index // threads, blocks * (index + 1) // threads) for index in range(threads)]
        self._pool = ThreadPoolExecutor(threads)  # Numba's own threads would spin against torch's
        self.make_room(boxes=1, heights=4)
        # The last block's spare lanes simulate too: limp robots that fall for ever, with no ground.
        self.robots[-1, FIELDS["quaternion"][0].astype(int)] = self.robots[-1, FIELDS["trunk"]["mass"].astype(int)] = 1

    def place(self, robots: np.ndarray, placements: Sequence[Placement]) -> None:
        tiles = [placement.tile for placement in placements]
        boxes, heights = max(len(tile.bounds) for tile in tiles), max(_nodes(tile) for tile in tiles) ** 2
        if boxes * 6 > self.boxes.shape[1] or heights > self.surfaces.shape[1]:
            self.make_room(boxes, heights)
        records = np.array([_record(placement) for placement in placements], dtype_of(Robot))
        for index, tile, values in zip(robots.tolist(), tiles, records[:, None].view(np.float32), strict=True):
            block, lane = divmod(index, WIDTH)
            self.robots[block, :, lane] = values
            self.boxes[block, : tile.bounds.size, lane] = tile.bounds.ravel()
            if tile.surface is not None:
                self.surfaces[index, : tile.surface.size] = tile.surface.ravel()

    def step(self, joint_targets: np.ndarray, extra_torques: np.ndarray | None = None) -> Snapshot:
        state, diverged = Snapshot.zeros(self._count), np.zeros(self._count, dtype=bool)
        targets, torques = (
            self._rows(joint_targets),
            _NO_TORQUES if extra_torques is None else self._rows(extra_torques),
        )
        inputs = self.robots, self.boxes, self.surfaces, targets, torques, self._substeps, self.model
        outputs = _COLUMNS, _LIMITS, state.numbers(), diverged

        def work(share: int) -> None:
            first, last = self._shares[share]
            step_blocks((first, last), *inputs, self.scratch[share], *outputs)
            derive(state.records[first * WIDTH : last * WIDTH])

        others = [self._pool.submit(work, share) for share in range(1, len(self._shares))]
        work(0)
        for other in others:
            other.result()
        state.diverged[:] = diverged
        return state

    def push(self, robots: np.ndarray, velocities_w: np.ndarray) -> None:
        block, lane = np.divmod(robots[:, None], WIDTH)
        self.robots[block, _HORIZONTAL_VELOCITY, lane] = velocities_w

    def close(self) -> None:
        self._pool.shutdown()
        del self.robots, self.boxes, self.surfaces, self.scratch

    def _rows(self, values: np.ndarray) -> np.ndarray:
        return np.array(values, dtype=float, order="C").reshape(self._count, -1)

    def make_room(self, boxes: int, heights: int) -> None:
        """The tables are as large as the largest tile so far."""
        old_boxes, old_surfaces = self.boxes, self.surfaces
        boxes = max(boxes, old_boxes.shape[1] // 6)
        self.boxes = new_blocks(Box, len(old_boxes), boxes)
        self.boxes[:, : old_boxes.shape[1]] = old_boxes
        if heights > old_surfaces.shape[1]:
            self.surfaces = np.zeros((self._count, heights), dtype=np.float32)
            self.surfaces[:, : old_surfaces.shape[1]] = old_surfaces
        self.scratch = [(new_blocks(Work, 1), new_blocks(Box, 2, boxes)) for _ in self._shares]


def _nodes(tile: Tile) -> int:
    return 0 if tile.surface is None else len(tile.surface)


def _record(start: Placement) -> tuple:
    """A `Robot`, field by field."""
    dynamics, tile, mass = start.dynamics, start.tile, robot.TRUNK.mass + start.dynamics.added_mass
    chains = [(angles, 0, 0, 0, 0) for angles in (*start.joint_angles.reshape(LEGS, 3), 0)]
    motion = start.position, start.quaternion, start.linear_velocity_w, start.angular_velocity_b, chains
    trunk = mass, dynamics.centre_of_mass, mass * _TRUNK_INERTIA
    ground = tile.spring if tile.sinkage else 0, _nodes(tile), len(tile.bounds)
    return *motion, trunk, dynamics.motor, dynamics.friction, dynamics.joint_friction, *ground
