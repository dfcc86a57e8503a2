"""A helper process that a terminal's signals do not reach, and that ends when its parent does."""

import multiprocessing
import os
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

_GRACE = 2.0  # s


class _Failure(NamedTuple):
    error: Exception


class Child:
    """Runs `main(connection, *arguments)`. An exception that ends it is raised by `receive`."""

    def __init__(self, name: str, main: Callable[..., None], *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_run, args=(main, theirs, *arguments), name=name, daemon=True)
        self.process.start()
        theirs.close()

    def receive(self) -> Any:
        try:
            message = self.connection.recv()
        except (EOFError, OSError):
            raise RuntimeError(f"the process of {self.process.name} has ended") from None
        if isinstance(message, _Failure):
            raise message.error
        return message

    def close(self) -> None:
        self.connection.close()
        self.process.join(_GRACE)
        self.process.kill()
        self.process.join()


def _run(main: Callable[..., None], connection: Connection, *arguments: Any) -> None:
    os.setsid()
    try:
        main(connection, *arguments)
    except Exception as error:
        with suppress(OSError):  # the parent has gone
            connection.send(_Failure(error))
