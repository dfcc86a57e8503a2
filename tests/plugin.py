"""A user's additions. Tests run this file, and never import it."""

import numpy as np

import tert_gym

heights = np.tile([[0.0], [0.0], [0.0], [-0.04]], (10, 2))
tert_gym.register_terrain("gaps", lambda difficulty, rng: tert_gym.Tile.from_heights(heights))
tert_gym.register_reward("roll", lambda step: step.after.gravity_b[:, 1] ** 2)
tert_gym.register_observation("feet_down", lambda view: view.state.foot_contacts, size=4, meaning="<b>1</b> | down")
