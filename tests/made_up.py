"""One robot's states and steps, written by hand."""

import numpy as np

from tert_gym import robot
from tert_gym.config import Options
from tert_gym.observations import View
from tert_gym.rewards import Reward, Transition
from tert_gym.state import Snapshot


def standing(**changes):
    usual = {"position": (0, 0, 0.33), "quaternion": (1, 0, 0, 0), "joint_angles": robot.DEFAULT_POSE}
    return Snapshot.of(**{name: [value] for name, value in (usual | changes).items()})


def view_of(state, **columns):
    view = View(np.zeros(1, View.dtype), state, None, np.arange(1))
    for name, value in columns.items():
        getattr(view, name)[:] = value
    return view


def step_between(before, after, command, action=0, previous_action=0, landed_after=0, factor=1.0):
    last_view = view_of(before, command=command, asked=command, last_action=previous_action)
    return Transition(
        last_view, view_of(after, last_action=action, landed_after=landed_after), np.array([factor], float)
    )


def per_second(step, **options):
    terms = Options(**options).reward_terms()
    return dict(zip(terms, Reward(terms)(step)[0][:, 0] / robot.CONTROL_DT, strict=True))
