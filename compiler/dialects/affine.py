"""What xDSL lacks in affine: `max`, and accesses that have both dimensions and symbols."""

import re
from collections.abc import Sequence
from typing import Self, cast

from xdsl.dialects import affine
from xdsl.dialects.builtin import AffineMapAttr, IndexType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from tilewright.compiler.dialects._extend import extended
from tilewright.compiler.dialects.shapes import verify_indices

_NAME = re.compile(r"\b([ds]\d+)\b")


@irdl_op_definition
class MaxOp(IRDLOperation):
    name = "affine.max"
    arguments = var_operand_def(IndexType)
    map = prop_def(AffineMapAttr)
    result = result_def(IndexType)
    traits = traits_def(Pure())

    def __init__(self, operands: Sequence[SSAValue | Operation], map: AffineMapAttr) -> None:
        super().__init__(operands=[operands], properties={"map": map}, result_types=[IndexType()])

    def verify_(self) -> None:
        _verify_operand_count(self.map.data, self.arguments)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        minimum = affine.MinOp.parse(parser)
        op = cls(minimum.arguments, minimum.map)
        minimum.erase()
        return op

    def print(self, printer: Printer) -> None:
        count = self.map.data.num_dims
        printer.print_string(" ")
        printer.print_attribute(self.map)
        printer.print_operands(self.arguments[:count])
        if symbols := self.arguments[count:]:
            with printer.in_square_brackets():
                printer.print_list(symbols, printer.print_ssa_value)


class _Access(Operation):
    """Prints `symbol(%s)`, where xDSL prints a dimension's operand in the symbol's place."""

    def verify_(self) -> None:
        super().verify_()
        verify_indices(self.operands[self._memref_position], self._map.results)
        _verify_operand_count(self._map, self.operands[self._memref_position + 1 :])

    def print(self, printer: Printer) -> None:
        first_index, map = self._memref_position + 1, self._map
        printer.print_string(" ")
        printer.print_list(self.operands[:first_index], printer.print_ssa_value)
        indices = self.operands[first_index:]
        with printer.in_square_brackets():
            # Splitting on a group leaves the names at the odd positions.
            for position, piece in enumerate(_NAME.split(", ".join(f"{e}" for e in map.results))):
                if position % 2 == 0:
                    printer.print_string(piece)
                elif piece.startswith("d"):
                    printer.print_ssa_value(indices[int(piece[1:])])
                else:
                    with printer.delimited("symbol(", ")"):
                        printer.print_ssa_value(indices[map.num_dims + int(piece[1:])])
        printer.print_string(" : ")
        printer.print_attribute(self.operands[self._memref_position].type)
        if "vector" in self.name:
            printer.print_string(", ")
            printer.print_attribute((self.results or self.operands)[0].type)

    @property
    def _memref_position(self) -> int:
        return 0 if self.results else 1

    @property
    def _map(self) -> AffineMap:
        return cast(AffineMapAttr, self.properties["map"]).data


def _access_op(op_type: type[Operation]) -> type[Operation]:
    def parse(cls: type[Operation], parser: Parser) -> Operation:
        plain = op_type.parse(parser)
        op = cls.create(
            operands=plain.operands, result_types=plain.result_types, properties=plain.properties
        )
        plain.erase()
        return op

    fields = {"name": op_type.name, "parse": classmethod(parse), "__module__": __name__}
    return type(op_type.__name__, (_Access, op_type), fields)


LoadOp = _access_op(affine.LoadOp)
StoreOp = _access_op(affine.StoreOp)
VectorLoadOp = _access_op(affine.VectorLoadOp)
VectorStoreOp = _access_op(affine.VectorStoreOp)

DIALECT = extended(affine.Affine, MaxOp, LoadOp, StoreOp, VectorLoadOp, VectorStoreOp)


def _verify_operand_count(map: AffineMap, operands: Sequence[SSAValue]) -> None:
    if len(operands) != (count := map.num_dims + map.num_symbols):
        raise VerifyException(f"the map {map} takes {count} operands, not {len(operands)}")
