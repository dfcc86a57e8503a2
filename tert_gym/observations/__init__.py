"""What a policy sees. None of this needs a simulator."""

from tert_gym.observations.layout import Layout
from tert_gym.observations.named import register_observation
from tert_gym.observations.observer import Observation, Observer, observation_space, overwrite, select
from tert_gym.observations.term import Term, View

__all__ = [
    "Layout",
    "Observation",
    "Observer",
    "Term",
    "View",
    "observation_space",
    "overwrite",
    "register_observation",
    "select",
]
