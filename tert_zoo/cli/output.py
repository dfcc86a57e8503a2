"""Tables on standard output, and progress bars on standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(header, justify="right" if index else "left") for index, header in enumerate(headers)]
    table = Table(*columns, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False, width=sys.maxsize)  # Markdown rows cannot wrap
    with console.capture() as text:
        console.print(table)
    print(text.get().strip())


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """Gives a function of the share done and an optional note. Off a terminal, notes are printed every 5%."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True, markup=False, highlight=False)
    columns = BarColumn(20), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.fields[note]}")
    printed = -1

    with Progress(label, *columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=1, note="")

        def update(done: float, note: str = "") -> None:
            nonlocal printed
            bar.update(task, completed=done, note=note)
            if note and not console.is_terminal and int(20 * done) > printed:
                printed = int(20 * done)
                console.print(f"{label} {min(done, 1):4.0%}  {note}", soft_wrap=True)

        yield update
