"""Bring in a policy that was trained in legged_gym, try it, and save it as a policy folder.

python examples/import_legged_gym.py policy_1.pt FOLDER
"""

import sys

import tert_zoo

checkpoint, folder = sys.argv[1:]
policy = tert_zoo.load(checkpoint)  # if you changed the gains, add env_options={"kp": 30, "kd": 0.7}
scores = tert_zoo.evaluate(policy, terrains=["smooth-slope"], episodes=1, levels=[0, 3])["all"]
print(f"crossed {scores.crossed:.0%} at {scores.speed:.2f} m/s, with {policy.env_options}")
policy.save(folder)
