"""Unitree A1 terrain environments. Importing this package registers them with Gymnasium."""

import gymnasium

ENV_IDS = {
    "smooth-slope": "TertA1-SmoothSlope-v0",
    "rough-slope": "TertA1-RoughSlope-v0",
    "stair-up": "TertA1-StairUp-v0",
    "stair-down": "TertA1-StairDown-v0",
    "obstacle": "TertA1-Obstacle-v0",
    "mixed": "TertA1-Mixed-v0",
    "flat": "TertA1-Flat-v0",
}
EPISODE_STEPS = 1000

for _terrain, _env_id in ENV_IDS.items():
    gymnasium.register(
        _env_id,
        entry_point="tert_gym.env:A1Env",
        vector_entry_point="tert_gym.vector_env:A1VectorEnv",
        max_episode_steps=EPISODE_STEPS,
        kwargs={"terrain": _terrain},
    )
