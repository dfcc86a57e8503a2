"""Train with Roll-Drop in plain Stable-Baselines3, save a zoo policy, and score it.

    python examples/rolldrop_with_sb3.py ENV_ID STEPS FOLDER

ENV_ID is any environment with continuous actions, such as Pendulum-v1. For TertA1-RollDrop-v0,
`tert train rolldrop` adds the state estimator and the reward shaping that learns quickly.
"""

import sys

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import tert_zoo

env_id, steps, folder = sys.argv[1:]
env = (tert_zoo.make_vec_env if env_id.startswith("TertA1") else make_vec_env)(env_id, n_envs=8, seed=0)
model = PPO(
    tert_zoo.RollDropPolicy,
    env,
    policy_kwargs={"roll_drop": 1e-4, "min_std": 0.2},
    n_steps=256,
    gamma=0.9,
    learning_rate=1e-3,
    seed=0,
    device="cpu",
)
model.learn(int(steps))
tert_zoo.from_sb3(model).save(folder)

mean_return, _ = evaluate_policy(tert_zoo.load(folder), env, n_eval_episodes=8)
print(f"return: {mean_return:.1f}")
env.close()
