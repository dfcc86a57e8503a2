"""The conformance suite, part one: the checks of `tert check`, and those that look inside an engine."""

import numpy as np
import psutil
import pytest

from tert_gym import robot
from tert_gym.backends import make_backend
from tert_gym.conformance import CHECKS, run_check
from tert_gym.conformance.bench import ground_of, placement, run, turn
from tert_gym.state import Snapshot
from tert_gym.terrain import TERRAINS, make_tile
from tests.helpers import COLLAPSE, hold, seed_all
from tests.probes import probe


@pytest.fixture
def backend(any_backend):
    return any_backend


@pytest.fixture
def simulate(backend, closing):
    def start(*placements):
        engine = closing(make_backend(backend, len(placements)))
        engine.place(np.arange(len(placements)), placements)
        return engine

    return start


@pytest.mark.parametrize("name", CHECKS)
def test_conformance(backend, name):
    run_check(name, backend)


@pytest.mark.parametrize("terrain", TERRAINS)
@pytest.mark.parametrize("backend", ["mujoco", "pybullet", "warp"])  # ours casts no rays; see test_numba.py
def test_rays_meet_the_ground_at_our_heights(simulate, terrain):
    rng = np.random.default_rng(1)
    tile = make_tile(terrain, 0.9, rng)
    rays = probe(simulate(placement(tile, (0, 0, 20))))
    x, y = rng.uniform(-4.6, 4.6, (2, 400))
    hits = [rays.ground_height(*point) for point in zip(x, y, strict=True)]
    np.testing.assert_allclose(hits, ground_of([tile])(x, y)[0], atol=1e-3)


def test_episodes_start_clear_of_the_ground(make_task, backend):
    task = make_task(10, backend=backend, difficulty=0.9)
    for _ in range(20):
        task.reset()
        assert max(probe(task.backend, index).deepest_penetration() for index in range(10)) == 0


def test_the_probe_sees_penetration(simulate):
    assert probe(simulate(placement(position=(0, 0, 0.29)))).deepest_penetration() == pytest.approx(0.012, abs=0.002)


def test_masses_and_inertias_are_the_models(simulate):
    engine = probe(simulate(placement(added_mass=3)))
    assert engine.total_mass() == pytest.approx(12.454 + 3, rel=1e-3)
    for link in robot.LINKS:
        if link.name.endswith(("trunk", "hip", "thigh")):  # an engine may merge the foot into the calf
            scale = 1 + 3 / link.mass * (link is robot.TRUNK)
            mass, moments = engine.mass_and_moments(link.name)
            assert mass == pytest.approx(scale * link.mass, rel=1e-3)
            np.testing.assert_allclose(moments, scale * link.principal_inertia()[0], rtol=1e-3)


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


@pytest.mark.parametrize("limit", ["CONTACTS_PER_ROBOT", "ROWS_PER_ROBOT"])
def test_warp_refuses_to_drop_contacts(closing, monkeypatch, limit):
    monkeypatch.setattr(f"tert_gym.backends.warp.backend.{limit}", 2)
    engine = closing(make_backend("warp", 12, device="cpu"))
    engine.place(np.arange(12), [placement()] * 12)
    with pytest.raises(RuntimeError, match="ran out of room for contacts"):
        run(engine, 10, 12)


def test_a_contact_that_warps_own_search_drops_ends_nothing(closing, monkeypatch):
    import mujoco_warp

    engine = closing(make_backend("warp", 1, device="cpu"))
    engine.place(np.arange(1), [placement()])
    advance, flag = engine._advance, int(mujoco_warp.OverflowType.EPA_HORIZON)
    monkeypatch.setattr(engine, "_advance", lambda: advance() or engine.data.overflow.fill_(flag))
    assert not run(engine, 2)[-1].diverged.any()


@pytest.mark.parametrize(("driver", "torch_sees_one"), [((12, 4), False), (None, True)])
def test_warp_never_takes_the_cpu_in_place_of_a_gpu_that_it_cannot_use(closing, monkeypatch, driver, torch_sees_one):
    monkeypatch.setattr("warp.is_cuda_available", lambda: False)
    monkeypatch.setattr("warp.get_cuda_driver_version", lambda: driver)
    monkeypatch.setattr("torch.cuda.is_available", lambda: torch_sees_one)
    with pytest.raises(RuntimeError, match=r"a GPU that Warp cannot use.*R580.*sim_device='cpu'"):
        make_backend("warp", 1)
    assert closing(make_backend("warp", 1, device="cpu")).device.is_cpu


def test_warps_contacts_on_rough_ground_are_as_deep_as_mujocos(closing):
    """Uncorrected, some of these poses get a vertical contact that is not there."""
    import mujoco_warp

    rng, engine = np.random.default_rng(0), closing(make_backend("warp", 12, device="cpu"))
    tile, gaps = make_tile("rough-slope", 0.9, rng), []
    for _ in range(40):
        x, y = rng.uniform(-3.5, 3.5, (2, 12, 1))
        starts = [placement(tile, (*xy, 0)) for xy in np.hstack([x, y])]
        feet = Snapshot.of_placements(starts).foot_positions_w
        lift = (ground_of([tile] * 12)(feet[..., 0], feet[..., 1]) - feet[..., 2]).max(axis=1) + 0.017
        engine.place(np.arange(12), [placement(tile, position) for position in np.column_stack([x, y, lift])])
        mujoco_warp.forward(engine.model, engine.data)
        found = engine.data.nacon.numpy()[0]
        worlds, distances = (array.numpy()[:found] for array in (engine.data.contact.worldid, engine.data.contact.dist))
        gaps += [-distances[worlds == i].min(initial=0) - probe(engine, i).deepest_penetration() for i in range(12)]
    assert -0.005 < min(gaps) <= max(gaps) < 0.001
