"""Go on training the shipped teacher, here for motors with softer gains.

python examples/fine_tune.py STEPS FOLDER
"""

import sys

import tert_zoo

steps, folder = sys.argv[1:]
policy = tert_zoo.load("teacher-a1", env_options={"kp": 20, "kd": 0.5})
env = tert_zoo.make_vec_env("TertA1-Mixed-v0", n_envs=128, seed=0, **policy.env_options)
model = tert_zoo.to_sb3(policy, env, seed=0, verbose=1)
model.learn(int(steps))
tert_zoo.from_sb3(model).save(folder)
env.close()
