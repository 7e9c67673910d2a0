"""One view of every op that reads or writes an array at some subscripts."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import AffineMapAttr, IntegerAttr, VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap

from tilewright.compiler.dialects.shapes import shape

# The array's place among the operands. Its indices follow it.
_ARRAY_OPERAND = {
    **dict.fromkeys(("memref.load", "tensor.extract", "tilewright.prefetch"), 0),
    **dict.fromkeys(("memref.store", "tensor.insert", "tilewright.load_if"), 1),
    **dict.fromkeys(("affine.load", "affine.vector_load", "vector.load"), 0),
    **dict.fromkeys(("affine.store", "affine.vector_store", "vector.store"), 1),
    **dict.fromkeys(("vector.maskedload", "vector.maskedstore"), 0),
    **dict.fromkeys(("vector.gather", "vector.scatter", "vector.transfer_read"), 0),
    "vector.transfer_write": 1,
}


@dataclass(frozen=True)
class Access:
    op: Operation
    position: int

    @staticmethod
    def of(op: Operation) -> Access | None:
        return Access(op, _ARRAY_OPERAND[op.name]) if op.name in _ARRAY_OPERAND else None

    @property
    def array(self) -> SSAValue:
        return self.op.operands[self.position]

    @property
    def spanned(self) -> set[int]:
        """The dimensions along which a vector's lanes run."""
        if (permutation := map_property(self.op, "permutation_map")) is not None:
            return permutation.used_dims()
        if "vector" not in self.op.name:
            return set()
        types = (*self.op.operand_types, *self.op.result_types)
        lanes = max(len(type.shape) for type in types if isinstance(type, VectorType))
        rank = len(shape(self.array))
        return set(range(max(rank - lanes, 0), rank))

    @property
    def plain_subscripts(self) -> list[int | None]:
        """For each dimension, the place of the operand that is its subscript and nothing else."""
        map = map_property(self.op, "map") or AffineMap.identity(len(shape(self.array)))
        spanned = self.spanned
        entangled = {
            used
            for dim, subscript in enumerate(map.results)
            if dim in spanned or not isinstance(subscript, AffineDimExpr)
            for used in subscript.used_dims()
        }
        return [
            self.position + 1 + subscript.position
            if isinstance(subscript, AffineDimExpr) and subscript.position not in entangled
            else None
            for subscript in map.results
        ]


def map_property(op: Operation, name: str) -> AffineMap | None:
    attribute = op.properties.get(name)
    return attribute.data if isinstance(attribute, AffineMapAttr) else None


def constant_of(value: SSAValue) -> int | None:
    owner = value.owner
    if isinstance(owner, Operation) and owner.name == "arith.constant":
        attribute = owner.properties["value"]
        return attribute.value.data if isinstance(attribute, IntegerAttr) else None
    return None
