"""One control step of some blocks of robots."""

from functools import partial

import numpy as np

from tert_gym import robot as a1
from tert_gym.backends.numba import collision, dynamics, solver
from tert_gym.backends.numba.algebra import ZERO, norm
from tert_gym.backends.numba.data import Box, Robot, Work
from tert_gym.backends.numba.lanes import WIDTH, any_lane, gather, lanes
from tert_gym.backends.numba.model import CHAINS, LEGS, ChainModel
from tert_gym.backends.numba.structs import viewer
from tert_gym.compiling import Kernel

_as_robots, _as_boxes, _as_work = viewer(Robot), viewer(Box), viewer(Work)
_as_model = viewer(ChainModel, shared=True)
# m from the base's origin to the furthest that a foot can be, and a little for its gain in speed
_SPAN = float(np.hypot(a1.HIP_X, a1.HIP_Y) + np.hypot(a1.THIGH_OFFSET, 2 * a1.SEGMENT_LENGTH)) + 2 * a1.FOOT_RADIUS


@partial(Kernel, notice="tert_gym: compiling the Numba engine, once; this takes up to a minute")
def step_blocks(
    blocks: tuple[int, int],
    robots: np.ndarray,
    boxes: np.ndarray,
    surfaces: np.ndarray,
    targets: np.ndarray,
    extra_torques: np.ndarray,
    substeps: int,
    chain_models: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
    columns: np.ndarray,
    limits: np.ndarray,
    results: np.ndarray,
    diverged: np.ndarray,
) -> None:
    """`targets` and `extra_torques` have a row for each robot, of 12 values or of 12 for each substep.

    Each robot's row of `results` gets these `columns` of its `Robot`. It has diverged if one passes its limit.
    """
    dt, model, work = a1.CONTROL_DT / substeps, _as_model(chain_models), _as_work(scratch[0])[0]
    near, picked = _as_boxes(scratch[1][0]), _as_boxes(scratch[1][1])
    for block in range(blocks[0], blocks[1]):
        robot, first = _as_robots(robots[block])[0], block * WIDTH
        span = _SPAN + a1.CONTROL_DT * norm(robot.velocity)
        low, high = robot.position - span, robot.position + span
        near_count = collision.pick_boxes(_as_boxes(boxes[block]), robot.box_count, low, high, near)
        for substep in range(substeps):
            dynamics.start_base(robot, work, dt)
            for leg in range(LEGS):
                joints = lanes((0.0, 1.0, 2.0)) + 3 * leg
                target = gather(targets, first, joints + 12 * substep % targets.shape[1])
                extra = gather(extra_torques, first, joints + 12 * substep) if len(extra_torques) else lanes(ZERO)
                dynamics.add_leg(robot, work, model[leg], leg, target, extra, dt)
            dynamics.finish_base(work)
            for index in range(CHAINS):
                state, chain = robot.chains[index], work.chains[index]
                chain.contact_count = lanes(0.0)
                collision.meet_boxes(robot, chain, model[index], near, near_count, picked)
                if any_lane(robot.nodes > 0):
                    collision.meet_surface(robot, chain, model[index], surfaces, first)
                solver.prepare_contacts(robot, work, state, chain, dt)
                if index < LEGS:
                    solver.prepare_joints(robot, work, state, chain, model[index], dt)
                else:
                    chain.change = lanes(ZERO)
            solver.solve(robot, work, dt)
            dynamics.integrate(robot, work, dt)
        for lane in range(min(WIDTH, len(results) - first)):
            own, result, is_sound = robots[block, :, lane], results[first + lane], True
            for index, column in enumerate(columns):
                result[index] = value = own[column]
                is_sound &= abs(value) < limits[index]
            diverged[first + lane] = not is_sound
