"""Publishing policies on the Hugging Face Hub."""

from tert_zoo.hub import publish

__all__ = ["publish"]
