"""Derives a kernel's search space from its stages and the target."""
