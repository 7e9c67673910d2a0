"""A kernel's statements: the code of each, and the dependences between them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from tilewright.compiler.graph.expr import Tensor
from tilewright.compiler.graph.nest import extent
from tilewright.compiler.graph.stage import Stage
from tilewright.compiler.index import Variable
from tilewright.compiler.lowering.vectors import Coordinates, Vectors
from tilewright.compiler.polyhedral.tree import Axis, Dependence, Statement

Emit = Callable[[Vectors, Coordinates], None]


@dataclass(frozen=True)
class Code:
    """What a statement does, given the first element of its block along each of `axes`."""

    statement: Statement
    axes: Mapping[str, Variable]
    emit: Emit


class Statements:
    def __init__(self, row_rank: int) -> None:
        self.code: dict[str, Code] = {}
        self.dependences: list[Dependence] = []
        self._row_rank = row_rank
        self._writers: dict[Tensor, tuple[Statement, Stage]] = {}

    def add(
        self, name: str, stage: Stage, work: Stage, blocks: Mapping[str, int], emit: Emit
    ) -> Statement:
        """A statement that does `work`, which is `stage` or one of its copies, block by block."""
        loops = {axis: loop for axis, loop in stage.axes.items() if axis in blocks}
        axes = {
            axis: Axis(extent(loop), blocks[axis], is_reduction=loop in work.reductions)
            for axis, loop in loops.items()
        }
        statement = Statement(name, axes)
        self.code[name] = Code(statement, loops, emit)
        self.depend(statement, stage, work.inputs)
        self._writers.update(dict.fromkeys(work.outputs, (statement, stage)))
        return statement

    def depend(self, sink: Statement, stage: Stage, tensors: Iterable[Tensor]) -> None:
        """A stage needs the same block of its own copies, and the same rows of other stages."""
        writers = dict.fromkeys(self._writers[x] for x in tensors if x in self._writers)
        for source, writer in writers:
            rows = zip(writer.loops[: self._row_rank], stage.loops, strict=False)
            pairs = zip(stage.axes.values(), stage.axes.values(), strict=True)
            names = ((a.name, b.name) for a, b in (pairs if writer is stage else rows))
            shared = [(a, b) for a, b in names if a in source.axes and b in sink.axes]
            self.dependences.append(Dependence(source, sink, shared))
