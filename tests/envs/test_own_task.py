"""A user's terrains, terms and commands."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import tert_gym
import tert_zoo
from tert_gym.config import Options
from tests.helpers import OWN_TASK, hold


def test_own_terms_are_paid_and_shown(plugin, make_env, any_backend):
    env = make_env(**OWN_TASK, latency=(0, 0.02), backend=any_backend, difficulty=0.1)
    env.unwrapped.set_command((0.5, 0, 0.3))
    assert env.unwrapped.state is None
    terrains = {env.reset(seed=seed)[1]["terrain"] for seed in range(6)}
    for _ in range(25):
        observation, reward, *_, info = env.step(np.zeros(12))
    state = env.unwrapped.state
    assert terrains == {"gaps", "stair-up"} and observation.shape == (49,) and state.foot_contacts.any()
    np.testing.assert_array_equal(observation[-4:], state.foot_contacts[0])
    np.testing.assert_allclose(observation[6:9], (1, 0, 0.075))
    assert info["reward_roll"] == pytest.approx(-2 * 0.02 * state.gravity_b[0, 1] ** 2) and info["reward_torque"] == 0
    assert reward == pytest.approx(sum(value for key, value in info.items() if key.startswith("reward_")))


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_gymnasiums_checker_passes(plugin, make_env):
    check_env(make_env(**OWN_TASK, randomize="robot", measured_only=True).unwrapped, skip_render_check=True)


def test_spawned_workers_and_the_batch_give_the_same_episodes(plugin, closing):
    options = OWN_TASK | {"randomize": "robot", "sensor_noise": (0.5, 2), "max_episode_steps": 7}
    spawned = closing(gym.make_vec("tert_gym:TertA1-Mixed-v0", 2, "async", {"context": "spawn"}, **options))
    batch = closing(gym.make_vec("TertA1-Mixed-v0", 2, **options))
    np.testing.assert_array_equal(batch.reset(seed=1)[0], spawned.reset(seed=1)[0])
    for action in np.random.default_rng(0).normal(0, 0.3, (20, 2, 12)).astype(np.float32):
        np.testing.assert_allclose(batch.step(action)[0], spawned.step(action)[0], atol=1e-5)


def test_a_command_holds_across_resets_until_it_is_released(closing):
    for env in (gym.make_vec("TertA1-Flat-v0", 3), tert_zoo.make_vec_env("TertA1-Flat-v0", 3)):
        closing(env).reset()
        env.set_command((0.8, 0.1, 0.2), robots=[0, 2])
        assert env.step(np.zeros((3, 12)))[0][:, 9] == pytest.approx([1.6, 0.8, 1.6])
        env.reset()
        env.set_command(None, robots=0)
        assert env.step(np.zeros((3, 12)))[0][:, 9] == pytest.approx([0.8, 0.8, 1.6])
        env.state.position[:] = 99
        assert env.state.position.max() < 2
        with pytest.raises(ValueError, match="forward, sideways, yaw rate"):
            env.set_command((1, 0))
        with pytest.raises(ValueError, match="indices from 0 to 2"):
            env.set_command((1, 0, 0), robots=[3])


def test_a_bare_name_is_the_chosen_presets(make_task):
    names = ["joint_velocities", "rolldrop/joint_velocities"]
    layout = Options(observation=names).layouts()["proprio"]
    assert [term.size for term in layout.values()] == [12, 84]
    assert Options(observation=names[:1], reward="rolldrop").layouts()["proprio"].size == 84
    task = make_task(reward_weights={"slip": -1, "rolldrop/torque": -1, "torque": -1})
    task.reset()
    info = hold(task, 20).info
    assert info["reward_torque"] == info["reward_rolldrop/torque"] < 0 and "reward_slip" in info


def test_scale_noise_and_history_are_applied(make_task):
    tert_gym.register_observation("x", lambda view: view.state.position[:, 0], 1, scale=2, noise=0.5, history=2)
    clean, noisy = (make_task(200, observation=["x"], sensor_noise=factor) for factor in (False, 0.1))
    first = clean.reset()[0]
    np.testing.assert_allclose(first, np.outer(clean.state.position[:, 0], (0, 2)), atol=1e-6)
    assert np.abs(noisy.reset()[0] - first).max() == pytest.approx(0.1, abs=0.005)
    np.testing.assert_array_equal(hold(clean, 1).observation[:, 0], first[:, 1])


@pytest.mark.parametrize(
    ("register", "ours", "own"),
    [
        (tert_gym.register_terrain, "stair-up", "gaps"),
        (tert_gym.register_reward, "slip", "roll"),
        (lambda *given: tert_gym.register_observation(*given, size=1), "gravity", "feet_down"),
    ],
)
def test_a_name_that_is_taken_is_refused(plugin, register, ours, own):
    for name, message in ((ours, "tert_gym's own"), (own, "registered already"), ("a/b", "cannot name")):
        with pytest.raises(ValueError, match=message):
            register(name, print)


def test_every_missing_name_is_given_with_the_known_ones():
    with pytest.raises(ValueError, match=r"terrain 'gaps'.*'stair-up'.*'feet_down'.*'gravity'.*'roll'.*--plugin"):
        Options(**OWN_TASK)


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda given: np.zeros((2, 3)), r"'mine' gave shape \(2, 3\)"), (lambda given: [0, np.nan], "'mine'.*nan")],
)
def test_a_bad_term_is_named_at_once(make_task, function, message):
    tert_gym.register_reward("mine", function)
    tert_gym.register_observation("mine", function, 1)
    with pytest.raises(ValueError, match=f"observation term {message}"):
        make_task(2, observation=["mine"]).reset()
    task = make_task(2, reward_weights={"mine": 1})
    task.reset()
    with pytest.raises(ValueError, match=f"reward term {message}"):
        hold(task, 1)


def test_a_terrain_must_give_a_tile(make_task):
    tert_gym.register_terrain("mine", lambda difficulty, rng: np.zeros((3, 3)))
    with pytest.raises(ValueError, match=r"'mine' gave a ndarray; use Tile\.from_heights"):
        make_task(terrain="mine").reset()
