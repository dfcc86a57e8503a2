"""A policy's step on the robot: from readings, through the environment's own terms, to joint targets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tert_gym import robot
from tert_gym.config import Options
from tert_gym.observations import Layout, Observer, Term, View
from tert_gym.state import Snapshot
from tert_gym.task.commands import Commands
from tert_gym.task.feet import time_feet
from tert_zoo.deploy import wire
from tert_zoo.deploy.reading import Reading
from tert_zoo.deploy.velocity import VelocityEstimator
from tert_zoo.interop.onnx_policy import OnnxPolicy

_ONE_ROBOT = np.array([0])
_CAUTIOUS_RANGE = [[-0.4, 0.4], [-0.2, 0.2], [-0.5, 0.5]]  # for a policy that does not state its own
_PROBING_STEPS = 4


class PolicyFacts(NamedTuple):
    gains: tuple[float, float]  # kp and kd: the middles of the ranges that it trained with
    command_range: np.ndarray  # (3, 2)
    needs_velocity: bool


class Request(NamedTuple):
    states: bytes  # each `wire.STATE` since the last request, end to end
    times: Sequence[float]  # s, of their arrivals
    command: np.ndarray  # (3,)
    continues: bool  # whether the last answer went to the motors. If not, the policy starts afresh


class Answer(NamedTuple):
    targets: np.ndarray  # (12,) rad, not yet clamped
    velocity_b: np.ndarray  # (3,) m/s, estimated
    observation: np.ndarray


class Pilot:
    """Takes an exported policy, and refuses one that reads what a robot cannot give."""

    def __init__(self, onnx: bytes) -> None:
        self._policy = policy = OnnxPolicy(onnx)
        stated = policy.metadata
        if "joint_names" not in stated:
            raise ValueError("this policy is not for the A1, so it cannot be deployed")
        self._options = options = Options.parse(stated["env_options"] | {"privileged": True})
        layouts = {key: layout for key, layout in options.layouts().items() if key in policy.observation_shapes}
        shapes = {key: (layout.size,) for key, layout in layouts.items()}
        if shapes != policy.observation_shapes:
            raise ValueError(f"this policy reads {policy.observation_shapes}, and our terms give {shapes}")
        self._zeros = {key: np.zeros((1, *shape), np.float32) for key, shape in shapes.items()}

        # One that trained on zeros in their place must get zeros here too.
        needed = [] if options.measured_only else self._unmeasured_inputs(layouts)
        if lacking := [name for name in needed if name.rpartition("/")[2] != "linear_velocity"]:
            raise ValueError(
                f"this policy is privileged: it reads {', '.join(lacking)}, which an A1 does not measure; "
                "deploy a blind one, such as its student"
            )
        terms = {name: _on_a_robot(term, name in needed) for name, term in layouts["proprio"].items()}
        self._observer, self._commands = Observer({"proprio": Layout(terms)}, 1), Commands(1, options)
        commands = np.array(stated["command_range"] or _CAUTIOUS_RANGE, dtype=float)
        self.facts = PolicyFacts((stated["kp"], stated["kd"]), commands, bool(needed))

        self._estimator = VelocityEstimator()
        self._memory: dict[str, np.ndarray] | None = None
        self._last: View | None = None
        (upright := wire.blank(wire.STATE))["quaternion"][0] = 1
        for continues in (False, True):  # compiles and warms all that a step runs
            self.step(Request(upright.tobytes(), [0.0], np.zeros(3), continues))
        self._estimator = VelocityEstimator()

    def step(self, request: Request) -> Answer:
        self._estimator.update(every := Reading.of(np.frombuffer(request.states, wire.STATE), request.times))
        view = self._view(Reading._make(field[-1] for field in every), request)
        observation = self._observer.observe(view)
        starts = np.array([not request.continues])
        action, self._memory = self._policy.predict(self._zeros | observation, self._memory, starts)
        view.last_action[:] = action.clip(-self._options.action_limit, self._options.action_limit)
        self._last = view
        return Answer(view.joint_targets[0], view.state.linear_velocity_b[0], observation["proprio"][0])

    def _view(self, reading: Reading, request: Request) -> View:
        forces = np.zeros((1, len(robot.CONTACT_NAMES), 3))
        forces[0, :4] = self._estimator.foot_forces_w
        state = Snapshot.of(
            position=np.zeros((1, 3)),
            quaternion=reading.quaternion / np.linalg.norm(reading.quaternion),
            linear_velocity_w=self._estimator.velocity_w,
            angular_velocity_b=reading.angular_velocity_b,
            joint_angles=reading.joint_angles,
            joint_velocities=reading.joint_velocities,
            torques=reading.torques,
            contact_forces_w=forces,
        )
        if request.continues and self._last is not None:
            time_feet(records := self._last.copy_of_records(), self._last.state.records, state.records)
        else:
            records = np.zeros(1, View.dtype)
            self._observer.forget(_ONE_ROBOT)
            self._commands.face(0, state.heading[0])
            self._memory = None  # a fault may have left NaN in it
        view = View(records, state, _NO_GROUND, _ONE_ROBOT)
        view.joint_angles[:] = reading.joint_angles
        self._commands.hold(request.command)
        self._commands.show(view)
        return view

    def _unmeasured_inputs(self, layouts: dict[str, Layout]) -> list[str]:
        """The terms that an A1 lacks and that change the action. Some policies take them only to ignore them."""

        def actions(key: str, columns: slice) -> np.ndarray:
            observation, memory, taken = {name: zeros.copy() for name, zeros in self._zeros.items()}, None, []
            values = observation[key][0, columns]
            values[:] = np.random.default_rng(0).uniform(0.2, 1, len(values))
            for step in range(_PROBING_STEPS):
                action, memory = self._policy.predict(observation, memory, np.array([step == 0]))
                taken.append(action)
            return np.array(taken)

        usual = actions("proprio", slice(0))
        return [
            name
            for key, layout in layouts.items()
            for name, term in layout.items()
            if not term.measured and not np.array_equal(actions(key, layout.slices[name]), usual, equal_nan=True)
        ]


def _on_a_robot(term: Term, is_estimated: bool) -> Term:
    return term if term.measured or is_estimated else replace(term, function=lambda view: np.zeros((1, term.width)))


class _NoGround:
    def heights(self, *where: np.ndarray) -> np.ndarray:
        raise ValueError("a term that is registered as measured reads the ground's height, which an A1 cannot know")


_NO_GROUND: Any = _NoGround()
