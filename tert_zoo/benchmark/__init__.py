"""Speed and memory on this machine. Figures that are compared are measured in turns within one run."""
