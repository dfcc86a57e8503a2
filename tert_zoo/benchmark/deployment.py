"""The deployment runtime, against the environment and the simulated robot."""

import os
import select
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from tert_gym import robot
from tert_gym.config import Options
from tert_gym.task import Task
from tert_zoo.benchmark.figure import Figure, Progress
from tert_zoo.deploy import wire
from tert_zoo.deploy.controller import Mode
from tert_zoo.deploy.link import Link
from tert_zoo.deploy.log import read_log
from tert_zoo.deploy.pilot import Answer, Pilot, Request
from tert_zoo.interop.export import onnx_bytes
from tert_zoo.interop.onnx_policy import OnnxPolicy
from tert_zoo.sim_robot.lockstep import Lockstep
from tert_zoo.sim_robot.sensors import Sensors
from tert_zoo.sim_robot.server import loopback_socket
from tert_zoo.sim_robot.serving import Plan, SimProcess
from tert_zoo.sim_robot.settings import BACKENDS, SimSettings
from tert_zoo.zoo import load

REHEARSALS, JITTER_SECONDS = 20, 600.0
_COMMANDS = np.array([(0.5, 0, 0), (0.2, 0.2, 0.6), (0, 0, 0)])


def benchmark_link(progress: Progress = lambda done: None) -> list[Figure]:
    """In lockstep, so nothing here depends on the machine's speed."""
    exports = {name: onnx_bytes(load(name)) for name in ("tert-a1", "rolldrop-a1")}
    figures = [
        Figure(f"Largest difference from the environment's observation: {name}", 1e6 * observation_gap(onnx), "× 1e-6")
        for name, onnx in exports.items()
    ]
    cases = [(backend, terrain) for backend in BACKENDS for terrain in ("flat", "stair-down", "stair-up", "soft")]
    for done, (backend, terrain) in enumerate(cases, 1):
        runs = [velocity_errors(exports["tert-a1"], SimSettings(backend, terrain, seed=seed)) for seed in range(3)]
        errors = zip(("Forward", "Sideways", "Up"), np.sqrt(np.mean(np.vstack(runs) ** 2, axis=0)), strict=True)
        figures += [Figure(f"Velocity's RMS error: {backend}, {terrain}", 100 * e, "cm/s", axis) for axis, e in errors]
        progress(done / len(cases))
    return figures


def benchmark_rehearsals(progress: Progress = lambda done: None) -> list[Figure]:
    """`tert deploy tert-a1 --sim --rehearse`, in real time."""
    onnx, passed, lost = onnx_bytes(load("tert-a1")), 0, 0.0
    for seed in range(REHEARSALS):
        settings = SimSettings(terrain="stair-down", difficulty=0.5, seed=seed, delay=0.01, drop=0.02)
        with closing(SimProcess(settings, Plan(rehearse=True))) as simulated:
            _logged_run(onnx, simulated)
        assert simulated.ending and simulated.ending.verdict
        passed, lost = passed + simulated.ending.verdict.passed, lost + simulated.ending.lost_seconds
        progress((seed + 1) / REHEARSALS)
    return [
        Figure("Stood up, went down level-5 stairs and lay down", passed, f"of {REHEARSALS}"),
        Figure("The simulation's lag behind real time", lost, "s"),
    ]


def benchmark_jitter() -> list[Figure]:
    """The link, the policy and the log share one core, and the simulated robot has the others."""
    onnx, (own, *others) = onnx_bytes(load("tert-a1")), sorted(os.sched_getaffinity(0))
    with _on_cores(others or [own]):
        simulated = SimProcess(SimSettings(), Plan(rehearse=True, seconds=JITTER_SECONDS))
    with closing(simulated), _on_cores([own]):
        log = _logged_run(onnx, simulated)
    running = log["mode"] == Mode.RUNNING
    series = {
        "From a state to its action": log["latency_ms"][running],
        "Longest gap between commands in each step": log["gap_ms"][running],
        "Between the policy's steps": log["period_ms"][running],
    }
    shares = {"Median": 50, "99%": 99, "99.9%": 99.9, "Longest": 100}
    return [
        *(
            Figure(name, float(np.nanpercentile(values, share)), "ms", column)
            for name, values in series.items()
            for column, share in shares.items()
        ),
        Figure("The policy ran for", float(np.ptp(log["time"][running])), "s"),
    ]


def observation_gap(onnx: bytes, steps: int = 300) -> float:
    """The environment is the robot behind the wire. Gives the largest difference in any measured value."""
    pilot, sensors = Pilot(onnx), Sensors(np.random.default_rng(0), flawed=False)
    options = Options.parse(OnnxPolicy(onnx).metadata["env_options"] | {"terrain": "rough-slope", "difficulty": 0.2})
    measured, gap = options.layouts()["proprio"].measured, 0.0
    with closing(Task(1, options)) as task, loopback_socket(0) as board, closing(Link(board.getsockname())) as link:
        task.seed(0, np.random.default_rng(0))
        task.commands.hold(command := _COMMANDS[0])
        observation, _ = task.reset()
        for step in range(steps):
            now, state = step * robot.CONTROL_DT, task.state
            packet = sensors.packet(now, state, state.joint_angles[0], state.torques[0], np.zeros(3))
            board.sendto(wire.encode(packet), link.socket.getsockname())
            select.select([link.socket], [], [], 10)
            (reading,) = link.receive(now)
            answer = pilot.step(Request(reading.state.tobytes(), [now], command, step > 0))
            gap = max(gap, np.abs(answer.observation - np.asarray(observation)[0])[measured].max())
            task.commands.hold(command := _COMMANDS[len(_COMMANDS) * step // steps])
            observation = task.step((answer.targets[None] - robot.DEFAULT_POSE) / robot.ACTION_SCALE).observation
    return float(gap)


def velocity_errors(onnx: bytes, settings: SimSettings, seconds: float | None = None) -> np.ndarray:
    """(steps, 3) m/s in the base frame: the estimate less the truth, while the policy runs in a rehearsal."""
    errors = []
    with closing(Lockstep(Pilot(onnx), settings)) as rig:

        def compare() -> None:
            is_new = rig.runtime.asked_at is not None and rig.runtime.controller.mode is Mode.RUNNING
            if is_new and isinstance(answer := rig.policy.newest, Answer):
                errors.append(answer.velocity_b - rig.robot.body.state.linear_velocity_b[0])

        rig.rehearse(seconds, compare)
    return np.array(errors)


def _logged_run(onnx: bytes, simulated: SimProcess) -> dict[str, np.ndarray]:
    from tert_zoo.deploy.session import deploy  # here, as Windows lacks its signals

    with tempfile.TemporaryDirectory() as folder:
        deploy(onnx, simulated.address, log := Path(folder, "log.csv"), ended=simulated.ended, quiet=True)
        if simulated.ending is None:  # the deployment took the signal for itself
            raise KeyboardInterrupt
        return read_log(log)


@contextmanager
def _on_cores(cores: list[int]) -> Iterator[None]:
    """Threads and processes that start meanwhile stay there."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
