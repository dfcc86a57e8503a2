"""How long each foot has been in the air or on the ground, by legged_gym's rule."""

import numpy as np

from tert_gym.robot import CONTROL_DT


class FootTimers:
    def __init__(self, count: int) -> None:
        self.air = np.zeros((count, 4))  # s
        self.ground = np.zeros((count, 4))  # s
        self._touched = np.zeros((count, 4), dtype=bool)

    def reset(self, robots: np.ndarray) -> None:
        self.air, self.ground = self.air.copy(), self.ground.copy()  # the last step's view holds them
        self.air[robots] = self.ground[robots] = self._touched[robots] = 0

    def advance(self, touches: np.ndarray) -> np.ndarray:
        """Take one step's (n, 4) contacts; return the (n, 4) seconds that each landing foot swung, else 0."""
        down = touches | self._touched  # one step without force is not yet a swing
        landed_after = (self.air + CONTROL_DT) * (down & (self.air > 0))
        self.air = (self.air + CONTROL_DT) * ~down
        self.ground = (self.ground + CONTROL_DT) * down
        self._touched = touches.copy()
        return landed_after
