"""Compiling hot loops with Numba. Numba is slow to import, so nothing happens before a kernel's first call."""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache, update_wrapper
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}  # without its runtime, Numba cannot allocate
_PACKAGES = Path(__file__).parent.parent
_waiting: list[tuple[Callable[..., Any], bool]] = []


def inlined(function: Function) -> Function:
    """Lets kernels call a short function. It stays a plain function for Python."""
    _waiting.append((function, True))
    return function


def routine(function: Function) -> Function:
    """Lets kernels call a long one."""
    _waiting.append((function, False))
    return function


class Kernel:
    """A loop over arrays, for Python to call. It releases the GIL, allocates nothing, and checks no index."""

    def __init__(self, function: Callable[..., Any], notice: str = "", reorder_sums: bool = False) -> None:
        """`notice` is printed if it has to be compiled."""
        update_wrapper(self, function)
        self._function, self._notice = function, notice
        self._fast_math = {"reassoc", "contract"} if reorder_sums else False
        self._call: Callable[..., Any] = self._first_call

    __call__: Any = property(attrgetter("_call"))  # with no frame of ours in between

    def _first_call(self, *arguments: Any) -> Any:
        import filelock
        import numba
        from numba.core import event
        from numba.extending import register_jitable

        notice, function = self._notice, self._function

        class Announcer(event.Listener):
            def on_start(self, started: Any) -> None:
                if notice and started.data["dispatcher"] is compiled:
                    print(notice, file=sys.stderr, flush=True)

            def on_end(self, ended: Any) -> None: ...

        with numba.core.compiler_lock.global_compiler_lock:
            while _waiting:
                helper, inline = _waiting.pop()
                register_jitable(forceinline=inline, **_OPTIONS)(helper)
            # Numba watches only the kernel's own file, so the cache's name stands for those that it imports.
            function.__qualname__ = f"{function.__name__}_{_digest(function.__module__)}"
            try:
                compiled = numba.njit(cache=True, nogil=True, fastmath=self._fast_math, **_OPTIONS)(function)
            except RuntimeError as error:
                raise OSError("found no writable folder for compiled code; name one in NUMBA_CACHE_DIR") from error
            lock = filelock.FileLock(Path(compiled.stats.cache_path) / f"{function.__name__}.lock")
            with lock, event.install_listener("numba:compile", Announcer()):
                compiled.compile(tuple(map(numba.typeof, arguments)))
        self._call = compiled
        return compiled(*arguments)


@cache
def _digest(module: str) -> str:
    """Of a module's source, and of all of ours that it imports."""
    sources, names = {}, [module]
    for name in names:
        stem = _PACKAGES.joinpath(*name.split("."))
        for path in (stem.with_suffix(".py"), stem / "__init__.py"):
            if path not in sources and path.is_file():
                sources[path] = text = path.read_text(encoding="utf-8")
                for parent, children in re.findall(r"^from (tert_[\w.]+) import (\([^)]*|.*)", text, re.MULTILINE):
                    names += [f"{parent}.{child}" for child in re.findall(r"\b[a-z_]+\b", children)]
                    names += [parent] * ("." in parent)  # a whole package's `__init__` would bring in everything
    return hashlib.sha256("".join(sources.values()).encode()).hexdigest()[:12]
