"""`tert deploy`, `sim-robot` and `plot-log`."""

import os
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tert_zoo import zoo
from tert_zoo.cli.options import given, path_option
from tert_zoo.files import check_not_lfs_pointer, check_size, check_unused
from tert_zoo.settings import override, parse_assignments

if TYPE_CHECKING:
    from tert_zoo.sim_robot.serving import Ending

_MAX_ONNX_BYTES = 10**9

SimBackend = Annotated[str | None, Option(help="Simulation: mujoco (the default) or pybullet.")]
Terrain = Annotated[str | None, Option(help="Simulation: any terrain that `tert play` takes. Default: flat.")]
Difficulty = Annotated[float | None, Option(help="Simulation: 0 to 0.9. Default: 0.5.")]
Seed = Annotated[int | None, Option(help="Simulation: draws the ground, the load and the flaws. Default: 0.")]
Delay = Annotated[float | None, Option(help="Simulation: seconds that each packet takes, each way.")]
Drop = Annotated[float | None, Option(help="Simulation: the share of packets lost, each way.")]
Reorder = Annotated[float | None, Option(help="Simulation: the share held back behind later ones.")]
Corrupt = Annotated[float | None, Option(help="Simulation: the share with a flipped bit.")]
Window = Annotated[bool, Option("--window", help="Simulation: show it.")]
Rehearse = Annotated[
    bool, Option("--rehearse", help="Simulation: a script stands it up, walks it off the tile, and lays it down.")
]


def deploy_command(
    policy: Annotated[str, Argument(metavar="POLICY", help="Any policy that `tert eval` takes, or its .onnx export.")],
    robot: Annotated[
        str | None, Option(metavar="HOST[:PORT]", help="The robot's address. There is no default.")
    ] = None,
    sim: Annotated[bool, Option("--sim", help="Start a simulated robot, and drive that.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Send zero gains alone, and show the sensors.")] = False,
    log: Annotated[Path | None, path_option("A new CSV file. Default: runs/deploy/TIME.csv.")] = None,
    limit: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Change a guard's threshold. Repeatable.")
    ] = None,
    local_port: Annotated[int | None, Option(min=0, max=65535, help="Default: 8080, or any on loopback.")] = None,
    backend: SimBackend = None,
    terrain: Terrain = None,
    difficulty: Difficulty = None,
    seed: Seed = None,
    delay: Delay = None,
    drop: Drop = None,
    reorder: Reorder = None,
    corrupt: Corrupt = None,
    window: Window = False,
    rehearse: Rehearse = False,
) -> None:
    """Run a policy on an A1's motors, or on a simulated A1. This has never run on hardware."""
    if os.name != "posix":
        raise OSError("tert deploy needs Linux or macOS")
    from tert_zoo.deploy.guards import Limits
    from tert_zoo.deploy.link import parse_address
    from tert_zoo.deploy.session import deploy

    chosen = given(backend=backend, terrain=terrain, difficulty=difficulty, seed=seed)
    chosen |= given(delay=delay, drop=drop, reorder=reorder, corrupt=corrupt)
    if sim == (robot is not None):
        raise ValueError("give either --robot HOST[:PORT] or --sim; there is no default address")
    if not sim and (flags := [*chosen, *given(window=window or None, rehearse=rehearse or None)]):
        raise ValueError(f"--{flags[0]} belongs to --sim, not to --robot")
    if dry_run and rehearse:
        raise ValueError("--rehearse needs the motors, and --dry-run leaves them limp; choose one")
    limits = override(Limits(), parse_assignments(limit or []))
    with ExitStack() as stack:
        if robot is not None:
            address, simulated, onnx = parse_address(robot), None, _as_onnx(policy)
        else:
            from tert_zoo.sim_robot.serving import Plan, SimProcess
            from tert_zoo.sim_robot.settings import SimSettings

            settings, onnx = SimSettings(**chosen), _as_onnx(policy)
            simulated = stack.enter_context(closing(SimProcess(settings, Plan(window, rehearse))))
            address = simulated.address
        log = log or Path("runs/deploy", f"{time.strftime('%Y%m%d-%H%M%S')}.csv")
        deploy(onnx, address, log, limits, dry_run, local_port, simulated.ended if simulated else lambda: None)
    if simulated and simulated.ending:
        _report(simulated.ending)


def sim_robot_command(
    port: Annotated[int, Option(help="On 127.0.0.1. 0 takes any that is free.")] = 8007,
    backend: SimBackend = None,
    terrain: Terrain = None,
    difficulty: Difficulty = None,
    seed: Seed = None,
    delay: Delay = None,
    drop: Drop = None,
    reorder: Reorder = None,
    corrupt: Corrupt = None,
    window: Window = False,
    rehearse: Rehearse = False,
) -> None:
    """Be a simulated A1 that speaks the real one's protocol, on loopback and in real time."""
    from tert_zoo.sim_robot.serving import Plan, serve
    from tert_zoo.sim_robot.settings import SimSettings

    def announce(address: tuple[str, int]) -> None:
        print("Lying down. Drive it with: tert deploy POLICY --robot {}:{}".format(*address), flush=True)

    chosen = given(backend=backend, terrain=terrain, difficulty=difficulty, seed=seed)
    chosen |= given(delay=delay, drop=drop, reorder=reorder, corrupt=corrupt)
    with suppress(KeyboardInterrupt):
        _report(serve(SimSettings(**chosen), Plan(window, rehearse, port=port), announce))


def plot_log_command(
    log: Annotated[Path, Argument(metavar="LOG", help="The CSV file that `tert deploy` wrote.")],
    out: Annotated[Path | None, path_option("The picture to write or replace. Default: a new .png beside it.")] = None,
) -> None:
    """Plot the log of a deployment."""
    try:
        from tert_zoo.deploy.log_plot import plot_log
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"plots need {error.name}; run: pip install matplotlib") from None

    log = log.expanduser()
    plot_log(log, out := out or check_unused(log.with_suffix(".png")))
    print(f"Wrote {out}")


def _as_onnx(policy: str) -> bytes:
    """Every policy runs as its export, so that a rehearsal runs what the robot's computer will."""
    if (path := Path(policy).expanduser()).suffix.lower() == ".onnx":
        check_size(path, path.stat().st_size, _MAX_ONNX_BYTES)
        check_not_lfs_pointer(path)
        return path.read_bytes()
    try:
        from tert_zoo.interop.export import onnx_bytes
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"loading {policy} needs {error.name}; run `tert export` on a computer that has it, and give the .onnx file"
        ) from None
    return onnx_bytes(zoo.load(policy))


def _report(ending: "Ending") -> None:
    if ending.lost_seconds > 0.1:
        print(f"The simulation fell {ending.lost_seconds:.1f} s behind real time; this computer was too busy")
    if ending.verdict is not None:
        print(f"Rehearsal {'passed' if ending.verdict.passed else 'failed'}: {ending.verdict}")
        if not ending.verdict.passed:
            raise typer.Exit(1)
