"""The runtime and the simulated robot taking turns over loopback, on a clock of their own and at any speed."""

from collections.abc import Callable
from typing import Any

from tert_zoo.deploy.link import Link
from tert_zoo.deploy.pilot import Answer, Pilot, Request
from tert_zoo.deploy.pilot_process import try_step
from tert_zoo.deploy.runtime import Runtime, Step
from tert_zoo.sim_robot.rehearsal import Rehearsal, Verdict
from tert_zoo.sim_robot.server import SimulatedA1
from tert_zoo.sim_robot.settings import SimSettings


class InlinePolicy:
    """Works out its answer at once, which the runtime collects on its next turn."""

    def __init__(self, pilot: Pilot) -> None:
        self.pilot, self.facts = pilot, pilot.facts
        self.newest: Answer | str | None = None

    def ask(self, request: Request) -> None:
        self.newest = try_step(self.pilot, request)

    def answer(self) -> Answer | str | None:
        return self.newest


class Lockstep:
    def __init__(self, pilot: Pilot, settings: SimSettings, **runtime_options: Any) -> None:
        self.robot = robot = SimulatedA1(settings)
        self.link, self.policy = Link(robot.address), InlinePolicy(pilot)
        self.notices: list[str] = []
        self.steps: list[Step] = []
        self.runtime = Runtime(
            self.link, self.policy, lambda: robot.time, self.notices.append, self.steps.append, **runtime_options
        )

    def tick(self) -> None:
        self.runtime.turn()
        self.robot.tick()

    def rehearse(self, seconds: float | None = None, watch: Callable[[], None] = lambda: None) -> Verdict:
        rehearsal = Rehearsal(self.robot, seconds)
        while rehearsal.verdict is None:
            rehearsal.act()
            self.tick()
            watch()
        return rehearsal.verdict

    def close(self) -> None:
        self.link.close()
        self.robot.close()
