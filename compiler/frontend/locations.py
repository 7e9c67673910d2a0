"""Where an op stood in the text that it was parsed from."""

from xdsl.dialects.builtin import FileLineColLoc
from xdsl.ir import Operation

from tilewright.compiler.errors import InputError


def line_of(op: Operation) -> int | None:
    """The op's line, or None if a pass built it."""
    return op.location.line.data if isinstance(op.location, FileLineColLoc) else None


def error_at(op: Operation, message: str) -> InputError:
    """An error that gives the op's file and line. An op that a pass built has only a file."""
    located: Operation | None = op
    while located is not None:
        if isinstance(located.location, FileLineColLoc):
            return InputError(message, located.location.filename.data, line_of(op))
        located = located.parent_op()
    return InputError(message)
