"""Policies to be watched and driven: in a window, a video, a notebook or the browser."""
