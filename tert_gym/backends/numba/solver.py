"""The impulses of contacts, joint limits and dry friction, by projected Gauss-Seidel in the robot's modes.

A row is both what a unit impulse does to the modes, and how the modes move its point.
"""

from typing import Any

import numpy as np

from tert_gym.backends.numba.algebra import IDENTITY, ZERO, clip, modes_of, norm
from tert_gym.backends.numba.data import DEEPEST_IMPACT, Chain, ChainState, Contact, JointRow, Robot, Row, Work
from tert_gym.backends.numba.lanes import Mask, Matrix, Number, Vector, any_lane, cross, join, lanes, outer, row, where
from tert_gym.backends.numba.model import CALF, CHAINS, FOOT, THIGH, TRUNK, ChainModel
from tert_gym.compiling import inlined, routine

_SWEEPS = 4
# Hard ground yields as MuJoCo's does, within about 10 ms. Rigid contacts change how policies climb.
_STIFFNESS, _DAMPING = 10_500.0, 200.0  # 1/s² and 1/s
_LEAST_KEPT = 0.2  # the share of a contact's velocity that outlasts even the longest step
_SOFTNESS = 0.04  # times the point's mean mobility
_LIMIT_RECOVERY = 40.0  # 1/s
_FASTEST_RECOVERY = 1.0  # m/s or rad/s
_SPEED_MARGIN = 20.0  # rad/s that a joint may gain within a step, on its way to a limit
_MOST_RUBBING = 1000.0  # N at a contact; unbounded, friction can wind a wedged robot into the floor
_BODIES = (FOOT, THIGH, CALF, TRUNK)


@routine
def prepare_contacts(robot: Robot, work: Work, state: ChainState, chain: Chain, dt: float) -> None:
    """A foot's first contact starts from the force that the foot last had."""
    last_impulse, slot = dt * state.forces[0], 0
    while any_lane(chain.contact_count > slot):
        contact, exists = chain.contacts[slot], chain.contact_count > slot
        is_foot, normal = exists & (contact.body == FOOT), contact.normal
        tangent = cross(normal, where(abs(normal[1]) < 0.7, IDENTITY[1], IDENTITY[0]))
        tangent *= 1 / norm(tangent)
        contact.axes = axes = where(exists, (normal, tangent, cross(normal, tangent)), 0.0)
        on_base = join(cross(where(exists, contact.point, 0.0), axes), axes)
        on_joints = on_base @ chain.motions.T * lanes((1.0, 1.0, where(contact.body == THIGH, 0.0, 1.0)))
        contact.rows = rows = _rows(work, chain, on_base, on_joints)

        before = on_base @ join(work.spin, robot.velocity) + on_joints @ state.speeds
        mobility = rows @ rows.T
        sought, contact.softness = _yielding(robot, is_foot, where(exists, contact.gap, 0.0), before, mobility, dt)
        contact.excess = before - sought
        contact.mobility = mobility + lanes(IDENTITY) * where(exists, contact.softness, 1.0)
        modes = modes_of(contact.mobility, IDENTITY)
        contact.inertia = modes.T @ modes
        contact.impulse = where(is_foot, axes @ last_impulse, 0.0)
        last_impulse = where(is_foot, 0.0, last_impulse)
        _apply(work, chain, contact.impulse @ rows)
        slot += 1


@routine
def prepare_joints(robot: Robot, work: Work, state: ChainState, leg: Chain, model: ChainModel, dt: float) -> None:
    below, above = state.angles - model.low, model.high - state.angles
    is_near = np.minimum(below, above) < dt * (abs(state.speeds) + _SPEED_MARGIN)
    acts = is_near | (robot.joint_friction > 0)
    leg.has_joint_rows = where(acts[0] | acts[1] | acts[2], 1.0, 0.0)
    if not any_lane(leg.has_joint_rows > 0):
        return
    rows = _rows(work, leg, outer(ZERO, join(ZERO, ZERO)), where(acts, IDENTITY, 0.0))
    impulses = where(acts, state.joint_impulses, 0.0)
    slowest, fastest = _least_speed(below, _LIMIT_RECOVERY, dt), -_least_speed(above, _LIMIT_RECOVERY, dt)
    for index in range(3):
        joint = leg.joint_rows[index]
        joint.row, joint.impulse, joint.speed = row(rows, index), row(impulses, index), row(state.speeds, index)
        joint.mobility, joint.slowest, joint.fastest = joint.row @ joint.row, row(slowest, index), row(fastest, index)
    _apply(work, leg, impulses @ rows)


@routine
def solve(robot: Robot, work: Work, dt: float) -> None:
    for _ in range(_SWEEPS):
        for index in range(CHAINS):
            chain, slot = work.chains[index], 0
            for joint in range(3 if any_lane(chain.has_joint_rows > 0) else 0):
                _relax_joint(work, chain, chain.joint_rows[joint], dt * robot.joint_friction)
            while any_lane(chain.contact_count > slot):
                _relax_contact(work, chain, chain.contacts[slot], robot.friction, dt * _MOST_RUBBING)
                slot += 1
    for index in range(CHAINS):
        _keep_forces(robot.chains[index], work.chains[index], dt)


@inlined
def _rows(work: Work, chain: Chain, on_base: Any, on_joints: Any) -> Any:
    """(3, 9) from three unit impulses: what each does to the base (3, 6) and to the joints (3, 3)."""
    own = on_joints @ chain.modes.T
    return join((on_base - own @ chain.coupling) @ work.modes.T, own)


@inlined
def _apply(work: Work, chain: Chain, change: Row) -> None:
    work.change += change[:6]
    chain.change += change[6:]


@inlined
def _least_speed(gap: Any, recovery: float, dt: float) -> Any:
    """An open gap may just close within the step."""
    return where(gap > 0, gap * (-1 / dt), np.minimum(-recovery * gap, _FASTEST_RECOVERY))


@inlined
def _yielding(
    robot: Robot, is_foot: Mask, gap: Number, velocity: Vector, mobility: Matrix, dt: float
) -> tuple[Vector, Vector]:
    """The velocity that a contact seeks, and its softness. Soft ground is an implicit spring and damper."""
    kept = where(gap > 0, 0.0, max(1 - _DAMPING * dt, _LEAST_KEPT)) * velocity
    hard = kept[0] + _least_speed(where(gap > 0, gap + DEEPEST_IMPACT, gap), _STIFFNESS * dt, dt)
    stiffness, damping = robot.spring[0], robot.spring[1]
    is_soft, give = is_foot & (stiffness > 0), 1 / (dt * stiffness + damping)
    sought = join(where(is_soft & (gap <= 0), -stiffness * give * gap, hard), kept[1:])
    softness = (_SOFTNESS / 3) * (mobility[0, 0] + mobility[1, 1] + mobility[2, 2])
    return sought, lanes((where(is_soft, give * (1 / dt), softness), softness, softness))


@inlined
def _relax_contact(work: Work, chain: Chain, contact: Contact, friction: Number, most: float) -> None:
    """It sticks, if friction allows. Otherwise it takes a step along the normal, and then one within the cone."""
    old, mobility = contact.impulse, contact.mobility
    velocity = contact.excess + contact.rows @ join(work.change, chain.change) + contact.softness * old
    stuck = old - contact.inertia @ velocity
    pressing = np.maximum(old[0] - velocity[0] / mobility[0, 0], 0.0)
    slip = velocity[1:] + mobility[0, 1:] * (pressing - old[0])
    rubbing = old[1:] - slip / np.maximum(mobility[1, 1], mobility[2, 2])
    rubbing *= np.minimum(np.minimum(friction * pressing, most) / (norm(rubbing) + 1e-12), 1.0)
    contact.impulse = where(norm(stuck[1:]) < np.minimum(friction * stuck[0], most), stuck, join(pressing, rubbing))
    _apply(work, chain, (contact.impulse - old) @ contact.rows)


@inlined
def _relax_joint(work: Work, leg: Chain, joint: JointRow, most_friction: Number) -> None:
    """Friction slows it, and then the limits bound it."""
    free = joint.speed + joint.row @ join(work.change, leg.change) - joint.mobility * joint.impulse
    braking = most_friction * joint.mobility
    speed = clip(free - clip(free, -braking, braking), joint.slowest, joint.fastest)
    impulse = where(joint.mobility > 0, (speed - free) / joint.mobility, 0.0)
    _apply(work, leg, (impulse - joint.impulse) * joint.row)
    joint.impulse = impulse


@inlined
def _keep_forces(state: ChainState, chain: Chain, dt: float) -> None:
    forces, slot = outer((0.0, 0.0, 0.0, 0.0), ZERO), 0
    while any_lane(chain.contact_count > slot):
        contact = chain.contacts[slot]
        forces += outer(where(contact.body == _BODIES, 1 / dt, 0.0), contact.impulse @ contact.axes)
        slot += 1
    state.forces, joints = forces, chain.joint_rows
    state.joint_impulses = where(
        chain.has_joint_rows > 0, (joints[0].impulse, joints[1].impulse, joints[2].impulse), 0.0
    )
