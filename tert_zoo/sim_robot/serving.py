"""Running the simulated robot in real time: here or in a process of its own, with or without a window."""

import gc
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from multiprocessing.connection import Connection
from typing import NamedTuple

from tert_gym.config import Options
from tert_zoo.deploy.child import Child
from tert_zoo.deploy.link import Address
from tert_zoo.sim_robot.rehearsal import Rehearsal, Verdict
from tert_zoo.sim_robot.server import SimulatedA1
from tert_zoo.sim_robot.settings import SimSettings


class Plan(NamedTuple):
    window: bool = False
    rehearse: bool = False
    seconds: float | None = None  # of a rehearsal that walks in a circle
    port: int = 0


class Ending(NamedTuple):
    verdict: Verdict | None  # of a rehearsal that was played to its end
    lost_seconds: float  # by which the simulation fell behind real time


def serve(
    settings: SimSettings, plan: Plan, announce: Callable[[Address], None], is_wanted: Callable[[], bool] = lambda: True
) -> Ending:
    """Until it is not wanted, its window is closed, or its rehearsal is over."""
    with closing(SimulatedA1(settings, plan.port)) as robot:
        rehearsal, stop = Rehearsal(robot, plan.seconds) if plan.rehearse else None, threading.Event()

        def goes_on() -> bool:
            if rehearsal is not None:
                rehearsal.act()
            return not (stop.is_set() or (rehearsal and rehearsal.verdict)) and is_wanted()

        def run() -> None:
            gc.freeze()
            announce(robot.address)
            robot.run(goes_on)

        if plan.window:
            _run_beside_a_window(robot, run, stop)
        else:
            run()
        return Ending(rehearsal.verdict if rehearsal else None, robot.lost_seconds)


def _run_beside_a_window(robot: SimulatedA1, run: Callable[[], None], stop: threading.Event) -> None:
    """A window needs the main thread, and a frame may take far longer than a tick."""
    from tert_gym.viewer.camera import Camera

    sys.setswitchinterval(0.0002)
    with closing(Camera(Options(render_mode="human"))) as camera, ThreadPoolExecutor(1) as pool:
        camera.draw(robot.body.tile, robot.body.state, 0)
        running = pool.submit(run)
        try:
            while not (running.done() or camera.closed):
                camera.draw(robot.body.tile, robot.body.state, 0)
        finally:
            stop.set()
        running.result()


class SimProcess:
    """A simulated robot in a process of its own, ready at `address` once this is made."""

    def __init__(self, settings: SimSettings, plan: Plan) -> None:
        self._child = Child("the simulated robot", _serve_parent, settings, plan)
        self.ending: Ending | None = None
        try:
            self.address: Address = self._child.receive()
        except BaseException:
            self.close()
            raise

    def ended(self) -> str | None:
        """Why, once it has."""
        if self.ending is None and self._child.connection.poll():
            self.ending = self._child.receive()
        if self.ending is None:
            return None
        return "the window was closed" if self.ending.verdict is None else "the rehearsal is over"

    def close(self) -> None:
        self._child.close()


def _serve_parent(connection: Connection, settings: SimSettings, plan: Plan) -> None:
    connection.send(serve(settings, plan, connection.send, lambda: not connection.poll()))
