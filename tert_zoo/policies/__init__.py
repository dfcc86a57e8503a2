"""Policies as users hold them: a network, its description, and `predict`."""

from tert_zoo.policies.policy import Policy, PolicyConfig

__all__ = ["Policy", "PolicyConfig"]
