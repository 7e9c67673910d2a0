"""Writes the function of each launch."""

import functools
from collections.abc import Callable

from tilewright.compiler.cuda.lowering.columns import emit_columns
from tilewright.compiler.cuda.lowering.forms import Columns, OwnResults, Rows, Squares
from tilewright.compiler.cuda.lowering.functions import KernelFunctions
from tilewright.compiler.cuda.lowering.grid import emit_grid
from tilewright.compiler.cuda.lowering.own_results import emit_own_results
from tilewright.compiler.cuda.lowering.plan import Group
from tilewright.compiler.cuda.lowering.rows import emit_rows
from tilewright.compiler.cuda.lowering.squares import emit_squares
from tilewright.compiler.errors import ScheduleError
from tilewright.compiler.index import ZERO


def write_launches(functions: KernelFunctions, group: Group) -> None:
    writers: dict[type, Callable[..., None]] = {
        OwnResults: emit_own_results,
        Rows: functools.partial(emit_rows, stored=group.stored),
        Columns: emit_columns,
        Squares: emit_squares,
    }
    for form in group.forms:
        if reason := form.violation(functions.target):
            raise ScheduleError(f"{form.name}: {reason}")
        if form.items != ZERO:
            function = functions.open(form.name)
            emit_grid(
                function.emitter, form, functools.partial(writers[type(form)], function, form)
            )
            function.finish_launch(form.blocks, form.threads, at_bind=form.at_bind)
