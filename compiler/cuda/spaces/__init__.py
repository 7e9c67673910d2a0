"""The knobs and constraints of the schedules that need no template."""
