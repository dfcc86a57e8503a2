"""Arguments and flags that several commands take."""

from typing import Annotated, Any

from typer import Argument, Option

from tert_gym.config import Options
from tert_zoo.train.settings import parse_assignments

POLICY_HELP = "A name from `tert list`, a policy folder, a legged_gym .pt file, or a Hub id such as owner/repo."
PolicyName = Annotated[str, Argument(metavar="POLICY", help=POLICY_HELP)]
Backend = Annotated[str, Option(help="mujoco, pybullet, warp or isaacgym.")]
EnvOptions = Annotated[
    list[str] | None,
    Option("--env", metavar="NAME=VALUE", help="Any environment option, as JSON. Repeatable."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON in place of the table.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change one of the settings. Repeatable.")
]
Show = Annotated[bool, Option("--show", help="Print the settings, and train nothing.")]


def env_options(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    extra = parse_assignments(assignments or [])
    if "terrain" in extra:
        raise ValueError("choose the terrain with --terrain, not --env")
    Options.parse(flags | extra)
    return flags | extra
