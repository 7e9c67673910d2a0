"""Checking and timing compiled variants on cores of their own."""
