"""Extended Random Force Injection (Campanaro et al. 2022): torques added to the joints' motors."""

from collections.abc import Mapping

import numpy as np


class Erfi:
    """ERFI-50. In half of the episodes the torques are redrawn at every physics step; in the rest they are held."""

    def __init__(self, count: int, limit: float, substeps: int) -> None:
        self._limit = limit
        self._redrawn = np.zeros(count, dtype=bool)
        self._torques = np.zeros((count, substeps, 12))

    def start(self, robot: int, rng: np.random.Generator) -> None:
        self._redrawn[robot] = rng.random() < 0.5
        self._torques[robot] = rng.uniform(-self._limit, self._limit, 12)

    def draw(self, rngs: Mapping[int, np.random.Generator]) -> np.ndarray:
        """(n, substeps, 12) N·m for the next control step, valid until the next call."""
        for robot in np.flatnonzero(self._redrawn).tolist():
            self._torques[robot] = rngs[robot].uniform(-self._limit, self._limit, self._torques.shape[1:])
        return self._torques
