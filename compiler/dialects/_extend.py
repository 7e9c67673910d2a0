"""Completing one of xDSL's dialects without changing it."""

from xdsl.ir import Dialect, Operation


def extended(dialect: Dialect, *ops: type[Operation]) -> Dialect:
    """A copy of `dialect` in which `ops` are added, or replace the ops of the same names."""
    by_name = {op.name: op for op in (*dialect.operations, *ops)}
    return Dialect(dialect.name, list(by_name.values()), list(dialect.attributes))
