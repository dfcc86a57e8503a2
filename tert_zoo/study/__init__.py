"""The commands that reproduce the papers' experiments. They need the extra `study`."""
