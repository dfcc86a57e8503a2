"""Teach a robot to walk tall over ridges: a terrain, a reward term and an observation term of your own.

    python examples/own_experiment.py [STEPS [FOLDER [WEIGHT]]]

This file is also a plugin: tert --plugin examples/own_experiment.py play runs/own/with/policy --terrain ridges
"""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

import tert_gym
import tert_zoo


def ridges(difficulty, rng):
    """Waves across the robot's path, up to 12 cm high."""
    x = np.linspace(-4, 4, 81)
    waves = (0.03 + 0.1 * difficulty) * np.sin(np.pi * x / rng.uniform(0.9, 1.5)) ** 2
    return tert_gym.Tile.from_heights(waves[:, None], rim=0)


def height(view):
    """(n,) m of the base above the ground beneath it."""
    x, y, z = view.state.position.T
    return z - view.ground_heights(x[:, None], y[:, None])[:, 0]


tert_gym.register_terrain("ridges", ridges)
tert_gym.register_reward("too_low", lambda step: np.maximum(0.33 - height(step.view), 0))
tert_gym.register_observation(
    "height", height, size=1, scale=5, mirror="same", meaning="m of the base above the ground"
)

SENSES = ["angular_velocity", "gravity", "command", "joint_offsets", "joint_velocities", "last_action", "height"]


def missing_height(policy):
    """The mean of our term in metres, over 32 robots for 4 s."""
    envs = gym.make_vec("TertA1-Mixed-v0", 32, terrain="ridges", reward_weights={"too_low": 1}, **policy.env_options)
    observation, _ = envs.reset(seed=0)
    values = []
    for _ in range(200):
        observation, *_, info = envs.step(policy.predict(observation, deterministic=True)[0])
        values.append(info["reward_too_low"].mean() / 0.02)  # a step earns 0.02 × weight × term
    envs.close()
    return np.mean(values)


def main(steps=1_000_000, folder="runs/own", weight=-4):
    for name, weights in (("with", {"too_low": float(weight)}), ("without", {})):
        policy = tert_zoo.train_policy(
            "teacher",
            recipe="quick",
            out=Path(folder, name),
            env={"terrain": "ridges", "observation": SENSES, "reward_weights": weights},
            settings={"steps": int(steps), "robots": 64},
        )
        scores = tert_zoo.evaluate(policy, ["ridges"], episodes=2, seeds="validation")["all"]
        print(
            f"{name} the term: {100 * missing_height(policy):.1f} cm too low; "
            f"crossed {scores.crossed:.0%} at {scores.speed:.2f} m/s, return {scores.episode_return:.1f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
