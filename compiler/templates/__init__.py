"""Template files: finding them, reading their knobs, and turning them into functions."""
