"""Unitree A1 terrain environments. Importing this package registers them with Gymnasium."""

from typing import Any

import gymnasium

from tert_gym import config
from tert_gym.observations import register_observation
from tert_gym.rewards import register_reward
from tert_gym.terrain import Tile, register_terrain

__all__ = ["ENV_IDS", "ENV_OPTIONS", "Tile", "config", "register_observation", "register_reward", "register_terrain"]

ENV_IDS = {
    "smooth-slope": "TertA1-SmoothSlope-v0",
    "rough-slope": "TertA1-RoughSlope-v0",
    "stair-up": "TertA1-StairUp-v0",
    "stair-down": "TertA1-StairDown-v0",
    "obstacle": "TertA1-Obstacle-v0",
    "mixed": "TertA1-Mixed-v0",
    "flat": "TertA1-Flat-v0",
    "soft": "TertA1-SoftGround-v0",
}
EPISODE_STEPS = 1000

ROLLDROP_OPTIONS: dict[str, Any] = {
    "observation": "rolldrop",
    "reward": "rolldrop",
    "physics_dt": 0.002,
    "randomize": "off",
    "nominal_gains": (15, 1),
    "command": ((-1.0, 1.0), (-0.5, 0.5), (-1.25, 1.25)),
    "command_steps": 200,
    "stand_probability": "auto",
}
# Every id, with the options in which it departs from the defaults.
ENV_OPTIONS: dict[str, dict[str, Any]] = {env_id: {"terrain": terrain} for terrain, env_id in ENV_IDS.items()} | {
    "TertA1-RollDrop-v0": {"terrain": "flat", **ROLLDROP_OPTIONS},
    "TertA1-RollDropRough-v0": {"terrain": "bumps", **ROLLDROP_OPTIONS},
}

for _env_id, _options in ENV_OPTIONS.items():
    gymnasium.register(
        _env_id,
        entry_point="tert_gym.env:A1Env",
        vector_entry_point="tert_gym.vector_env:A1VectorEnv",
        max_episode_steps=EPISODE_STEPS,
        kwargs=dict(_options),
    )
