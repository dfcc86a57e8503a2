"""legged_gym's 48 values, which the Terrain Transformer reads."""

from tert_gym import robot
from tert_gym.observations import mirror
from tert_gym.observations.term import Term

TERMS = {
    "linear_velocity": Term(
        lambda view: view.state.linear_velocity_b,
        width=3,
        meaning="m/s, base frame (x forward, y left, z up)",
        scale=2.0,
        noise=0.1,
        mirror=mirror.VECTOR,
        measured=False,
        centre=(0.8, 0, 0),
        gain=1.5,
    ),
    "angular_velocity": Term(
        lambda view: view.state.angular_velocity_b,
        width=3,
        meaning="rad/s, base frame",
        scale=0.25,
        noise=0.2,
        mirror=mirror.ROTATION,
        gain=3.0,
    ),
    "gravity": Term(
        lambda view: view.state.gravity_b,
        width=3,
        meaning="unit vector, base frame; (0, 0, -1) when upright",
        noise=0.05,
        mirror=mirror.VECTOR,
        centre=(0, 0, -1),
        gain=3.0,
    ),
    "command": Term(
        lambda view: view.command,
        width=3,
        meaning="forward m/s, sideways m/s, yaw rad/s",
        scale=(2.0, 2.0, 0.25),
        mirror=mirror.COMMAND,
        centre=(0.8, 0, 0),
        gain=(2, 2, 6),
    ),
    "joint_offsets": Term(
        lambda view: view.joint_angles - robot.DEFAULT_POSE,
        width=12,
        meaning="rad from the default pose",
        noise=0.01,
        mirror=mirror.JOINTS,
        gain=3.0,
    ),
    "joint_velocities": Term(
        lambda view: view.state.joint_velocities,
        width=12,
        meaning="rad/s",
        scale=0.05,
        noise=1.5,
        mirror=mirror.JOINTS,
        gain=4.0,
    ),
    "last_action": Term(
        lambda view: view.last_action,
        width=12,
        meaning="the previous action; zero at first",
        mirror=mirror.JOINTS,
        gain=0.75,
    ),
}
