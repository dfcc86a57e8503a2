import weakref

import torch  # noqa: F401  the real module imports it too

from .gymapi import Tensor


def wrap_tensor(descriptor):
    return descriptor.get()


def unwrap_tensor(tensor):
    """Like the real one, it does not keep the tensor alive."""
    if not tensor.is_contiguous():
        raise ValueError("Input tensor must be contiguous")
    return Tensor(weakref.ref(tensor))
