"""Errors that callers tell apart from the rest."""


class RenderingUnavailable(RuntimeError):
    """This machine has no OpenGL that works for the kind of rendering asked for."""
