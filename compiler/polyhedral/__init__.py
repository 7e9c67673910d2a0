"""Schedules as isl trees, and the loops that isl generates from them."""
