"""Distil the pretrained teacher into a blind GPT of your own, and save it.

    python examples/imitate_a1.py UPDATES FOLDER

Try 1000 updates. `tert train tert` adds checkpoints, logs, more commands and sensor noise.
"""

import sys

import tert_zoo

updates, folder = int(sys.argv[1]), sys.argv[2]
teacher = tert_zoo.load("teacher-a1")
env = tert_zoo.make_vec_env("TertA1-Mixed-v0", n_envs=64, end_on_crossing=True, **teacher.env_options)
imitation = tert_zoo.GPTImitation(teacher, env, observe=["proprio"])
imitation.pretrain(steps=50 * updates, updates=updates // 10)
student = imitation.correct(steps=400 * updates, updates=updates, rounds=10)
env.close()
student.save(folder)
print(f"Saved {folder}; score it with: tert eval FOLDER")
