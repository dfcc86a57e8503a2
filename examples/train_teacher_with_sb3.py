"""Train the teacher's network with plain Stable-Baselines3, and save it as a zoo policy.

    python examples/train_teacher_with_sb3.py STEPS FOLDER

This shows the interfaces. `tert train teacher` adds the reward shaping and schedules that learn quickly.
"""

import sys

from stable_baselines3 import PPO

import tert_zoo

steps, folder = sys.argv[1:]
env = tert_zoo.make_vec_env("TertA1-Mixed-v0", n_envs=128, seed=0, privileged=True, curriculum=True)
model = PPO(
    tert_zoo.TeacherPolicy,
    env,
    n_steps=24,
    batch_size=768,
    n_epochs=4,
    policy_kwargs={"encoder": [96], "hidden": [128, 128], "symmetric": True, "log_std_init": -1.0},
    device="cpu",
    verbose=1,
)
model.learn(int(steps))
tert_zoo.from_sb3(model).save(folder)
env.close()
