"""Run the pretrained blind Transformer down one flight of stairs."""

import gymnasium as gym

import tert_zoo

policy = tert_zoo.load("tert-a1")
env = gym.make("TertA1-StairDown-v0", difficulty=0.6, **policy.env_options)  # render_mode="human" shows it
obs, info = env.reset(seed=0)
state, done = None, False
while not done:
    action, state = policy.predict(obs, state, deterministic=True)
    obs, reward, terminated, truncated, info = env.step(action)
    done = terminated or truncated
env.close()
print(f"crossed: {info['is_success']}, ended at {info['position'].round(2)} m")
