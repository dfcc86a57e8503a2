"""Isaac Gym, which runs in a process of its own."""
