"""What a template's function must look like, and what a tile template says about itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import DenseArrayBase, IndexType, MemRefType, VectorType
from xdsl.ir import Attribute, Operation, SSAValue

from tilewright.compiler.dialects.tilewright import ReadOp, WriteOp
from tilewright.compiler.frontend import dtype_of, error_at
from tilewright.compiler.templates.forms import Signature

TILE = "tilewright.tile"  # on the function: the rows and columns of C that it computes
REDUCTION = "tilewright.reduction"  # on its loop over k


@dataclass(frozen=True)
class Read:
    dtype: str
    along: int | None
    width: int


@dataclass(frozen=True)
class TileTemplate:
    function: func.FuncOp
    rows: int
    columns: int
    reads: Mapping[str, Read]  # how it first reads each of "A", "B" and "C"

    @staticmethod
    def of(function: func.FuncOp) -> TileTemplate:
        shape = function.attributes[TILE]
        sizes = list(shape.iter_values()) if isinstance(shape, DenseArrayBase) else []
        if len(sizes) != 2 or min(sizes) < 1:
            raise error_at(function, f"write {TILE} = array<i64: ROWS, COLUMNS>")
        names = dict[SSAValue, str](zip(function.args, "ABC", strict=False))
        reads: dict[str, Read] = {}
        for op in function.walk():
            if isinstance(op, ReadOp) and op.source in names:
                kind = op.results[0].type
                reads.setdefault(names[op.source], Read(dtype_of(kind), op.along, width_of(kind)))
        if missing := set("ABC") - set(reads):
            raise error_at(function, f"the tile template has no tilewright.read of {min(missing)}")
        return TileTemplate(function, int(sizes[0]), int(sizes[1]), reads)

    @property
    def column_grain(self) -> int:
        """Columns come in groups of this many: a narrower tile saves nothing within a group."""
        return self.reads["B"].width if self.reads["B"].along == 1 else 1


def width_of(kind: Attribute) -> int:
    return kind.get_shape()[0] if isinstance(kind, VectorType) else 1


def check_interface(function: func.FuncOp, signature: Signature) -> None:
    _check_arguments(function, signature)
    if len(function.body.blocks) != 1:
        raise error_at(
            function, "the template needs a body of one block: use scf for loops and branches"
        )
    for op in function.walk():
        if op.name in ("func.call", "memref.get_global"):
            raise error_at(op, "only a template's first function is used, so it must stand alone")
        if TILE in function.attributes:
            _check_tile_op(function, op)
        elif isinstance(op, ReadOp | WriteOp):
            raise error_at(
                op, f"{op.name} belongs in a tile template, which has a {TILE} attribute"
            )
    if TILE in function.attributes:
        TileTemplate.of(function)


def _check_arguments(function: func.FuncOp, signature: Signature) -> None:
    is_tile = TILE in function.attributes
    rank = 2 if is_tile else 2 + signature.form.batch_rank
    types = function.function_type.inputs.data
    arrays = [x for x in types[:3] if isinstance(x, MemRefType) and x.get_num_dims() == rank]
    sizes_fit = types[3:] == (IndexType(),) * (rank + 1) or not (is_tile or types[3:])
    arrays_fit = tuple(str(x.element_type) for x in arrays) == signature.dtypes
    if not arrays_fit or not sizes_fit or function.function_type.outputs.data:
        memrefs = [f"memref<{'?x' * rank}{dtype}>" for dtype in signature.dtypes]
        wanted = ", ".join([*memrefs, *["index"] * (rank + 1)])
        raise error_at(function, f"the template must take ({wanted}) and return nothing")


def _check_tile_op(function: func.FuncOp, op: Operation) -> None:
    a, b, c = function.args[:3]
    if isinstance(op, WriteOp) and op.destination is not c:
        raise error_at(op, "a tile template writes only to C")
    if isinstance(op, ReadOp) and op.source not in (a, b, c):
        raise error_at(op, "tilewright.read takes A, B or C")
    if not isinstance(op, ReadOp | WriteOp) and not {a, b, c}.isdisjoint(op.operands):
        raise error_at(op, "a tile template uses A, B and C only in tilewright.read and .write")
    if isinstance(op, ReadOp | WriteOp):
        loop = op.parent_op()
        while loop is not None and not (
            isinstance(loop, scf.ForOp) and REDUCTION in loop.attributes
        ):
            loop = loop.parent_op()
        if isinstance(op, ReadOp) and op.source is not c and loop is None:
            raise error_at(op, f"read A and B inside the loop over k, and mark it {{{REDUCTION}}}")
        if loop is not None and c in op.operands:
            raise error_at(op, "read C before the loop over k, and write it after")
