"""The search: which variant of which kernel to measure next."""
