"""The robot without the ground: its motors, its inertia, and the step forward in time.

The legs meet only in the base, so each is factored alone, and then the inertia that they leave to the base.
"""

from typing import Any

import numpy as np

from tert_gym import robot as a1
from tert_gym.backends.numba.algebra import (
    IDENTITY,
    IDENTITY_6,
    ZERO,
    carried,
    clip,
    modes_of,
    needed_force,
    norm,
    spatial_inertia,
    turned,
)
from tert_gym.backends.numba.data import Chain, ChainState, Robot, Work
from tert_gym.backends.numba.lanes import Vector, cross, join, lanes, row, where
from tert_gym.backends.numba.model import LEGS, ChainModel
from tert_gym.compiling import inlined, routine

_SUPPORT = (0.0, 0.0, 0.0, 0.0, 0.0, a1.GRAVITY)  # accelerating the base upwards stands in for gravity


@routine
def start_base(robot: Robot, work: Work, dt: float) -> None:
    q = robot.quaternion
    work.rotation = rotation = lanes(a1.rotation_rows(q[0], q[1], q[2], q[3]))
    work.spin = spin = rotation @ robot.spin_b
    work.inertia = inertia = spatial_inertia(robot.trunk, rotation, lanes(ZERO))
    work.impulse = -dt * needed_force(inertia, join(spin, ZERO), lanes(_SUPPORT))
    trunk = work.chains[LEGS]
    trunk.links[0].rotation = rotation
    trunk.reach = dt * (norm(robot.velocity) + a1.HIP_X * norm(spin))


@routine
def add_leg(robot: Robot, work: Work, model: ChainModel, index: int, targets: Vector, extra: Vector, dt: float) -> None:
    """Composite rigid bodies give the leg's inertia, and Newton-Euler its forces."""
    state, leg = robot.chains[index], work.chains[index]
    _move_outwards(robot, work, model, state, leg, dt)
    hip, thigh, calf = leg.links[0], leg.links[1], leg.links[2]
    knee_down = thigh.force + calf.force
    whole_force = hip.force + knee_down
    needed = lanes((hip.motion @ whole_force, thigh.motion @ knee_down, calf.motion @ calf.force))
    lower_inertia = thigh.inertia + calf.inertia
    whole_inertia = hip.inertia + lower_inertia
    momenta = lanes((whole_inertia @ hip.motion, lower_inertia @ thigh.motion, calf.inertia @ calf.motion))
    leg.motions = motions = lanes((hip.motion, thigh.motion, calf.motion))

    state.torques, damping = _motors(robot, state, targets)
    leg.modes = modes = modes_of(momenta @ motions.T + lanes(IDENTITY) * (a1.ARMATURE + dt * damping), IDENTITY)
    leg.coupling = coupling = modes @ momenta
    leg.change = change = modes @ (dt * (state.torques + extra - needed))
    work.inertia += whole_inertia - coupling.T @ coupling
    work.impulse -= dt * whole_force + change @ coupling


@routine
def finish_base(work: Work) -> None:
    work.modes = modes_of(work.inertia, IDENTITY_6)
    work.change = work.modes @ work.impulse


@routine
def integrate(robot: Robot, work: Work, dt: float) -> None:
    """Semi-implicit Euler: the new velocities move the robot."""
    change = work.change @ work.modes
    for index in range(LEGS):
        state, leg = robot.chains[index], work.chains[index]
        state.speeds += (leg.change - leg.coupling @ change) @ leg.modes
        state.angles += dt * state.speeds
    robot.velocity += change[3:]
    robot.position += dt * robot.velocity
    robot.spin_b += change[:3] @ work.rotation
    half_turn = 0.5 * dt * robot.spin_b
    turn = half_turn * (1 + (half_turn @ half_turn) * (1 / 3))  # the tangent, as the quaternion is normalised next
    real, imaginary = robot.quaternion[0], robot.quaternion[1:]
    quaternion = join(real - imaginary @ turn, imaginary + real * turn + cross(imaginary, turn))
    robot.quaternion = quaternion * (1 / norm(quaternion))


@inlined
def _move_outwards(robot: Robot, work: Work, model: ChainModel, state: ChainState, leg: Chain, dt: float) -> None:
    """Each link's place and needed force, from the hip to the calf."""
    rotation, origin = work.rotation, lanes(ZERO)
    velocity, acceleration = join(work.spin, ZERO), lanes(_SUPPORT)
    for joint in range(3):
        link, hinge = leg.links[joint], model.hinges[joint]
        link.origin = origin = origin + rotation @ hinge.offset
        axis = rotation @ hinge.axis
        link.rotation = rotation = turned(rotation, hinge.axis, row(state.angles, joint))
        link.motion = join(axis, cross(origin, axis))
        own = link.motion * row(state.speeds, joint)
        acceleration += carried(velocity, own)
        velocity += own
        link.inertia = inertia = spatial_inertia(hinge.carries, rotation, origin)
        link.force = needed_force(inertia, velocity, acceleration)
    knee = robot.velocity + velocity[3:] + cross(velocity[:3], origin)
    foot = knee + cross(velocity[:3], rotation @ model.balls[0].start)
    leg.reach = dt * np.sqrt(np.maximum(knee @ knee, foot @ foot))


@inlined
def _motors(robot: Robot, state: ChainState, targets: Vector) -> tuple[Vector, Any]:
    """The torques, and the damping that is to be implicit: a saturated motor has none."""
    kp, kd, limit, motor_speed = robot.motor[0], robot.motor[1], robot.motor[2], robot.motor[3]
    low, high = a1.torque_range(state.speeds, limit, motor_speed)
    torques = clip(kp * (targets - state.angles) - kd * state.speeds, low, high)
    return torques, where(abs(torques) < limit, kd, 0.0)
