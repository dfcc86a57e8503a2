"""A strict stand-in for Isaac Gym Preview 4, for Python 3.8, with PyBullet for its physics.

It enforces what the documentation says of call order, tensor layouts and quaternions, and checks every call and
attribute against the isaacgym-stubs package. It cannot show how PhysX itself behaves.
"""

import sys

if "torch" in sys.modules:
    raise ImportError("PyTorch was imported before isaacgym modules.")
