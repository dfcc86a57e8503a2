"""Checks of the robot and the ground."""

from collections.abc import Sequence

import numpy as np
from numpy.testing import assert_allclose

from tert_gym import robot
from tert_gym.conformance.bench import FLAT, Start, check, expect, ground_of, placement, run, surface_tile, turn
from tert_gym.state import Snapshot
from tert_gym.terrain import ROUGH_TERRAINS, Tile, make_tile

_CROUCH, _STIFF = np.tile([0, 1.1, -2.2], 4), {"kp": 150, "kd": 1.5}


@check
def free_fall_is_undamped_at_any_physics_step(start: Start) -> None:
    for substeps in (4, 10):
        state = run(start(placement(position=(0, 0, 10), velocity=(2, 0, 0)), substeps=substeps), 50)[-1]
        assert_allclose(state.linear_velocity_w[0], (2, 0, -9.81), atol=1e-3)


@check
def poses_and_velocities_keep_their_frames(start: Start) -> None:
    given = placement(position=(1, -2, 5), quaternion=turn((0, 0, 1), 90), velocity=(1, 0, 0), spin=(0, 0.5, 0))
    state = run(start(given), 1)[0]
    assert_allclose(state.position[0], (1.02, -2, 4.998), atol=0.002)
    assert_allclose(state.gravity_b[0], (0.01, 0, -1), atol=0.002)
    assert_allclose(state.heading[0], np.pi / 2, atol=0.002)
    assert_allclose(state.linear_velocity_b[0], (0, -1, -0.196), atol=0.01)
    assert_allclose(state.angular_velocity_b[0], (0, 0.5, 0), atol=0.01)


@check
def each_target_moves_its_own_joint(start: Start) -> None:
    state = run(start(*[placement(position=(0, 0, 10))] * 12), 25, 12, robot.DEFAULT_POSE + 0.25 * np.eye(12))[-1]
    assert_allclose(state.joint_angles - robot.DEFAULT_POSE, 0.25 * np.eye(12), atol=0.01)


@check
def a_lifted_leg_is_the_foot_that_bears_nothing(start: Start) -> None:
    poses = robot.DEFAULT_POSE + np.kron(np.eye(4), (0, 0.5, -1))
    states = run(start(*(placement(angles=pose) for pose in poses)), 8, 4, poses)
    touched = np.any([state.foot_contacts for state in states], axis=0)
    expect(
        not touched.diagonal().any() and touched.sum() >= 8, f"lifting FL, FR, RL, RR left on the ground:\n{touched}"
    )
    # The weight is then on one side of the diagonal that is left, so the trunk tips towards the lifted leg.
    tipped = np.sign(states[-1].gravity_b[:, 1] - np.mean(states[-1].gravity_b[:, 1]))
    assert_allclose(tipped, robot.LEFT, err_msg="the robot tips away from the lifted leg's side")


@check
def torque_follows_the_gains_up_to_the_motors_limit(start: Start) -> None:
    engine = start(placement(kp=40), placement(kp=70), placement(position=(0, 0, 99), kp=500))
    assert_allclose(run(engine, 1, 3, robot.DEFAULT_POSE + np.array([[0], [0], [5]]))[0].torques[2], robot.TORQUE_LIMIT)
    state = run(engine, 200, 3)[-1]
    assert_allclose(state.torques[:2], [[40], [70]] * (robot.DEFAULT_POSE - state.joint_angles[:2]), atol=0.1)


@check
def joints_without_gains_are_free(start: Start) -> None:
    states = run(start(placement(kp=0, kd=0)), 40)
    expect(any(s.trunk_contact[0] or s.limb_contacts.sum() >= 4 for s in states), "no trunk or limb touched the ground")
    expect(states[-1].position[0, 2] < 0.15, f"the trunk stayed {states[-1].position[0, 2]:.2f} m up")


@check
def extra_torques_act_on_their_joints_in_their_substeps(start: Start) -> None:
    """In free fall a steady torque moves a joint by torque / kp. The last two robots get a brief one."""
    engine, torques = start(*[placement(position=(0, 0, 50), kp=15, kd=1)] * 3, substeps=10), np.zeros((3, 10, 12))
    torques[0, :, 4] = torques[1, 0, 5] = torques[2, 9, 5] = 1.5
    first, *_, last = (engine.step(np.tile(robot.DEFAULT_POSE, (3, 1)), torques) for _ in range(50))
    assert_allclose(last.joint_angles[0] - robot.DEFAULT_POSE, 0.1 * np.eye(12)[4], atol=0.003)
    assert_allclose(last.torques[0, 4], -1.5, atol=0.05)  # the motor's own
    early, late = first.joint_velocities[1:, 5]
    expect(late > 2 * abs(early) > 0, f"a first substep's torque left {early:.3f} rad/s, and a last one's {late:.3f}")


@check
def the_feet_bear_each_robots_own_mass_after_resets(start: Start) -> None:
    engine = start(placement(), placement(added_mass=4))
    for added_mass in (5, 5, 2):
        engine.place(np.array([0]), [placement(added_mass=added_mass)])
        run(engine, 2, 2)
    force = np.mean([state.foot_forces_w[..., 2].sum(axis=1) for state in run(engine, 200, 2)[150:]], axis=0)
    assert_allclose(force, (robot.TOTAL_MASS + np.array([2, 4])) * robot.GRAVITY, rtol=0.02)


@check
def friction_is_what_the_contact_gets(start: Start) -> None:
    """On a slope of 20 degrees a robot slides at 0.3, and holds at 0.5."""
    angle = np.radians(20)
    slope, position = surface_tile(lambda x, y: -x * np.tan(angle)), 0.2 * np.array([np.sin(angle), 0, np.cos(angle)])
    robots = [placement(slope, position, turn((0, 1, 0), 20), angles=_CROUCH, friction=f, **_STIFF) for f in (0.3, 0.5)]
    states = run(start(*robots), 100, 2, _CROUCH)
    slid, held = np.linalg.norm(states[99].position - states[49].position, axis=1)
    assert_allclose(
        slid, 1.5 * robot.GRAVITY * (np.sin(angle) - 0.3 * np.cos(angle)), rtol=0.15
    )  # in the second second
    assert_allclose(held, 0, atol=0.02)


@check
def contact_forces_oppose_a_slide(start: Start) -> None:
    tiles = FLAT, surface_tile(lambda x, y: 0 * x)
    robots = [
        placement(tile, (0, 0, 0.2), velocity=(2, -2, 0), angles=_CROUCH, friction=0.3, **_STIFF) for tile in tiles
    ]
    force = np.mean([state.foot_forces_w.sum(axis=1) for state in run(start(*robots), 40, 2, _CROUCH)[10:]], axis=0)
    assert_allclose(force[:, :2] / force[:, 2:], [np.array([-0.3, 0.3]) / np.sqrt(2)] * 2, rtol=0.1)


@check
def a_robot_rests_on_a_hill_that_replaces_flat_ground(start: Start) -> None:
    engine = start(placement())
    level = run(engine, 50)[-1].position[0, 2]
    hill = surface_tile(lambda x, y: np.clip(4 - np.maximum(abs(x), abs(y)), 0, 1))
    engine.place(np.arange(1), [placement(hill, (0, 0, 1.33))])
    assert_allclose(run(engine, 50)[-1].position[0, 2], level + 1, atol=0.005)


@check
def a_one_metre_drop_lands_on_every_terrain_and_buries_no_foot(start: Start) -> None:
    for terrain in ROUGH_TERRAINS:
        rng = np.random.default_rng(2)
        tiles = [make_tile(terrain, 0.9, rng) for _ in range(6)]
        x, y = rng.uniform(-3.5, 3.5, (2, 6, 1))
        starts = np.hstack([x, y, ground_of(tiles)(x, y) + rng.uniform(1.31, 1.35, (6, 1))])
        _expect_never_buried(run(start(*map(placement, tiles, starts)), 60, 6), tiles)


@check
def a_riser_hit_at_three_metres_a_second_buries_no_foot(start: Start) -> None:
    tiles = [make_tile("stair-up", 0.9, np.random.default_rng(0))] * 6
    robots = [placement(tiles[0], (x, 0, -1.89 + 0.33), velocity=(3, 0, 0)) for x in np.linspace(0.9, 1.05, 6)]
    states = run(start(*robots), 50, 6)
    push_back = np.min([state.contact_forces_w[..., 0] for state in states], axis=(0, 2))
    expect((push_back < -20).all(), f"the riser pushed back with only {push_back.round()} N")
    _expect_never_buried(states, tiles)


def _expect_never_buried(states: Sequence[Snapshot], tiles: Sequence[Tile]) -> None:
    """A foot may dent the ground on impact, but by less than its diameter, and it comes back out."""
    heights, feet = ground_of(tiles), [state.foot_positions_w for state in states]
    above = np.array([foot[..., 2] - heights(foot[..., 0], foot[..., 1]) for foot in feet])
    message = f"on {tiles[0].terrain} a foot's centre came to {above.min():.3f} m, and ended at {above[-1].min():.3f} m"
    # On the edge of a step, a foot's centre is less than a radius up.
    expect(-robot.FOOT_RADIUS < above.min() < 2 * robot.FOOT_RADIUS and above[-1].min() > 0, message)


@check
def a_push_replaces_the_horizontal_velocity(start: Start) -> None:
    engine = start(*[placement(position=(0, 0, 5), velocity=(3, 3, 1))] * 2)
    engine.push(np.array([1]), np.array([[-0.5, 0.25]]))
    assert_allclose(run(engine, 1, 2)[0].linear_velocity_w, [(3, 3, 0.804), (-0.5, 0.25, 0.804)], atol=1e-3)


@check
def a_reset_forgets_its_robots_past_and_spares_the_others(start: Start) -> None:
    flying = placement(position=(0, 0, 20), velocity=(1, 0, 0))
    engine = start(placement(kp=0, kd=0), flying)
    first = run(engine, 30, 2)
    engine.push(np.array([0]), np.array([[5.0, 5.0]]))
    engine.place(np.array([0]), [flying])
    state = run(engine, 1, 2)[0]
    for name in ("position", "linear_velocity_w", "joint_angles", "joint_velocities", "contact_forces_w"):
        assert_allclose(getattr(state, name)[0], getattr(first[0], name)[1], atol=1e-3, err_msg=name)
    assert_allclose(state.position[1, 0], 31 * robot.CONTROL_DT, atol=0.01)


@check
def a_users_boxes_and_surface_bear_a_robot_and_spare_the_others(start: Start) -> None:
    """The slabs are many and off the grid of our own boxes. The hill's top is finer than our own surfaces."""
    slabs = Tile.from_boxes([(x, x + 0.033, -4, 4, 0.5) for x in np.arange(-100, 100) * 0.033])
    hill = Tile.from_heights(np.pad(np.ones((3, 3)), 3))
    engine = start(placement(), placement(position=(0, 0, 30)), placement(), tiles=(slabs, hill))
    level = run(engine, 40, 3)[-1].position[0, 2]
    engine.place(np.array([0, 2]), [placement(slabs, (0, 0, 0.83)), placement(hill, (0, 0, 1.33))])
    heights = run(engine, 40, 3)[-1].position[:, 2]
    assert_allclose(heights[[0, 2]], level + np.array([0.5, 1]), atol=0.01)
    assert_allclose(heights[1], 30 - robot.GRAVITY * 1.6**2 / 2, atol=0.06)
