"""What only a simulator knows. With `privileged=True`, each is a key of the observation."""

import math

import numpy as np

from tert_gym.compiling import Kernel
from tert_gym.observations import mirror
from tert_gym.observations.scans import FOOT_SCAN_POINTS, SCAN_POINTS
from tert_gym.observations.term import Term, View
from tert_gym.state import DYNAMICS_LIMITS


def _foot_forces(view: View) -> np.ndarray:
    forces = np.empty((len(view.records), 12), dtype=np.float32)
    _turn_to_heading(view.state.records, forces)
    return forces


@Kernel
def _turn_to_heading(states: np.ndarray, forces: np.ndarray) -> None:
    for index, state in enumerate(states):
        cos, sin = np.float32(math.cos(state.heading)), np.float32(math.sin(state.heading))
        for foot in range(4):
            force = state.contact_forces_w[foot]
            forces[index, 3 * foot] = cos * force[0] + sin * force[1]
            forces[index, 3 * foot + 1] = cos * force[1] - sin * force[0]
            forces[index, 3 * foot + 2] = force[2]


TERMS = {
    "height_scan": Term(
        lambda view: view.height_scan,
        width=len(SCAN_POINTS),
        meaning="legged_gym's 17 x 11 grid: clip(base height - 0.5 m - ground height, -1, 1)",
        scale=5.0,
        noise=0.1,
        mirror=mirror.of_points(SCAN_POINTS),
        measured=False,
        centre=-1.0,
        gain=0.5,
    ),
    "contact_forces": Term(
        _foot_forces,
        width=12,
        meaning="N on each foot, heading frame",
        mirror=mirror.per_leg(mirror.VECTOR),
        measured=False,
        gain=0.015,
        bounds=(-10_000.0, 10_000.0),
    ),
    "dynamics": Term(
        lambda view: view.dynamics,
        width=4,
        meaning="friction, added kg, kp, kd",
        mirror=mirror.signs(1, 1, 1, 1),
        measured=False,
        centre=(0.875, 2.5, 55, 0.8),
        gain=(2.5, 0.4, 0.1, 10),
        bounds=([low for low, _ in DYNAMICS_LIMITS.values()], [high for _, high in DYNAMICS_LIMITS.values()]),
    ),
    "foot_scan": Term(
        lambda view: view.foot_scan,
        width=4 * len(FOOT_SCAN_POINTS),
        meaning="m of each sole above nine points of the ground near it",
        mirror=mirror.per_leg(mirror.of_points(FOOT_SCAN_POINTS)),
        measured=False,
        gain=10.0,
        bounds=(-1.0, 1.0),
    ),
    "foot_timers": Term(
        lambda view: np.concatenate([view.air_time, view.ground_time], axis=1),
        width=8,
        meaning="s that each foot has been in the air, then on the ground",
        mirror=mirror.join([mirror.FEET] * 2),
        measured=False,
        centre=0.1,
        gain=5.0,
        bounds=(0.0, 1.0),
    ),
    "limb_contacts": Term(
        lambda view: view.state.limb_contacts,
        width=8,
        meaning="1 for each thigh or calf on the ground",
        mirror=mirror.per_leg(mirror.signs(1, 1)),
        measured=False,
        gain=2.0,
        bounds=(0.0, 1.0),
        binary=True,
    ),
}
