"""The `tert` command. Each command imports torch and the simulators itself, so that the others start at once."""

import runpy
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tert_zoo.cli import bench, check, deploy, evaluate, listing, play, share, study, train
from tert_zoo.cli.options import path_option

app = typer.Typer(
    help="Watch, score, train, share and deploy Unitree A1 policies on rough ground.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(listing.list_command)
app.command("play")(play.play_command)
app.command("eval")(evaluate.eval_command)
app.command("train", no_args_is_help=True)(train.train_command)
app.add_typer(study.app, name="study")
app.command("export")(share.export_command)
app.command("deploy", no_args_is_help=True)(deploy.deploy_command)
app.command("sim-robot")(deploy.sim_robot_command)
app.command("plot-log")(deploy.plot_log_command)
app.command("push")(share.push_command)
app.command("check")(check.check_command)
app.command("bench")(bench.bench_command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tert-zoo {version('tert-zoo')}")
        raise typer.Exit


@app.callback()
def _common(
    plugin: Annotated[
        list[Path] | None, path_option("Run this Python file first, for what it registers. Repeatable.")
    ] = None,
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    for path in dict.fromkeys(path.resolve() for path in plugin or ()):
        if not path.is_file():
            raise FileNotFoundError(f"there is no plugin at {path}; give --plugin a Python file")
        sys.path.append(str(path.parent))  # for the files beside it
        runpy.run_path(str(path), run_name="tert_plugin")


def main(arguments: list[str] | None = None) -> int:
    """Run a command. A mistake in its input ends it with one line and a nonzero status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        return app(arguments, prog_name="tert", standalone_mode=False, obj=list(arguments)) or 0
    except typer.TyperException as error:
        if type(error).__name__ == "NoArgsIsHelpError":
            print(error.format_message())
            return 0
        message, status = error.format_message(), 2
    except (ValueError, OSError, ImportError, RuntimeError, FloatingPointError) as error:
        message, status = str(error), 1
    print(f"tert: {' '.join(message.split())}", file=sys.stderr)
    return status
