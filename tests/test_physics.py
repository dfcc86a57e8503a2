"""The conformance suite, part one: what every backend's physics must do."""

import numpy as np
import psutil
import pytest

from tert_gym import robot
from tert_gym.backends import make_backend
from tert_gym.ground import Ground
from tert_gym.state import Snapshot
from tert_gym.terrain import ROUGH_TERRAINS, TERRAINS, make_tile
from tests.helpers import COLLAPSE, hold, placement, seed_all, surface_tile, turn
from tests.probes import probe


@pytest.fixture
def simulate(backend, closing):
    def start(*placements):
        engine = closing(make_backend(backend, len(placements)))
        engine.place(np.arange(len(placements)), placements)
        return engine

    return start


def run(engine, steps, count=1, pose=robot.DEFAULT_POSE):
    return [engine.step(np.tile(pose, (count, 1))) for _ in range(steps)]


def ground_of(tiles):
    ground = Ground(len(tiles))
    for index, tile in enumerate(tiles):
        ground.lay(index, tile)
    return lambda x, y: ground.heights(np.arange(len(tiles)), np.atleast_2d(x), np.atleast_2d(y))


@pytest.mark.parametrize("terrain", TERRAINS)
def test_rays_meet_the_ground_at_our_heights(simulate, terrain):
    rng = np.random.default_rng(1)
    tile = make_tile(terrain, 0.9, rng)
    rays = probe(simulate(placement(tile, (0, 0, 20))))
    x, y = rng.uniform(-4.6, 4.6, (2, 400))
    hits = [rays.ground_height(*point) for point in zip(x, y, strict=True)]
    np.testing.assert_allclose(hits, ground_of([tile])(x, y)[0], atol=1e-3)


def test_robot_rests_on_a_hill_that_replaces_flat_ground(simulate):
    engine = simulate(placement())
    level = run(engine, 50)[-1].position[0, 2]
    hill = surface_tile(lambda x, y: np.clip(4 - np.maximum(abs(x), abs(y)), 0, 1))
    engine.place(np.arange(1), [placement(hill, (0, 0, 1.33))])
    assert run(engine, 50)[-1].position[0, 2] == pytest.approx(level + 1, abs=0.005)


def test_episodes_start_clear_of_the_ground(make_task, backend):
    task = make_task(10, backend=backend, difficulty=0.9)
    for _ in range(20):
        task.reset()
        assert max(probe(task.backend, index).deepest_penetration() for index in range(10)) == 0


def test_the_probe_sees_penetration(simulate):
    assert probe(simulate(placement(position=(0, 0, 0.29)))).deepest_penetration() == pytest.approx(0.012, abs=0.002)


@pytest.mark.parametrize("terrain", ROUGH_TERRAINS)
def test_a_one_metre_drop_buries_no_foot(simulate, terrain):
    rng = np.random.default_rng(2)
    tiles = [make_tile(terrain, 0.9, rng) for _ in range(6)]
    heights, (x, y) = ground_of(tiles), rng.uniform(-3.5, 3.5, (2, 6, 1))
    starts = np.hstack([x, y, heights(x, y) + rng.uniform(1.31, 1.35, (6, 1))])
    states = run(simulate(*map(placement, tiles, starts)), 60, count=6)
    assert_never_buried(states, heights)


def test_a_riser_hit_at_three_metres_a_second_buries_no_foot(simulate):
    tiles = [make_tile("stair-up", 0.9, np.random.default_rng(0))] * 6
    starts = [placement(tiles[0], (x, 0, -1.89 + 0.33), velocity=(3, 0, 0)) for x in np.linspace(0.9, 1.05, 6)]
    states = run(simulate(*starts), 50, count=6)
    assert (np.min([state.contact_forces_w[..., 0] for state in states], axis=(0, 2)) < -20).all()
    assert_never_buried(states, ground_of(tiles))


def assert_never_buried(states, heights):
    """A foot may dent the ground on impact, but by less than its diameter, and it comes back out."""
    feet = [state.foot_positions_w for state in states]
    above = np.array([foot[..., 2] - heights(foot[..., 0], foot[..., 1]) for foot in feet])
    assert -robot.FOOT_RADIUS < above.min() < 2 * robot.FOOT_RADIUS
    assert above[-1].min() > 0  # its centre; on the edge of a step that is less than a radius up


def test_masses_and_inertias_are_the_models(simulate):
    engine = probe(simulate(placement(added_mass=3)))
    assert engine.total_mass() == pytest.approx(12.454 + 3, rel=1e-3)
    for link in robot.LINKS:
        if link.name.endswith(("trunk", "hip", "thigh")):  # an engine may merge the foot into the calf
            scale = 1 + 3 / link.mass * (link is robot.TRUNK)
            mass, moments = engine.mass_and_moments(link.name)
            assert mass == pytest.approx(scale * link.mass, rel=1e-3)
            np.testing.assert_allclose(moments, scale * link.principal_inertia()[0], rtol=1e-3)


def test_free_fall_is_undamped(simulate):
    state = run(simulate(placement(position=(0, 0, 10), velocity=(2, 0, 0))), 50)[-1]
    np.testing.assert_allclose(state.linear_velocity_w[0], (2, 0, -9.81), atol=1e-3)


def test_joints_without_gains_are_free(simulate):
    states = run(simulate(placement(kp=0, kd=0)), 40)
    assert any(state.trunk_contact[0] or state.limb_contacts.sum() >= 4 for state in states)
    assert states[-1].position[0, 2] < 0.15


def test_a_pose_puts_the_feet_where_our_kinematics_does(simulate):
    angles = np.random.default_rng(3).uniform(robot.SOFT_LOW, robot.SOFT_HIGH)
    start = placement(position=(1, -2, 3), quaternion=turn((1, 2, 3), 70), angles=angles)
    expected = Snapshot.of_placements([start]).foot_positions_w[0]
    np.testing.assert_allclose(probe(simulate(start)).foot_positions(), expected, atol=1e-5)


def test_reported_poses_do_not_trail_the_state(simulate):
    engine = simulate(placement(position=(0, 0, 2), velocity=(2, 1, 0), spin=(3, -2, 1)))
    state = run(engine, 2, pose=robot.DEFAULT_POSE + 0.4)[-1]
    assert np.abs(state.joint_velocities).max() > 3
    np.testing.assert_allclose(probe(engine).foot_positions(), state.foot_positions_w[0], atol=1e-5)


def test_velocities_keep_their_frames(simulate):
    start = placement(position=(0, 0, 5), quaternion=turn((0, 0, 1), 90), velocity=(1, 0, 0), spin=(0, 0.5, 0))
    state = run(simulate(start), 1)[0]
    np.testing.assert_allclose(state.linear_velocity_b[0], (0, -1, -0.196), atol=0.01)
    np.testing.assert_allclose(state.angular_velocity_b[0], (0, 0.5, 0), atol=0.01)


@pytest.mark.parametrize(("friction", "slides"), [(0.3, True), (0.5, False)])
def test_friction_is_what_the_contact_gets(simulate, friction, slides):
    angle, crouch = np.radians(20), np.tile([0, 1.1, -2.2], 4)
    slope = surface_tile(lambda x, y: -x * np.tan(angle))
    position = 0.2 * np.array([np.sin(angle), 0, np.cos(angle)])
    start = placement(slope, position, turn((0, 1, 0), 20), angles=crouch, friction=friction, kp=150, kd=1.5)
    states = run(simulate(start), 100, pose=crouch)
    moved = np.linalg.norm(states[99].position - states[49].position)
    sliding = 1.5 * 9.81 * (np.sin(angle) - friction * np.cos(angle))  # in the second second
    assert moved == pytest.approx(sliding if slides else 0, rel=0.15, abs=0.02)


@pytest.mark.parametrize("tile", [placement().tile, surface_tile(lambda x, y: 0 * x)], ids=["boxes", "surface"])
def test_contact_forces_oppose_a_slide(simulate, tile):
    crouch = np.tile([0, 1.1, -2.2], 4)
    start = placement(tile, (0, 0, 0.2), velocity=(2, -2, 0), angles=crouch, friction=0.3, kp=150, kd=1.5)
    force = np.mean([s.foot_forces_w[0].sum(axis=0) for s in run(simulate(start), 40, pose=crouch)[10:]], axis=0)
    np.testing.assert_allclose(force[:2] / force[2], np.array([-0.3, 0.3]) / np.sqrt(2), rtol=0.1)


def test_torque_stops_at_the_motors_limit(simulate):
    state = run(simulate(placement(position=(0, 0, 3), kp=500)), 1, pose=robot.DEFAULT_POSE + 5)[0]
    np.testing.assert_allclose(state.torques, 33.5)


def test_a_push_replaces_the_horizontal_velocity(simulate):
    engine = simulate(*[placement(position=(0, 0, 5), velocity=(3, 3, 1))] * 2)
    engine.push(np.array([1]), np.array([[-0.5, 0.25]]))
    velocities = run(engine, 1, count=2)[0].linear_velocity_w
    np.testing.assert_allclose(velocities, [(3, 3, 0.804), (-0.5, 0.25, 0.804)], atol=1e-3)


def test_a_thousand_resets_compound_no_mass_and_leak_no_memory(make_task, backend):
    task = make_task(backend=backend, privileged=True)
    for reset in range(1050):
        if reset == 50:
            before = psutil.Process().memory_info().rss
        task.reset()
    assert psutil.Process().memory_info().rss - before < 20e6

    added_mass = task.reset(tiles=[placement().tile])[0]["dynamics"][0, 1]
    hold(task, 150)
    force = np.mean([hold(task, 1).observation["contact_forces"][0, 2::3].sum() for _ in range(50)])
    assert force == pytest.approx((12.454 + added_mass) * 9.81, rel=0.02)


def test_dynamics_shows_the_gains_in_force(make_task, backend):
    task = make_task(3, backend=backend, terrain="flat", privileged=True)
    task.reset()
    result = hold(task, 200)
    kp, state = result.observation["dynamics"][:, 2:3], result.transition.after
    np.testing.assert_allclose(state.torques, kp * (robot.DEFAULT_POSE - state.joint_angles), atol=0.1)
    assert np.ptp(kp) > 2


def test_closing_one_environment_twice_leaves_another_alone(make_task, backend):
    alone = make_task(backend=backend)
    alone.reset()
    expected = hold(alone, 20).observation
    first, second = make_task(backend=backend, seed=9), make_task(backend=backend)
    first.reset(), second.reset()
    hold(second, 10)
    first.close()
    third = make_task(backend=backend)  # may be given the client that the first gave up
    first.close()
    third.reset()
    np.testing.assert_array_equal(hold(second, 10).observation, expected)
    np.testing.assert_array_equal(hold(third, 20).observation, expected)


def test_a_fall_leaves_no_trace_in_the_next_episode(make_task, backend):
    fresh, fallen = make_task(backend=backend), make_task(backend=backend, seed=5)
    fallen.reset()
    assert any(hold(fallen, 1, COLLAPSE).terminated[0] for _ in range(150))
    np.testing.assert_array_equal(seed_all(fallen, 0).reset()[0], fresh.reset()[0])
    for action in np.random.default_rng(0).normal(0, 0.5, (500, 1, 12)):
        np.testing.assert_array_equal(fallen.step(action).observation, fresh.step(action).observation)


def test_a_diverged_robot_ends_its_own_episode_only(make_task, backend, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    healthy, task = (make_task(3, backend=backend, privileged=True) for _ in range(2))
    healthy.reset(), task.reset()
    probe(task.backend, 1).blow_up()
    result, expected = hold(task, 1), hold(healthy, 1)
    assert result.terminated.tolist() == result.info["diverged"].tolist() == [False, True, False]
    assert not result.info["fell"].any()
    for key, value in result.observation.items():
        np.testing.assert_array_equal(value[[0, 2]], expected.observation[key][[0, 2]])
    assert all(np.isfinite(v).all() for v in (result.reward, *result.observation.values(), *result.info.values()))
    assert not list(tmp_path.iterdir())
    task.reset(np.array([1]))
    assert not hold(task, 1).terminated.any()
