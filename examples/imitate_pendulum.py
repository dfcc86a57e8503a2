"""Teach a GPT to swing up a pendulum without seeing its velocity. It takes about a minute."""

import numpy as np
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import tert_zoo


class SwingUp:
    """A classical controller. A trained PPO or SAC, or anything else with this `predict`, does as well."""

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        cos, sin, velocity = observation.T
        missing_energy = 15 * (1 - cos) - velocity**2 / 2
        pump = missing_energy * np.tanh(velocity) / 2
        balance = -10 * sin - 2 * velocity
        return np.where(cos > 0.9, balance, pump).clip(-2, 2)[..., None], None


def imitate(context):
    """A small student that sees the cosine and sine of the angle over `context` steps."""
    env = make_vec_env("Pendulum-v1", n_envs=16)
    small = {"layers": 2, "width": 32, "heads": 2, "dropout": 0, "batch_steps": 512, "learning_rate": 1e-2}
    imitation = tert_zoo.GPTImitation(SwingUp(), env, observe=[0, 1], context=context, **small)
    imitation.pretrain(steps=6400, updates=100)
    return imitation.correct(steps=32_000, updates=700, rounds=10)


if __name__ == "__main__":
    for name, policy in {"teacher": SwingUp(), "student": imitate(4), "one-step student": imitate(1)}.items():
        test_env = make_vec_env("Pendulum-v1", n_envs=50, seed=1000)
        print(f"{name}: {evaluate_policy(policy, test_env, n_eval_episodes=50)[0]:.0f}")
