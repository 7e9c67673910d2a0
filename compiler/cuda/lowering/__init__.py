"""Lowers a kernel's stages to GPU functions, in which each thread does its own share."""
