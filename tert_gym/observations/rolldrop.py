"""The Roll-Drop paper's 196 values.

The scales bring a walking robot's values to about unit size, so that a network needs no running statistics. The two
histories are kept smaller, or their 168 values would drown the rest.
"""

from dataclasses import replace

from tert_gym.observations import legged_gym, mirror
from tert_gym.observations.term import Term

_HISTORY = 7


def _rescaled(name: str, scale: float | tuple[float, ...]) -> Term:
    return replace(legged_gym.TERMS[name], scale=scale, centre=0.0, gain=1.0)


TERMS = {
    "up": Term(
        lambda view: -view.state.gravity_b,
        width=3,
        meaning="unit vector, base frame; (0, 0, 1) when upright",
        scale=(4.0, 4.0, 1.0),
        noise=0.05,
        mirror=mirror.VECTOR,
    ),
    "linear_velocity": _rescaled("linear_velocity", 2.0),
    "angular_velocity": _rescaled("angular_velocity", 1.0),
    "joint_errors": Term(
        lambda view: view.joint_targets - view.joint_angles,
        width=12,
        meaning="rad, target minus measured",
        scale=1.5,
        noise=0.01,
        mirror=mirror.JOINTS,
        history=_HISTORY,
    ),
    "joint_velocities": replace(_rescaled("joint_velocities", 0.15), history=_HISTORY),
    "last_action": _rescaled("last_action", 0.7),
    "foot_contacts": Term(
        lambda view: view.state.foot_contacts,
        width=4,
        meaning="1 for each foot on the ground",
        mirror=mirror.FEET,
        measured=False,  # the paper estimates them
        binary=True,
    ),
    "command": _rescaled("command", (4.0, 5.0, 3.0)),
}
