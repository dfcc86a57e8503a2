"""Pretrained policies for the Unitree A1, and the code that trains them. Importing this registers the environments.

`__init__.pyi` lists the names. Each is imported on first use, as torch takes seconds to load.
"""

import lazy_loader

import tert_gym  # noqa: F401

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
