"""What xDSL lacks in vector: gathers, scatters, and the ops that make a vector from scalars."""

import math
from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects import vector
from xdsl.dialects.builtin import (
    DenseArrayBase,
    IndexType,
    IntegerType,
    MemRefType,
    TensorType,
    VectorType,
    i1,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from tilewright.compiler.dialects._extend import extended
from tilewright.compiler.dialects.shapes import shape, verify_indices, verify_same_elements

Value = SSAValue | Operation
_OFFSETS = VectorType.constr(base(IntegerType) | base(IndexType))


@irdl_op_definition
class GatherOp(IRDLOperation):
    name = "vector.gather"
    base = operand_def(MemRefType | TensorType)
    indices = var_operand_def(IndexType)
    index_vec = operand_def(_OFFSETS)
    mask = operand_def(VectorType.constr(i1))
    pass_thru = operand_def(VectorType)
    result = result_def(VectorType)
    traits = traits_def(MemoryReadEffect())
    assembly_format = (
        "$base `[` $indices `]` ` ` `[` $index_vec `]` `,` $mask `,` $pass_thru attr-dict `:` "
        "type($base) `,` type($index_vec) `,` type($mask) `,` type($pass_thru) `into` type($result)"
    )

    def __init__(
        self, base: Value, indices: Sequence[Value], index_vec: Value, mask: Value, pass_thru: Value
    ) -> None:
        super().__init__(
            operands=[base, indices, index_vec, mask, pass_thru],
            result_types=[SSAValue.get(pass_thru).type],
        )

    def verify_(self) -> None:
        verify_indices(self.base, self.indices)
        verify_same_elements(self.base, self.result)
        _verify_same_lanes(self.index_vec, self.mask, self.pass_thru, self.result)


@irdl_op_definition
class ScatterOp(IRDLOperation):
    name = "vector.scatter"
    base = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    index_vec = operand_def(_OFFSETS)
    mask = operand_def(VectorType.constr(i1))
    value = operand_def(VectorType)
    traits = traits_def(MemoryWriteEffect())
    assembly_format = (
        "$base `[` $indices `]` ` ` `[` $index_vec `]` `,` $mask `,` $value attr-dict `:` "
        "type($base) `,` type($index_vec) `,` type($mask) `,` type($value)"
    )

    def __init__(
        self, base: Value, indices: Sequence[Value], index_vec: Value, mask: Value, value: Value
    ) -> None:
        super().__init__(operands=[base, indices, index_vec, mask, value])

    def verify_(self) -> None:
        verify_indices(self.base, self.indices)
        verify_same_elements(self.base, self.value)
        _verify_same_lanes(self.index_vec, self.mask, self.value)


@irdl_op_definition
class SplatOp(IRDLOperation):
    name = "vector.splat"
    ELEMENT: ClassVar = VarConstraint("ELEMENT", AnyAttr())
    input = operand_def(ELEMENT)
    result = result_def(VectorType.constr(ELEMENT))
    traits = traits_def(Pure())
    assembly_format = "$input attr-dict `:` type($result)"

    def __init__(self, input: Value, result_type: Attribute) -> None:
        super().__init__(operands=[input], result_types=[result_type])


@irdl_op_definition
class StepOp(IRDLOperation):
    name = "vector.step"
    result = result_def(_OFFSETS)
    traits = traits_def(Pure())
    assembly_format = "attr-dict `:` type($result)"

    def __init__(self, result_type: Attribute) -> None:
        super().__init__(result_types=[result_type])


@irdl_op_definition
class FromElementsOp(IRDLOperation):
    name = "vector.from_elements"
    ELEMENT: ClassVar = VarConstraint("ELEMENT", AnyAttr())
    elements = var_operand_def(ELEMENT)
    result = result_def(VectorType.constr(ELEMENT))
    traits = traits_def(Pure())
    assembly_format = "$elements attr-dict `:` type($result)"

    def __init__(self, elements: Sequence[Value], result_type: Attribute) -> None:
        super().__init__(operands=[elements], result_types=[result_type])

    def verify_(self) -> None:
        if len(self.elements) != math.prod(shape(self.result)):
            raise VerifyException(f"{len(self.elements)} elements do not make {self.result.type}")


@irdl_op_definition
class ConstantMaskOp(IRDLOperation):
    name = "vector.constant_mask"
    mask_dim_sizes = prop_def(DenseArrayBase.constr(i64))
    result = result_def(VectorType.constr(i1))
    traits = traits_def(Pure())
    assembly_format = "$mask_dim_sizes attr-dict `:` type($result)"


@irdl_op_definition
class ShapeCastOp(IRDLOperation):
    name = "vector.shape_cast"
    source = operand_def(VectorType)
    result = result_def(VectorType)
    traits = traits_def(Pure())
    assembly_format = "$source attr-dict `:` type($source) `to` type($result)"

    def verify_(self) -> None:
        verify_same_elements(self.source, self.result)
        if math.prod(shape(self.source)) != math.prod(shape(self.result)):
            raise VerifyException(f"{self.source.type} and {self.result.type} differ in size")


DIALECT = extended(
    vector.Vector, GatherOp, ScatterOp, SplatOp, StepOp, FromElementsOp, ConstantMaskOp, ShapeCastOp
)


def _verify_same_lanes(*vectors: SSAValue) -> None:
    if len({shape(each) for each in vectors}) != 1:
        raise VerifyException("the offsets, the mask and the values must have the same lanes")
