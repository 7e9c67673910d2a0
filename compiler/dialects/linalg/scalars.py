"""Building the scalar bodies of named ops, by MLIR's rules for casts and functions."""

from collections.abc import Sequence

from xdsl.dialects.builtin import AnyFloat, FloatAttr, IndexType, IntegerType, f32, i1, i64
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from tilewright.compiler.dialects import arith, math
from tilewright.compiler.dialects.linalg.structured import YieldOp, element_of

_OPS = {op.name: op for dialect in (arith.DIALECT, math.DIALECT) for op in dialect.operations}

# Each function's op on floats, on integers and on booleans.
_BINARY = {
    "add": ("arith.addf", "arith.addi", "arith.ori"),
    "sub": ("arith.subf", "arith.subi", None),
    "mul": ("arith.mulf", "arith.muli", "arith.andi"),
    "div": ("arith.divf", "arith.divsi", None),
    "div_unsigned": (None, "arith.divui", None),
    "max_signed": ("arith.maximumf", "arith.maxsi", "arith.maxsi"),
    "min_signed": ("arith.minimumf", "arith.minsi", "arith.minsi"),
    "max_unsigned": ("arith.maximumf", "arith.maxui", "arith.maxui"),
    "min_unsigned": ("arith.minimumf", "arith.minui", "arith.minui"),
    "powf": ("math.powf", None, None),
}
_UNARY = {"abs": ("math.absf", "math.absi", None), "negf": ("arith.negf", None, None)} | {
    name: (f"math.{name}", None, None)
    for name in (
        *("ceil", "erf", "exp", "floor", "log", "log10", "log1p", "log2", "round", "rsqrt", "sqrt"),
        *("sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan"),
        *("asinh", "acosh", "atanh"),
    )
}


def arity(function: str) -> int:
    if function in _UNARY or function in ("reciprocal", "square"):
        return 1
    if function in _BINARY:
        return 2
    if function == "select":
        return 3
    raise VerifyException(f"{function!r} is not one of linalg's scalar functions")


class Body:
    """A block under construction, with one argument for each operand."""

    def __init__(self, operands: Sequence[SSAValue], *, unsigned: bool = False) -> None:
        self.block = Block(arg_types=[element_of(operand) for operand in operands])
        *self.inputs, self.output = self.block.args
        self._unsigned = unsigned

    def cast(self, value: SSAValue) -> SSAValue:
        """`value` as the output's element type."""
        return self._convert(value, self.output.type)

    def apply(self, function: str, *values: SSAValue) -> SSAValue:
        type = values[-1].type
        if function == "select":
            return self._emit("arith.select", values, type)
        if function == "square":
            return self.apply("mul", *values, *values)
        if function == "reciprocal" and isinstance(type, AnyFloat):
            one = self._emit("arith.constant", (), type, value=FloatAttr(1.0, type))
            return self.apply("div", one, *values)
        ops = _UNARY.get(function) or _BINARY.get(function) or (None, None, None)
        name = ops[0 if isinstance(type, AnyFloat) else 2 if type == i1 else 1]
        if name is None or values[0].type != type:
            types = " and ".join(str(value.type) for value in values)
            raise VerifyException(f"{function} is not defined on {types}")
        return self._emit(name, values, type)

    def finish(self, result: SSAValue) -> Region:
        self.block.add_op(YieldOp(result))
        return Region(self.block)

    def _convert(self, value: SSAValue, target: Attribute) -> SSAValue:
        source, sign = value.type, "ui" if self._unsigned else "si"
        if source == target:
            return value
        if isinstance(source, IntegerType) and isinstance(target, IntegerType):
            name = f"ext{sign}" if source.bitwidth < target.bitwidth else "trunci"
        elif isinstance(source, AnyFloat) and isinstance(target, AnyFloat):
            if source.bitwidth == target.bitwidth:
                return self._convert(self._convert(value, f32), target)
            name = "extf" if source.bitwidth < target.bitwidth else "truncf"
        elif isinstance(source, IntegerType) and isinstance(target, AnyFloat):
            name = f"{sign}tofp"
        elif isinstance(source, AnyFloat) and isinstance(target, IntegerType):
            name = f"fpto{sign}"
        elif IndexType() not in (source, target):
            raise VerifyException(f"{source} cannot be cast to {target}")
        elif isinstance(source, IntegerType) or isinstance(target, IntegerType):
            name = "index_cast"
        else:
            return self._convert(self._convert(value, i64), target)
        return self._emit(f"arith.{name}", [value], target)

    def _emit(
        self, name: str, operands: Sequence[SSAValue], type: Attribute, **properties: Attribute
    ) -> SSAValue:
        op = _OPS[name].create(operands=operands, result_types=[type], properties=properties)
        self.block.add_op(op)
        return op.results[0]
