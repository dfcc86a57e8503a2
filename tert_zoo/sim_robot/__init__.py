"""A simulated A1 that speaks the real one's protocol, on loopback alone."""
