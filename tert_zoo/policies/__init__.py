"""Policies as users hold them: a network, its description, and `predict`."""

from tert_zoo.policies.config import PolicyConfig
from tert_zoo.policies.policy import Policy

__all__ = ["Policy", "PolicyConfig"]
