"""How long each foot has been in the air or on the ground, by legged_gym's rule."""

import numpy as np

from tert_gym.compiling import Kernel
from tert_gym.robot import CONTROL_DT


@Kernel
def time_feet(views: np.ndarray, befores: np.ndarray, afters: np.ndarray) -> None:
    """Moves the timers of these `View` records on by one step."""
    for index, view in enumerate(views):
        for foot in range(4):
            # One step without force is not yet a swing.
            is_down = afters[index].foot_contacts[foot] or befores[index].foot_contacts[foot]
            air_time = view.air_time[foot]
            view.landed_after[foot] = air_time + CONTROL_DT if is_down and air_time > 0 else 0.0
            view.air_time[foot] = 0.0 if is_down else air_time + CONTROL_DT
            view.ground_time[foot] = view.ground_time[foot] + CONTROL_DT if is_down else 0.0
