"""What every backend must do, checked against physics. `tert check` and the tests run these."""

from contextlib import ExitStack

from tert_gym.backends import BACKENDS
from tert_gym.conformance import engine, flaws
from tert_gym.conformance.bench import CHECKS, Start

__all__ = ["CHECKS", "checks_for", "engine", "flaws", "run_check"]


def checks_for(backend: str) -> list[str]:
    """All, but for soft ground's on an engine that refuses it."""
    return [name for name in CHECKS if BACKENDS[backend].soft_ground or not name.startswith("soft ground")]


def run_check(name: str, backend: str, device: str | None = None) -> None:
    """Raises `AssertionError` if the backend fails it."""
    with ExitStack() as stack:
        CHECKS[name](Start(backend, device, stack))
