"""Checking and timing compiled variants on a GPU. Every module here imports CuPy."""
