"""Train stock Stable-Baselines3 on our vector environment, and save the result as a zoo policy.

    python examples/train_with_sb3.py STEPS FOLDER

This shows the interfaces. The environment's own reward needs tens of millions of steps to teach walking.
"""

import sys

from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import tert_zoo

steps, folder = sys.argv[1:]
env = VecNormalize(tert_zoo.make_vec_env("TertA1-Flat-v0", n_envs=128, seed=0))
model = PPO("MlpPolicy", env, n_steps=24, batch_size=768, n_epochs=4, device="cpu", verbose=1)
model.learn(int(steps))
tert_zoo.from_sb3(model).save(folder)  # the statistics go with it, so the policy reads raw observations
env.close()
