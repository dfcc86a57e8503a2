"""The policy in a process of its own, where it can hang or crash without stopping the link."""

import gc
import socket
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from tert_zoo.deploy import wire
from tert_zoo.deploy.child import Child
from tert_zoo.deploy.pilot import Answer, Pilot, PolicyFacts, Request

PARTING_PACKETS = 150  # so that some get through a bad link


class PilotProcess:
    """Holds one request at a time, so the pipe never fills and no call blocks."""

    def __init__(self, onnx: bytes, link: socket.socket, parting: bytes) -> None:
        """Waits until the policy has loaded. If our own process is killed, that one sends `parting` on `link`."""
        self._child = Child("the policy", _serve, onnx, link, parting)
        try:
            self.facts: PolicyFacts = self._child.receive()
        except BaseException:
            self._child.close()
            raise

    def fileno(self) -> int:
        return self._child.connection.fileno()

    def ask(self, request: Request) -> None:
        with suppress(OSError):  # `answer` reports a process that has ended
            self._child.connection.send(request)

    def answer(self) -> Answer | str | None:
        """Text says what went wrong. None means not yet."""
        if not self._child.connection.poll():
            return None
        try:
            return self._child.receive()
        except RuntimeError as error:
            return str(error)

    def close(self) -> None:
        with suppress(OSError):
            self._child.connection.send(None)
        self._child.close()


def try_step(pilot: Pilot, request: Request) -> Answer | str:
    try:
        return pilot.step(request)
    except Exception as error:
        return f"the policy raised {type(error).__name__}: {error}"[:500]


def _serve(connection: Connection, onnx: bytes, link: socket.socket, parting: bytes) -> None:
    pilot = Pilot(onnx)
    gc.freeze()
    connection.send(pilot.facts)
    has_begun = False
    try:
        while (request := connection.recv()) is not None:
            has_begun = True
            connection.send(try_step(pilot, request))
    except (EOFError, OSError):
        for _ in range(PARTING_PACKETS if has_begun else 0):
            with suppress(OSError):
                link.send(parting)
            time.sleep(wire.PERIOD)
