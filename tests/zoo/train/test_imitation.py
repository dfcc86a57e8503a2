"""`GPTImitation`, mostly away from the A1."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import tert_zoo
from tert_zoo import GPTImitation
from tert_zoo.train.imitation.dataset import Steps, sample_batch
from tert_zoo.train.muon import orthogonalise
from tert_zoo.train.recipes.student import STUDENT_RECIPES
from tests.helpers import ROOT, run_script

SMALL = {"layers": 1, "width": 16, "context": 3, "batch_steps": 32, "pretrain_steps": 40, "pretrain_updates": 4}
SMALL |= {"correct_steps": 40, "correct_updates": 4, "correct_rounds": 2}


class Echo(gym.Env):
    """Shows its step count and the last action, in episodes of seven steps."""

    observation_space = spaces.Dict(
        count=spaces.Box(0, 7, (1,)), echo=spaces.Box(-9, 9, (2, 2)), mood=spaces.Discrete(2)
    )
    action_space = spaces.Box(np.float32([[-1, 0], [2, -np.inf]]), np.float32([[1, 5], [3, np.inf]]))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.observe(np.zeros((2, 2))), {}

    def step(self, action):
        self.count += 1
        return self.observe(action), 1.0, False, self.count == 7, {}

    def observe(self, action):
        return {"count": np.float32([self.count]), "echo": np.float32(action), "mood": 0}


class Counter:
    """A teacher with a memory: every part of its action is the number of steps that it has seen."""

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        assert deterministic
        count = np.where(episode_start, 0, 0 if state is None else state + 1)
        return count[:, None, None] * np.ones((2, 2)), count


def test_on_a_pendulum_history_makes_up_for_the_hidden_velocity():
    lines = run_script(ROOT / "examples/imitate_pendulum.py").splitlines()
    teacher, student, one_step = (float(line.split(": ")[1]) for line in lines)
    assert teacher > -200
    assert student > teacher - 30
    assert one_step < teacher - 300


def test_the_teacher_drives_first_and_later_only_labels():
    imitation = GPTImitation(Counter(), Echo(), ["count", "echo"], **SMALL)
    imitation.learn()
    offline, *online = imitation.dataset
    assert [len(steps.starts) for steps in imitation.dataset] == [40, 20, 20]
    np.testing.assert_array_equal(offline.actions, offline.labels)
    for steps in imitation.dataset:
        count = steps.observations[:, :1]
        np.testing.assert_array_equal(steps.labels, count.clip([-1, 0, 2, -np.inf], [1, 5, 3, np.inf]))
        np.testing.assert_array_equal(steps.starts[1:], count[1:, 0] == 0)
        follows = ~steps.starts[1:]
        np.testing.assert_array_equal(steps.observations[1:, 1:][follows], steps.actions[:-1][follows])
    assert all(np.abs(steps.actions - steps.labels).mean() > 0.1 for steps in online)
    assert imitation.figures()["return"] == 7


def test_a_student_keeps_its_keys_shapes_and_bounds(tmp_path):
    student = GPTImitation(Counter(), Echo(), ["echo"], **SMALL).learn()
    student.save(tmp_path)
    loaded, seen = tert_zoo.load(tmp_path), Echo().reset()[0]
    assert (loaded.config, loaded.env_options, loaded.config.steps) == (student.config, {}, 80)
    action, _ = loaded.predict(seen)
    assert action in Echo.action_space
    np.testing.assert_array_equal(action, student.predict(seen | {"count": np.float32([5])})[0])
    assert loaded.predict(np.zeros((3, 2, 2)))[0].shape == (3, 2, 2)


def test_a_student_of_ppo_never_reads_the_hidden_values(tmp_path):
    env = gym.make("Pendulum-v1")
    GPTImitation(PPO("MlpPolicy", env), env, np.array([1, 0]), seed=np.int64(1), **SMALL).learn().save(tmp_path)
    student = tert_zoo.load(tmp_path)
    same, hidden, shown = (student.predict(np.float32(seen))[0] for seen in ([1, 0, 0], [1, 0, np.nan], [0, 1, 0]))
    assert same == hidden != shown


def test_under_vec_normalize_the_teacher_keeps_its_statistics_and_the_student_reads_raw_values():
    env = VecNormalize(make_vec_env("Pendulum-v1", 2))
    env.obs_rms.mean[:] = 5
    teacher = PPO("MlpPolicy", env, seed=0)
    imitation = GPTImitation(teacher, env, **SMALL)
    imitation.pretrain()
    seen, _, labels, _ = imitation.dataset[0]
    assert env.training and (env.obs_rms.mean == 5).all()
    np.testing.assert_allclose(np.hypot(seen[:, 0], seen[:, 1]), 1, atol=1e-6)
    np.testing.assert_allclose(labels, teacher.predict(env.normalize_obs(seen), deterministic=True)[0], atol=1e-6)


def test_a_student_of_the_a1_keeps_the_gains_that_it_learned_with(make_env):
    teacher = tert_zoo.load("teacher-a1")
    blind = GPTImitation(teacher, make_env(privileged=True, kp=(40, 50), friction=1), "proprio", **SMALL).policy
    sighted = GPTImitation(teacher, make_env(privileged=True), ["proprio", "foot_scan"], **SMALL).policy
    assert (blind.env_options, sighted.env_options) == ({"kp": [40, 50]}, {"privileged": True})
    with pytest.raises(ValueError, match=r"does not fit the environment: it needs kp=\[40, 50\], not None"):
        GPTImitation(blind, make_env())


def test_a_seed_repeats_training_and_leaves_torchs_generator_alone():
    before = torch.get_rng_state()
    runs = [GPTImitation(Counter(), Echo(), "count", seed=seed, **SMALL).learn().state_dict() for seed in (1, 1, 2)]
    same, other = (all(torch.equal(run[key], runs[0][key]) for key in run) for run in runs[1:])
    assert same and not other
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("choice", [{"optimizer": "adamw"}, {"mixed_precision": False}, {"mode": "window"}])
def test_each_way_of_training_learns_to_count(choice):
    settings = SMALL | {"learning_rate": 1e-2, "warm_up_updates": 5, "dropout": 0} | choice
    imitation = GPTImitation(Counter(), Echo(), "count", **settings)
    untrained, student = imitation.pretrain(updates=1), imitation.pretrain(updates=200)
    seen, expected = np.float32([[0], [3], [6]]), [0, 3, 6]
    np.testing.assert_allclose(student.predict(seen)[0][:, 1, 1], expected, atol=0.5)
    assert np.abs(untrained.predict(seen)[0][:, 1, 1] - expected).max() > 1


@pytest.mark.parametrize("rank", [1, 8, 128])
@pytest.mark.parametrize("shape", [(128, 128), (384, 128), (128, 1280)])
def test_muon_changes_only_the_singular_values(shape, rank):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(shape[0], rank)) @ rng.normal(size=(rank, shape[1]))
    left, values, right = np.linalg.svd(matrix / np.linalg.norm(matrix), full_matrices=False)
    for _ in range(5):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    result, _ = orthogonalise([torch.from_numpy(matrix).float(), torch.ones(70, 3)], torch.float32)
    np.testing.assert_allclose(result, left * values @ right, atol=2e-4)


def test_correction_can_start_without_pretraining():
    imitation = GPTImitation(Counter(), Echo(), "count", **SMALL | {"pretrain_rounds": 0})
    assert imitation.learn().config.steps == 40
    assert imitation.network.observation_mean > 2


def test_a_loss_that_is_not_finite_changes_no_weight():
    imitation = GPTImitation(Counter(), Echo(), "count", **SMALL)
    before = imitation.pretrain().state_dict()
    imitation.dataset[0].labels[:] = np.inf
    with pytest.raises(FloatingPointError, match=r"stopped at update 5, whose loss is inf"):
        imitation.pretrain(steps=1, updates=1)
    torch.testing.assert_close(imitation.policy.state_dict(), before, rtol=0, atol=0)


def test_sequences_are_cut_from_steps_that_are_stored_once():
    def numbered(first):
        numbers = np.arange(first, first + 30, dtype=np.float32)[:, None]
        return Steps(numbers, numbers + 0.25, numbers + 0.5, np.arange(30) % 10 == 0)

    seen, previous, ages, labels = sample_batch([numbered(0), numbered(100)], 900, 8, 0.5, np.random.default_rng(0))
    assert torch.equal(labels, seen + 0.5)
    assert torch.equal(ages, torch.minimum(seen[..., 0].long() % 10, torch.arange(8)))
    assert torch.equal(previous[ages > 0], seen[ages > 0] - 0.75)
    assert len(seen.unique()) == 60
    assert (seen >= 100).float().mean() == pytest.approx(2 / 3, abs=0.05)


def test_the_papers_twenty_million_steps_fit_in_eight_gigabytes(make_env):
    imitation = GPTImitation(tert_zoo.load("teacher-a1"), make_env(privileged=True), "proprio", **SMALL)
    imitation.pretrain()
    per_step = sum(array.nbytes for array in imitation.dataset[0]) / imitation.position.steps
    paper = STUDENT_RECIPES["paper"]
    assert paper.pretrain_steps == paper.correct_steps >= 20e6  # appendix A gives each stage that many
    assert per_step * paper.correct_steps < 7e9


def pendulum():
    return gym.make("Pendulum-v1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: (Counter(), gym.make("CartPole-v1")), r"needs a Box of continuous actions.*Discrete\(2\)"),
        (lambda: (Counter(), Echo(), ["ecko"]), "unknown observation key 'ecko'; choose from 'count', 'echo'"),
        (lambda: (Counter(), Echo(), [0]), "unknown observation key 0"),
        (lambda: (Counter(), Echo()), r"say what the student sees.*'count', 'echo'"),
        (lambda: (Counter(), Echo(), []), "reads nothing"),
        (lambda: (Counter(), Echo(), "mood"), r"key 'mood' is Discrete\(2\)"),
        (lambda: (Counter(), pendulum(), ["angle"]), r"indices from 0 to 2, not \['angle'\]"),
        (lambda: (Counter(), pendulum(), [3]), r"indices from 0 to 2, not \[3\]"),
        (lambda: (Counter(), pendulum()), r"does not fit.*shape \(1, 2, 2\), and the environment takes \(1, 1\)"),
        (lambda: (PPO("MlpPolicy", "MountainCarContinuous-v0"), pendulum()), "does not fit.*observation shape"),
        (lambda: (tert_zoo.load("teacher-a1"), gym.make("TertA1-Flat-v0")), "does not fit.*'privileged': True"),
        (lambda: ("teacher-a1", pendulum()), "must have Stable-Baselines3's predict"),
        (lambda: (Counter(), "Pendulum-v1"), "not a str"),
    ],
)
def test_what_does_not_fit_is_named_at_once(arguments, message):
    with pytest.raises(ValueError, match=message):
        GPTImitation(*arguments())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"widht": 3}, "unknown setting 'widht'; choose from 'network', 'target', 'mode'"),
        ({"mode": "cache"}, "unknown mode 'cache'; choose from 'stream', 'window'"),
        ({"width": 30}, "multiple of twice the 4 heads, not 30"),
        ({"context": 0}, "context must be a whole number from 1 to 256, not 0"),
        ({"correct_updates": 3}, "correct_updates, for 10 rounds, must be a whole number of at least 10, not 3"),
        ({"device": "tpu"}, "device 'tpu' is not available"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        GPTImitation(Counter(), Echo(), "count", **settings)
