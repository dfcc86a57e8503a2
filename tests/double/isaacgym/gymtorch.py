import os
import time
import weakref
from pathlib import Path

import torch  # noqa: F401  the real module imports it too

from .gymapi import Tensor

if os.environ.get("ISAACGYM_FAULT") == "slow build":  # with its lock, as torch's extension builder holds it
    _lock = Path(os.environ["TORCH_EXTENSIONS_DIR"], "gymtorch", "lock")
    while _lock.exists():
        time.sleep(0.1)
    try:
        _lock.touch()
        time.sleep(1000)
    finally:
        _lock.unlink()


def wrap_tensor(descriptor):
    return descriptor.get()


def unwrap_tensor(tensor):
    """Like the real one, it does not keep the tensor alive."""
    if not tensor.is_contiguous():
        raise ValueError("Input tensor must be contiguous")
    return Tensor(weakref.ref(tensor))
