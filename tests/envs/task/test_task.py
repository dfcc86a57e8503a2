"""The conformance suite, part two: the task on every backend."""

from dataclasses import replace

import numpy as np
import pytest

from tert_gym import observations, robot
from tert_gym.conformance.bench import FLAT, placement, surface_tile, turn
from tert_gym.terrain import make_tile
from tests.helpers import COLLAPSE, hold, seed_all
from tests.probes import probe


@pytest.fixture
def backend(any_backend):
    return any_backend


def start_at(task, *placements):
    """Begin an episode from a chosen state."""
    task.reset(tiles=[p.tile for p in placements])
    task.backend.place(np.arange(task.count), placements)


def test_each_action_moves_the_joint_that_it_names(make_task, backend):
    task = make_task(12, backend=backend)
    start_at(task, *[placement(position=(0, 0, 10))] * 12)
    seen = hold(task, 25, np.eye(12)).observation
    np.testing.assert_allclose(seen[:, 12:24], 0.25 * np.eye(12), atol=0.01)
    np.testing.assert_array_equal(seen[:, 36:48], np.eye(12))
    names = [f"{leg}_{part}" for leg in ("FL", "FR", "RL", "RR") for part in ("hip", "thigh", "calf")]
    for index, name in enumerate(names):
        moved = probe(task.backend, index).joint_angle(name) - robot.DEFAULT_POSE[index]
        assert moved == pytest.approx(0.25, abs=0.01)
    feet = probe(task.backend).foot_positions()
    assert np.sign(feet[:, :2]).tolist() == [[1, 1], [1, -1], [-1, 1], [-1, -1]]


def test_nose_down_tilts_gravity_forward(make_task, backend):
    task = make_task(backend=backend)
    start_at(task, placement(position=(0, 0, 5), quaternion=turn((0, 1, 0), 30), velocity=(0, 1, 0)))
    seen = hold(task, 1).observation[0]
    np.testing.assert_allclose(seen[6:9], (0.5, 0, -0.866), atol=1e-3)
    np.testing.assert_allclose(seen[[1, 9, 10, 11]], (2, 0.8, 0, 0), atol=1e-3)


def test_the_first_observation_holds_nothing_of_the_fall(make_task, backend):
    task = make_task(backend=backend, privileged=True, terrain="stair-up")
    task.reset()
    assert any(hold(task, 1, COLLAPSE).info["fell"][0] for _ in range(150))
    seen, info = task.reset(tiles=[FLAT])
    assert not seen["proprio"][0, 24:].any()
    np.testing.assert_array_equal(seen["proprio"][0, 6:9], (0, 0, -1))
    np.testing.assert_allclose(seen["height_scan"], 5 * (info["position"][0, 2] - 0.5), atol=1e-5)
    assert not any(seen[key].any() for key in ("foot_timers", "contact_forces", "limb_contacts"))


def test_the_scan_runs_y_fastest_and_turns_with_the_robot(make_task, backend):
    task = make_task(backend=backend, privileged=True)
    tile = surface_tile(lambda x, y: 0.1 * x + 0.02 * y)
    start_at(task, placement(tile, (0, 0, 0.9), turn((0, 0, 1), 90)))
    result = hold(task, 1)
    ahead, left = np.meshgrid(np.linspace(-0.8, 0.8, 17), np.linspace(-0.5, 0.5, 11), indexing="ij")
    expected = 5 * (result.info["position"][0, 2] - 0.5 - (0.1 * -left + 0.02 * ahead))
    np.testing.assert_allclose(result.observation["height_scan"][0], expected.ravel(), atol=1e-3)


def test_standing_earns_no_air_time_and_a_swing_pays_once(make_task, backend):
    task = make_task(backend=backend)
    start_at(task, placement(position=(0, 0, 0.31), velocity=(0, 0, 1), kd=3))  # a hop of about 0.22 s
    results = [hold(task, 1) for _ in range(100)]
    swings = np.array([result.transition.landed_after[0] for result in results])
    assert np.count_nonzero(swings, axis=0).tolist() == [1] * 4
    np.testing.assert_allclose(swings.sum(axis=0), 0.23, atol=0.04)
    pay = np.array([result.info["reward_air_time"][0] for result in results])
    assert pay.sum() == pytest.approx(0.02 * (swings.sum() - 4 * 0.5))
    assert not pay[20:].any()


def test_standing_still_collects_most_of_a_walkers_return(make_task, backend):
    task = make_task(4, backend=backend, terrain="flat")
    task.reset()
    assert sum(hold(task, 1).reward for _ in range(1000)).mean() == pytest.approx(19.4, abs=0.5)


@pytest.mark.parametrize("terrain", ["obstacle", "rough-slope"])
def test_raising_the_terrain_changes_neither_reward_nor_scan(make_task, backend, terrain):
    tile = make_tile(terrain, 0.9, np.random.default_rng(0))
    surface = None if tile.surface is None else tile.surface + 2
    raised = replace(tile, boxes=tile.boxes + np.array([0, 0, 0, 0, 2]), surface=surface, rim=2)
    task, results = make_task(backend=backend, privileged=True, start_x=1.0), []
    for ground in (tile, raised):
        seed_all(task, 0).reset(tiles=[ground])
        results.append(hold(task, 60))
    low, high = results
    assert low.reward[0] == pytest.approx(high.reward[0], abs=1e-4)
    np.testing.assert_allclose(low.info["position"], high.info["position"], atol=2e-3)
    np.testing.assert_allclose(low.observation["height_scan"], high.observation["height_scan"], atol=0.01)


@pytest.mark.parametrize("terrain", ["stair-up", "rough-slope"])
def test_values_stay_finite_off_the_map(make_task, backend, terrain):
    task = make_task(backend=backend, privileged=True)
    start_at(task, placement(make_tile(terrain, 0.9, np.random.default_rng(0)), (5000, -5000, 0.4)))
    result = hold(task, 20)
    assert task.observation_space.contains(observations.select(result.observation, 0))
    assert np.isfinite(result.reward).all()


def test_success_needs_leaving_the_tile_and_never_falling(make_task, backend):
    task = make_task(3, backend=backend)
    start_at(task, *(placement(position=(x, 0, 0.33)) for x in (3.5, 4.5, 4.5)))
    hold(task, 20)
    for _ in range(100):
        result = hold(task, 1, np.outer([0, 0, 1], COLLAPSE))
    assert result.info["is_success"].tolist() == [False, True, False]


def test_the_curriculum_moves_each_robot_by_its_own_episode(make_task, backend):
    task = make_task(2, backend=backend, terrain="flat", curriculum=True, difficulty=0.4)
    task.reset()
    task.backend.place(np.arange(2), [placement(), placement(position=(4.5, 0, 0.33))])
    hold(task, 50)
    assert task.reset()[1]["difficulty"].tolist() == [0.3, 0.5]
    assert seed_all(task, 0).reset()[1]["difficulty"].tolist() == [0.4, 0.4]


def test_pushes_come_once_in_fifteen_seconds(make_task, backend):
    task = make_task(2, backend=backend, terrain="flat", pushes=True)
    task.reset()
    pushed, push = [], task.backend.push
    task.backend.push = lambda robots, velocities: pushed.extend(robots) or push(robots, velocities)
    hold(task, 750)
    assert sorted(pushed) == [0, 1]
