"""A function seen as a list of loop nests over values, which is how passes reason about linalg.

`read` turns a function into a `Graph` and `write` turns it back, so every pass still takes MLIR
and leaves MLIR.
"""
