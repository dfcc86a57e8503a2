"""Checks of a real robot's flaws, and of soft ground."""

import numpy as np
from numpy.testing import assert_allclose

from tert_gym import robot
from tert_gym.conformance.bench import FLAT, Start, check, expect, placement, run
from tert_gym.terrain import make_tile

_HIGH = (0, 0, 50)
_THIGH = np.eye(12)[1]


@check
def targets_act_from_their_own_physics_step(start: Start) -> None:
    """A joint whose target comes 10 ms late is where it would have been 10 ms before."""
    engine, targets = start(*[placement(position=_HIGH)] * 3), np.tile(robot.DEFAULT_POSE, (3, 8, 1))
    for row, delay in enumerate((2, 4, 6)):
        targets[row, delay:] += 0.3 * _THIGH
    first, second = (engine.step(half).joint_angles[:, 1] - robot.DEFAULT_POSE[1] for half in np.split(targets, 2, 1))
    assert_allclose([*first[1:], second[2]], [0, 0, first[0]], atol=1e-3)
    expect(second[0] > second[1] > second[2] > 0.02, f"after 30, 20 and 10 ms the joint had moved by {second} rad")


@check
def latency_delays_the_motors_by_that_long(start: Start) -> None:
    """The torque shows when the new target arrives: kp × 0.5 rad more, while the joint has not yet moved."""
    task = start.task(1, latency=0.055)
    task.backend.place(np.arange(1), [placement(task.tiles[0], _HIGH)])
    torques = np.array([task.step([2 * _THIGH]).transition.after.torques[0, 1] for _ in range(3)])
    assert_allclose(torques / (55 * 0.5), (0, 0, 1), atol=0.2)


@check
def an_encoder_error_moves_the_joint_and_hides_it(start: Start) -> None:
    """A motor seeks the angle that it reads. At rest, its torque tells its true target."""
    task = start.task(1, joint_offset=0.1, observation=["joint_offsets"])
    *_, result = (task.step(np.zeros((1, 12))) for _ in range(75))
    true, torques = task.state.joint_angles - robot.DEFAULT_POSE, task.state.torques + 0.8 * task.state.joint_velocities
    assert_allclose(true + torques / 55, -0.1, atol=0.005)
    assert_allclose(np.asarray(result.observation) + torques / 55, 0, atol=0.005)


@check
def a_weak_motor_yields_further_and_saturates_sooner(start: Start) -> None:
    engine = start(*(placement(position=_HIGH, motor_strength=strength) for strength in (0.5, 1.2)))
    first = engine.step(np.tile(robot.DEFAULT_POSE + 3 * _THIGH, (2, 1)))
    assert_allclose(first.torques[:, 1], np.array([0.5, 1.2]) * robot.TORQUE_LIMIT, rtol=1e-3)
    load = np.tile(2.75 * _THIGH, (2, 4, 1))
    *_, last = (engine.step(np.tile(robot.DEFAULT_POSE, (2, 1)), load) for _ in range(50))
    assert_allclose(last.joint_angles[:, 1] - robot.DEFAULT_POSE[1], 2.75 / 55 / np.array([0.5, 1.2]), rtol=0.05)


@check
def a_free_joint_tops_out_at_the_motors_speed(start: Start) -> None:
    speeds = (10, 21, np.inf)
    engine = start(*(placement(position=_HIGH, kd=0.1, motor_speed=speed) for speed in speeds), substeps=10)
    measured = np.array([state.joint_velocities[:, 1] for state in run(engine, 5, 3, robot.DEFAULT_POSE + 3 * _THIGH)])
    assert_allclose(measured[2:, :2].mean(axis=0), speeds[:2], atol=2.5)  # one step can carry it past
    expect(measured[:, 2].max() > 35, f"without a limit the joint reached only {measured[:, 2].max():.1f} rad/s")


@check
def dry_friction_takes_a_fixed_torque_from_a_turning_joint(start: Start) -> None:
    """Against damping alone, a steady torque turns a joint at (torque - friction) / kd, either way."""
    engine = start(
        *(placement(position=_HIGH, kp=0, kd=1, joint_friction=friction) for friction in (0, 0.5, 0.5)), substeps=10
    )
    torques = np.array([1.5, 1.5, -2.5])[:, None, None] * np.tile(_THIGH, (10, 1))
    *_, last = (engine.step(np.zeros((3, 12)), torques) for _ in range(15))
    assert_allclose(last.joint_velocities[:, 1], (1.5, 1, -2), atol=0.08)


@check
def the_feet_centre_their_load_under_a_shifted_mass(start: Start) -> None:
    offsets = np.array([(0, 0, 0), (0.04, 0, 0), (0, -0.04, 0), (0, 0, 0.04)])
    engine = start(
        *(placement(added_mass=5, com_offset=tuple(offset), kp=150, kd=1.5) for offset in offsets), substeps=10
    )
    states = run(engine, 100, 4)[50:]
    loads = np.mean([state.foot_forces_w[..., 2] for state in states], axis=0)
    feet = np.mean([state.foot_positions_w - state.position[:, None] for state in states], axis=0)
    centres = np.einsum("nf,nfi->ni", loads, feet[..., :2]) / loads.sum(axis=1, keepdims=True)
    share = (robot.TRUNK.mass + 5) / (robot.TOTAL_MASS + 5)
    assert_allclose(centres - centres[0], share * offsets[:, :2], atol=0.003)


@check
def soft_ground_yields_to_a_trotting_load_and_hardens_again(start: Start) -> None:
    """With twice its mass, a standing robot puts a trot's load on each foot."""
    tiles = [make_tile("soft", difficulty, np.random.default_rng(0)) for difficulty in (0, 0.9)]
    heavy = {"added_mass": robot.TOTAL_MASS, "kp": 150, "kd": 1.5}
    engine = start(*(placement(tile, **heavy) for tile in tiles))

    def depths() -> np.ndarray:
        state = run(engine, 60, 2)[-1]
        expect(not state.limb_contacts.any(), "a sunken calf counted as a collision")
        return robot.FOOT_RADIUS - state.foot_positions_w[..., 2].mean(axis=1)

    assert_allclose(depths(), (0.01, 0.06), rtol=0.1)
    engine.place(np.array([1]), [placement(FLAT, **heavy)])
    assert_allclose(depths(), (0.01, 0), atol=0.002)
