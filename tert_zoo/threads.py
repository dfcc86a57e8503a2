"""Sharing the cores between torch and the physics."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch

from tert_gym.config import Options


@contextmanager
def single_torch_thread() -> Iterator[None]:
    """For loops that alternate with the physics: torch's idle threads spin, and would take cores from it."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def torch_beside(options: Options) -> AbstractContextManager[None]:
    """Our own engine's steps are so short that the networks should have the cores."""
    return nullcontext() if options.backend == "numba" and options.threads != 1 else single_torch_thread()
