"""Arguments and flags that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tert_gym.config import Options
from tert_zoo.settings import parse_assignments

POLICY_HELP = "A name from `tert list`, a policy folder, a legged_gym or Isaac Lab .pt file, or a Hub id (owner/repo)."
PolicyName = Annotated[str, Argument(metavar="POLICY", help=POLICY_HELP)]
Backend = Annotated[str, Option(help="mujoco, numba, pybullet, warp or isaacgym.")]
EnvOptions = Annotated[
    list[str] | None,
    Option("--env", metavar="NAME=VALUE", help="Any environment option, as in Python or JSON. Repeatable."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON in place of the table.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change one of the settings. Repeatable.")
]
Device = Annotated[str, Option(help="Where the networks learn: cpu, cuda, ...")]
Show = Annotated[bool, Option("--show", help="Print the settings, and train nothing.")]


def path_option(help: str) -> Any:
    """The shell leaves the ~ of --out=~/run as it is."""
    return Option(help=help, metavar="PATH", parser=lambda text: Path(text).expanduser())


def env_options(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    extra = parse_assignments(assignments or [])
    if "terrain" in extra:
        raise ValueError("choose the terrain with --terrain, not --env")
    Options.parse(flags | extra)
    return flags | extra


def gains(options: dict[str, Any]) -> dict[str, Any]:
    """For `load`, whose trial of an imported file needs them."""
    return {name: options[name] for name in ("kp", "kd") if name in options}


def given(**flags: Any) -> dict[str, Any]:
    """Those that the user has set."""
    return {name: value for name, value in flags.items() if value is not None}
