"""A model acts the same after it changes hands, or is refused."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers
from stable_baselines3 import DDPG, PPO, SAC, TD3
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnvWrapper, VecMonitor, VecNormalize
from torch import nn

import tert_zoo
from tert_zoo import GPTImitation, from_sb3, to_sb3
from tert_zoo.interop.export import onnx_bytes
from tert_zoo.interop.onnx_policy import OnnxPolicy
from tests.helpers import ROOT
from tests.zoo.sb3.test_sb3 import SMALL, act
from tests.zoo.train.test_imitation import SMALL as IMITATION
from tests.zoo.train.test_imitation import Counter, Echo

FLAT = "TertA1-Flat-v0"
BRIEF = {"terrains": ["flat"], "episodes": 2, "levels": [0], "seeds": "validation", "max_episode_steps": 30}
OFF_POLICY = {"buffer_size": 100, "learning_starts": 8, "batch_size": 16, "seed": 0}


def reloaded(model, folder, *env):
    model.save(folder / "model")
    return type(model).load(folder / "model", *env)


def assert_same_scores(first, second, **more):
    ours, theirs = (vars(tert_zoo.evaluate(each, **BRIEF, **more)["all"]) for each in (first, second))
    del ours["crossed_interval"], theirs["crossed_interval"]
    for name, value in ours.items():
        assert value == pytest.approx(theirs[name], rel=0.02, abs=1e-3), name


@pytest.mark.parametrize("name", ["rolldrop-a1", "stacked-ppo-a1", "gru-a1"])
def test_a_policy_scores_the_same_as_a_model_with_or_without_its_environment(robots, tmp_path, name):
    policy = tert_zoo.load(name)
    model = to_sb3(policy, robots(**policy.env_options))
    for copy in (model, model.policy, reloaded(model, tmp_path)):
        assert_same_scores(copy, policy)


@pytest.mark.parametrize("test", [tert_zoo.noise_test, tert_zoo.gain_test, tert_zoo.tracking_test])
def test_roll_drops_tests_give_a_model_its_gains(robots, test):
    policy = tert_zoo.load("rolldrop-a1")
    model, rows = to_sb3(policy, robots(**policy.env_options)), [(0.5, 0, 0)] if "track" in test.__name__ else [1]
    ours, theirs = (vars(test(each, rows, runs=1, seeds="validation")[0]) for each in (model, policy))
    figure = "distance" if "distance" in ours else "height"
    assert ours[figure] == pytest.approx(theirs[figure], rel=0.02)


def test_a_normalised_model_scores_as_its_conversion_does(robots, tmp_path):
    model = PPO("MlpPolicy", env := VecNormalize(robots(kp=30, action_limit=2)), **SMALL).learn(64)
    model.policy.action_net.weight.data *= 50
    count = env.obs_rms.count
    assert_same_scores(model, from_sb3(model))
    assert env.obs_rms.count == count
    with pytest.raises(ValueError, match="does not record the gains"):
        tert_zoo.evaluate(reloaded(model, tmp_path), **BRIEF)
    with pytest.raises(ValueError, match="learned under VecNormalize"):
        tert_zoo.evaluate(reloaded(model, tmp_path), **BRIEF, kp=30, kd=None)


def test_a_loaded_model_is_scored_once_its_gains_are_stated(robots, tmp_path):
    model = PPO("MlpPolicy", robots(kp=30, action_limit=9), **SMALL).learn(32)
    model.policy.action_net.bias.data[0] = 8
    assert_same_scores(reloaded(model, tmp_path), from_sb3(model), kp=30, kd=None)


class Late(gym.Wrapper):
    previous = np.zeros(12)

    def step(self, action):
        action, self.previous = self.previous, action
        return super().step(action)


class Bonus(gym.Wrapper):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + self.unwrapped.task.state.position[0, 2], *rest


class VecDoubled(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        observation, *rest = self.venv.step_wait()
        return {key: 2 * value for key, value in observation.items()}, *rest


CHANGING = {
    "TransformObservation": lambda env: wrappers.TransformObservation(env, lambda o: {k: 2 * o[k] for k in o}, None),
    "TransformAction": lambda env: wrappers.TransformAction(env, lambda action: action / 2, None),
    "Late": lambda env: wrappers.TimeLimit(Late(env), 99),
    "VecDoubled": lambda env: VecMonitor(VecDoubled(DummyVecEnv([lambda: env]))),
}


@pytest.mark.parametrize("policy", ["MultiInputPolicy", tert_zoo.TeacherPolicy])
@pytest.mark.parametrize("name", CHANGING)
def test_a_wrapper_that_keeps_the_spaces_and_changes_the_values_is_refused_by_all(make_env, name, policy):
    model = PPO(policy, CHANGING[name](make_env(privileged=True)), n_steps=16, batch_size=16)
    teacher, env = tert_zoo.load("teacher-a1"), model.get_env()
    for take in (
        from_sb3,
        tert_zoo.evaluate,
        lambda _: to_sb3(teacher, env),
        lambda _: GPTImitation(teacher, env, "proprio"),
    ):
        with pytest.raises(ValueError, match=f"a wrapper, {name}, changes"):
            take(model)


def test_a_wrapper_of_rewards_is_taken_and_its_environment_is_not_stepped(make_env):
    model = PPO("MlpPolicy", Bonus(env := make_env(FLAT, kp=30)), n_steps=16, batch_size=16).learn(16)
    assert (from_sb3(model).env_options, env.unwrapped.task.experience.tolist()) == ({"kp": 30}, [16])


def test_a_wrapper_in_another_process_is_refused_unless_an_environment_without_it_is_given(closing, robots):
    def make():
        return gym.wrappers.TransformAction(gym.make(f"tert_gym:{FLAT}"), lambda action: action / 2, None)

    model = PPO("MlpPolicy", closing(SubprocVecEnv([make], "spawn")), n_steps=16, batch_size=16)
    with pytest.raises(ValueError, match="TransformAction, changes the observations or actions, as it runs in another"):
        from_sb3(model)
    assert from_sb3(model, robots()).config.drives_a1


def test_an_inner_normaliser_is_found_and_gymnasiums_is_refused(robots):
    inner = VecNormalize(robots(), norm_reward=False)
    model = PPO("MlpPolicy", VecNormalize(inner, norm_obs=False), **SMALL).learn(32)
    raw = inner.get_original_obs()
    np.testing.assert_allclose(act(from_sb3(model), raw), act(model, inner.normalize_obs(raw)), atol=1e-5)
    with pytest.raises(ValueError, match="2 VecNormalize"):
        from_sb3(PPO("MlpPolicy", VecNormalize(inner), **SMALL))
    with pytest.raises(ValueError, match="NormalizeObservation"):
        from_sb3(PPO("MlpPolicy", wrappers.NormalizeObservation(gym.make("Pendulum-v1"))))


def test_statistics_that_the_model_cannot_have_learned_with_are_refused(tmp_path):
    def pendulums():
        return VecNormalize(make_vec_env("Pendulum-v1", 4))

    model, other = (PPO("MlpPolicy", pendulums(), **SMALL | {"seed": seed}) for seed in (0, 1))
    model.learn(64, CheckpointCallback(8, tmp_path, "at", save_vecnormalize=True)), other.learn(64)
    loaded = reloaded(model, tmp_path)
    for env, message in ((pendulums(), "have seen 0 steps, and the model 64"), (other.get_env(), "another run")):
        with pytest.raises(ValueError, match=message):
            from_sb3(loaded, env)
    with pytest.raises(ValueError, match="have seen 0 steps"):
        from_sb3(reloaded(model, tmp_path, pendulums()))
    with pytest.raises(ValueError, match="learned from raw observations"):
        from_sb3(PPO("MlpPolicy", make_vec_env("Pendulum-v1", 4), **SMALL).learn(32), model.get_env())
    for steps in (32, 64):
        statistics = VecNormalize.load(tmp_path / f"at_vecnormalize_{steps}_steps.pkl", make_vec_env("Pendulum-v1"))
        assert from_sb3(PPO.load(tmp_path / f"at_{steps}_steps"), statistics).config.steps == steps


@pytest.mark.parametrize("options", [{}, {"observation": "rolldrop"}, {"privileged": True}])
@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_a_reloaded_a1_model_needs_its_normaliser_only_if_that_touched_the_observations(
    robots, tmp_path, algorithm, options
):
    def converted(norm_obs):
        env, kind = (
            VecNormalize(robots(**options), norm_obs=norm_obs),
            "MultiInputPolicy" if "privileged" in options else "MlpPolicy",
        )
        model = algorithm(kind, env, policy_kwargs={"net_arch": [16]}, **(SMALL if algorithm is PPO else OFF_POLICY))
        return from_sb3(reloaded(model.learn(64), tmp_path, robots(**options)))

    assert "input_clip" not in converted(False).config.architecture
    with pytest.raises(ValueError, match="learned under VecNormalize"):
        converted(True)


def test_a_reloaded_teacher_needs_no_normaliser_of_rewards(robots, tmp_path):
    model = PPO(tert_zoo.TeacherPolicy, VecNormalize(robots(privileged=True), norm_obs=False), **SMALL).learn(32)
    assert from_sb3(reloaded(model, tmp_path, robots(privileged=True))).config.steps == 32


def test_an_environment_with_other_gains_than_the_models_own_is_refused(robots):
    with pytest.raises(ValueError, match=r"learned with the options \{'kp': 20\}"):
        from_sb3(PPO("MlpPolicy", robots(kp=20), **SMALL).learn(32), robots())


def test_a_dict_is_read_in_the_models_order(tmp_path):
    def env(*keys):
        space = spaces.Dict([(key, spaces.Box(-9, 9, (3,))) for key in keys])
        return wrappers.TransformObservation(gym.make("Pendulum-v1"), lambda o: {"a": o, "b": o[::-1].copy()}, space)

    model, seen = reloaded(PPO("MultiInputPolicy", env("b", "a")), tmp_path, env("a", "b")), env("a", "b").reset()[0]
    np.testing.assert_allclose(act(from_sb3(model), seen), act(model, seen), atol=1e-7)


def test_a_policy_with_its_own_action_head_is_refused():
    class Negated(ActorCriticPolicy):
        def _get_action_dist_from_latent(self, latent):
            return self.action_dist.proba_distribution(-self.action_net(latent), self.log_std)

    with pytest.raises(ValueError, match="cannot convert this Negated: a zoo policy with its weights differs"):
        from_sb3(PPO(Negated, "Pendulum-v1"))


@pytest.mark.parametrize(
    ("algorithm", "arguments", "network"),
    [
        (SAC, OFF_POLICY, {}),
        (SAC, OFF_POLICY | {"use_sde": True}, {}),
        (TD3, OFF_POLICY, {}),
        (DDPG, OFF_POLICY, {"activation_fn": nn.GELU}),
        (PPO, SMALL | {"use_sde": True}, {}),
        (PPO, SMALL | {"use_sde": True}, {"squash_output": True}),
        (PPO, SMALL, {"activation_fn": nn.SiLU}),
        (PPO, SMALL, {"activation_fn": lambda: nn.ELU(0.5)}),
    ],
)
def test_other_algorithms_and_networks_convert(tmp_path, algorithm, arguments, network):
    def lopsided():
        return DummyVecEnv([lambda: wrappers.RescaleAction(gym.make("Pendulum-v1"), np.float32(1), np.float32(6))] * 2)

    model = algorithm("MlpPolicy", lopsided(), policy_kwargs={"net_arch": [8, 8]} | network, **arguments).learn(16)
    for name, weight in model.policy.named_parameters():
        weight.data *= 100 if "action_net" in name else 2
    from_sb3(reloaded(model, tmp_path, lopsided())).save(tmp_path / "policy")
    policy, seen = tert_zoo.load(tmp_path / "policy"), np.random.default_rng(0).normal(0, 2, (50, 3)).astype(np.float32)
    np.testing.assert_allclose(act(policy, seen), act(model, seen), atol=1e-4)
    assert np.ptp(act(policy, seen)) > 0.1
    if algorithm is SAC and "use_sde" in arguments:
        exported = OnnxPolicy(onnx_bytes(policy)).predict({"observation": seen}, None, np.zeros(50, dtype=bool))[0]
        np.testing.assert_allclose(exported, act(model, seen), atol=1e-4)


@pytest.mark.parametrize("normalised_env", [False, True])
@pytest.mark.parametrize("converted", [False, True])
def test_imitation_normalises_a_teachers_observations_exactly_once(converted, normalised_env):
    model = PPO("MlpPolicy", own := VecNormalize(make_vec_env("Pendulum-v1", 4)), **SMALL).learn(64)
    env = own if normalised_env else make_vec_env("Pendulum-v1", 2)
    imitation = GPTImitation(from_sb3(model) if converted else model, env, **IMITATION)
    imitation.pretrain()
    seen, _, labels, _ = imitation.dataset[0]
    np.testing.assert_allclose(labels, act(model, own.normalize_obs(seen)), atol=1e-6)


def test_imitation_refuses_a_model_that_learned_with_other_gains(robots):
    with pytest.raises(ValueError, match="it needs kp=20"):
        GPTImitation(PPO("MlpPolicy", robots(kp=20), **SMALL), robots(), **IMITATION)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_imitation_takes_a_gymnasium_vector_environment(closing, mode):
    def collected(teacher, env, observe):
        imitation = GPTImitation(teacher, closing(env), observe, **IMITATION)
        imitation.pretrain()
        return imitation.dataset[0], imitation.figures()["return"], imitation.policy.env_options

    vector = gym.vector.SyncVectorEnv([Echo] * 2, autoreset_mode=mode)
    np.testing.assert_equal(*(collected(Counter(), env, "count") for env in (vector, DummyVecEnv([Echo] * 2))))
    teacher, options = tert_zoo.load("teacher-a1"), {"privileged": True, "max_episode_steps": 7, "kp": 50}
    envs = gym.make_vec(FLAT, 2, autoreset_mode=mode, **options), tert_zoo.make_vec_env(FLAT, 2, **options)
    np.testing.assert_equal(*(collected(teacher, env, "proprio") for env in envs))


def test_tuning_widens_the_commands_and_takes_the_new_bounds_and_gains(robots):
    policy = from_sb3(PPO("MlpPolicy", robots(command=((0, 1), 0, 0)), **SMALL).learn(32))
    policy.network.layers[-1].bias.data[0] = 9
    model = to_sb3(policy, env := robots(command=(2, 0.5, 0), action_limit=100, kp=30), **SMALL).learn(32)
    tuned, seen = from_sb3(model), env.reset()
    assert (tuned.config.command_range, tuned.env_options) == (
        [[0, 2], [0, 0.5], [0, 0]],
        {"kp": 30, "action_limit": 100},
    )
    assert (tuned.config.bounds().max(), act(tuned, seen).max() > 8) == (100, True)


def test_steps_are_those_of_every_call_of_learn_or_unknown(robots):
    assert from_sb3(PPO("MlpPolicy", robots(), **SMALL).learn(64).learn(32)).config.steps == 96
    uncounted = tert_zoo.load(ROOT / "tests/stored/format-1/teacher")
    assert from_sb3(to_sb3(uncounted, robots(privileged=True), **SMALL).learn(32)).config.steps is None


def test_a_short_fine_tuning_reaches_the_actor_and_a_chosen_warm_up_that_does_not_says_so(robots, caplog):
    policy, env = tert_zoo.load("teacher-a1"), robots(privileged=True)
    tuned, waiting = (from_sb3(to_sb3(policy, env, warm_up, **SMALL).learn(64)) for warm_up in (None, 500))
    assert not torch.equal(tuned.network.body[0].weight, policy.network.body[0].weight)
    assert (waiting.fingerprint(), waiting.config.steps) == (policy.fingerprint(), policy.config.steps)
    assert caplog.text.count("the actor is unchanged") == 1
