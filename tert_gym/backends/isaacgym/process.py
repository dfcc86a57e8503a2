"""The Isaac Gym worker's process: starting it, asking it, and ending it whatever happens."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

PYTHON_VARIABLE, TIMEOUT_VARIABLE = "TERT_ISAACGYM_PYTHON", "TERT_ISAACGYM_TIMEOUT"
_WORKER = Path(__file__).with_name("worker.py")
_TIMEOUTS = {"start": 600.0, "build": 600.0, "step": 120.0}  # s; the first import compiles an extension
_SHOWN_BYTES = 2000
_GRACE = 5.0  # s for an interrupted worker to clean up
_MISSED_CONTACTS = b"will miss interactions"  # all that PhysX does when a buffer is too small


def find_python() -> str:
    if sys.platform != "linux":
        raise OSError(f"backend 'isaacgym' needs Linux, as Isaac Gym does, and this is {sys.platform}")
    advice = "the python of the environment that holds Isaac Gym, such as ~/miniconda3/envs/legged_gym/bin/python"
    if not (given := os.environ.get(PYTHON_VARIABLE)):
        raise FileNotFoundError(f"backend 'isaacgym' needs the variable {PYTHON_VARIABLE}; set it to {advice}")
    if (found := shutil.which(os.path.expanduser(given))) is None:
        raise FileNotFoundError(f"{PYTHON_VARIABLE} is {given!r}, which is not a program; set it to {advice}")
    return os.path.abspath(found)


class WorkerProcess:
    """It is reached through two pipes. `memory` is a file descriptor that the worker also gets."""

    def __init__(self, python: str, memory: int, idle: bool = False) -> None:
        self._python, self._timeouts, self._checked_bytes = python, _timeouts(), 0
        with ExitStack() as kept, ExitStack() as given:
            self._log = kept.enter_context(tempfile.TemporaryFile())
            (their_requests, self._requests), (self._replies, their_replies) = os.pipe(), os.pipe()
            for ours, theirs in ((self._requests, their_requests), (self._replies, their_replies)):
                kept.callback(os.close, ours)
                given.callback(os.close, theirs)
            passed = their_requests, their_replies, memory
            self.process = subprocess.Popen(
                [python, "-u", str(_WORKER), *map(str, passed)],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=subprocess.STDOUT,
                pass_fds=passed,
                env=_environment(python),
                start_new_session=True,  # Ctrl-C is for our process, which then ends this one
            )
            kept.callback(_kill, self.process)
            self.close = weakref.finalize(self, kept.pop_all().close)
        self.ask("start", idle=idle)
        self.description = self._output().rpartition("\n")[2]

    def ask(self, do: str, **arguments: Any) -> None:
        """Wait until the worker has done it. After any failure the worker is gone."""
        if not self.close.alive:
            raise RuntimeError("the Isaac Gym worker has ended; make a new environment")
        try:
            with suppress(BrokenPipeError):  # a dead worker also closes its replies
                os.write(self._requests, json.dumps({"do": do, **arguments}).encode() + b"\n")
            replies = select.poll()
            replies.register(self._replies)
            if not replies.poll(1000 * self._timeouts[do]):
                silence = self._failure(f"gave no answer in {self._timeouts[do]:g} s ({TIMEOUT_VARIABLE})", do)
                raise TimeoutError(silence + (_lock_advice() if do == "start" else ""))
            if not os.read(self._replies, 1):
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(5)  # for its last words
                raise RuntimeError(self._failure(f"ended with status {self.process.returncode}", do))
            self._check_printed(do)
        except BaseException:
            self.close()
            raise

    def _check_printed(self, do: str) -> None:
        size = os.fstat(log := self._log.fileno()).st_size
        if size > self._checked_bytes:
            start, self._checked_bytes = max(self._checked_bytes - len(_MISSED_CONTACTS), 0), size
            lines = [line for line in os.pread(log, size - start, start).splitlines() if _MISSED_CONTACTS in line]
            if lines:
                raise RuntimeError(
                    f"PhysX dropped contacts at '{do}', so the simulation is wrong; use fewer robots. "
                    f"It printed: {lines[0][:_SHOWN_BYTES].decode(errors='replace')}"
                )

    def _failure(self, what: str, do: str) -> str:
        return (
            f"the Isaac Gym worker, under {self._python}, {what} at '{do}'. It printed: {self._output() or 'nothing'}"
        )

    def _output(self) -> str:
        size = os.fstat(log := self._log.fileno()).st_size
        return os.pread(log, _SHOWN_BYTES, max(size - _SHOWN_BYTES, 0)).decode(errors="replace").strip()


def _timeouts() -> dict[str, float]:
    if (given := os.environ.get(TIMEOUT_VARIABLE)) is None:
        return _TIMEOUTS
    with suppress(ValueError):
        if 0 < float(given) <= 86_400:
            return dict.fromkeys(_TIMEOUTS, float(given))
    raise ValueError(f"{TIMEOUT_VARIABLE} must be a number of seconds, above 0 and up to 86400, not {given!r}")


def _environment(python: str) -> dict[str, str]:
    """As if that environment were active: Isaac Gym needs its ninja, and its shared Python library."""
    own = {"PATH": Path(python).parent, "LD_LIBRARY_PATH": Path(python).resolve().parent.parent / "lib"}
    return os.environ | {name: os.pathsep.join(filter(None, [str(own[name]), os.environ.get(name)])) for name in own}


def _lock_advice() -> str:
    cache = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "torch_extensions")
    folder = Path(os.environ.get("TORCH_EXTENSIONS_DIR", cache)).expanduser()
    locks = ", ".join(map(str, folder.glob("**/gymtorch/lock")))
    return f"\nIf a killed build of gymtorch left {locks}, torch waits for it for ever; delete it" if locks else ""


def _kill(process: subprocess.Popen) -> None:
    """An interrupt comes first: killed while it builds gymtorch, torch leaves a lock that hangs every later import."""
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGINT)
        process.wait(_GRACE)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)  # with any compiler that it started
    process.wait()
