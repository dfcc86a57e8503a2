"""The `tert` command."""

import sys

import typer

from tert_zoo.cli import check, commands, evaluate, share, study, train

app = typer.Typer(
    help="Watch, score, train and share Unitree A1 policies on rough ground.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(commands.list_command)
app.command("play")(commands.play_command)
app.command("eval")(evaluate.eval_command)
app.add_typer(train.app, name="train")
app.add_typer(study.app, name="study")
app.command("export")(share.export_command)
app.command("push")(share.push_command)
app.command("check")(check.check_command)
app.command("bench")(commands.bench_command)


def main(arguments: list[str] | None = None) -> int:
    """Run a command. A mistake in its input ends it with one line and a nonzero status."""
    try:
        return app(arguments, prog_name="tert", standalone_mode=False) or 0
    except typer.TyperException as error:
        if type(error).__name__ == "NoArgsIsHelpError":
            print(error.format_message())
            return 0
        message, status = error.format_message(), 2
    except (ValueError, OSError, ImportError, RuntimeError, FloatingPointError) as error:
        message, status = str(error), 1
    print(f"tert: {' '.join(message.split())}", file=sys.stderr)
    return status
