"""The families of named ops. A form derives an op's loops and body from its operands."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from xdsl.dialects.builtin import AffineMapAttr, DenseArrayBase, DenseIntOrFPElementsAttr
from xdsl.ir import Region
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.utils.exceptions import VerifyException

from tilewright.compiler.dialects.linalg import table
from tilewright.compiler.dialects.linalg.attributes import KeywordAttr
from tilewright.compiler.dialects.linalg.scalars import Body, arity
from tilewright.compiler.dialects.linalg.structured import StructuredOp, entries, shape_of


class Form:
    axes_keyword: ClassVar[str | None] = None
    """The name of the list of dimensions that follows the operands."""
    infers_results: ClassVar[bool] = False
    """Whether the text leaves out the result types."""
    takes_body: ClassVar[bool] = False

    def input_count(self, op: StructuredOp) -> int:
        """How many of the operands must be inputs."""
        return 1

    def maps(self, op: StructuredOp) -> list[AffineMap]:
        """The maps that hold unless the op states others."""
        identity = AffineMap.identity(len(shape_of(op.outputs[0])))
        scalar = AffineMap(identity.num_dims, 0, ())
        return [identity if shape_of(operand) else scalar for operand in op.operands]

    def body(self, op: StructuredOp) -> Region:
        body = _start_body(op)
        return body.finish(body.cast(body.inputs[0]))


@dataclass(frozen=True)
class Einsum(Form):
    loops: str
    subscripts: str

    def input_count(self, op: StructuredOp) -> int:
        return 2

    def maps(self, op: StructuredOp) -> list[AffineMap]:
        plain: dict[str, AffineExpr] = {
            letter: AffineDimExpr(position) for position, letter in enumerate(self.loops)
        }
        windows = [letter for letter in "DHW" if letter in plain]
        steps = (_window_steps(op, name, len(windows)) for name in ("strides", "dilations"))
        sliding = plain | {
            window.lower(): plain[window.lower()] * stride + plain[window] * dilation
            for window, stride, dilation in zip(windows, *steps, strict=True)
        }
        first, second, output = self.subscripts.replace("->", ",").split(",")
        zero_points = [""] * (self.input_count(op) - 2)
        subscripts = [[sliding[letter] for letter in first]]
        subscripts += [
            [plain[letter] for letter in word] for word in (second, *zero_points, output)
        ]
        return [AffineMap(len(self.loops), 0, tuple(results)) for results in subscripts]

    def body(self, op: StructuredOp) -> Region:
        return _multiply_accumulate(op)


class Quantized(Einsum):
    def input_count(self, op: StructuredOp) -> int:
        return 4

    def body(self, op: StructuredOp) -> Region:
        body = _start_body(op)
        left, right = (
            body.apply("sub", body.cast(value), body.cast(zero_point))
            for value, zero_point in zip(body.inputs[:2], body.inputs[2:], strict=True)
        )
        return body.finish(body.apply("add", body.output, body.apply("mul", left, right)))


@dataclass(frozen=True)
class Pooling(Einsum):
    function: str

    def body(self, op: StructuredOp) -> Region:
        body = Body(op.operands, unsigned=self.function.endswith("unsigned"))
        return body.finish(body.apply(self.function, body.output, body.cast(body.inputs[0])))


class Contract(Form):
    def input_count(self, op: StructuredOp) -> int:
        return 2

    def maps(self, op: StructuredOp) -> list[AffineMap]:
        return []

    def body(self, op: StructuredOp) -> Region:
        return _multiply_accumulate(op)


@dataclass(frozen=True)
class Pointwise(Form):
    function: str | None = None
    """None for the ops that name their function in an attribute."""
    casts: bool = False

    def input_count(self, op: StructuredOp) -> int:
        return arity(self._function(op))

    def body(self, op: StructuredOp) -> Region:
        body = _start_body(op)
        values = [body.cast(value) if self.casts else value for value in body.inputs]
        return body.finish(body.apply(self._function(op), *values))

    def _function(self, op: StructuredOp) -> str:
        function = _keyword(op, "kind") or _keyword(op, "fun") or self.function
        if function is None:
            raise VerifyException("`kind` is missing")
        return function


class Transpose(Form):
    axes_keyword = "permutation"
    infers_results = True

    def maps(self, op: StructuredOp) -> list[AffineMap]:
        rank = len(shape_of(op.outputs[0]))
        permutation = _axes(op, "permutation", rank)
        if len(permutation) != rank:
            raise VerifyException(f"the permutation must have {rank} entries")
        source = tuple(AffineDimExpr(permutation.index(axis)) for axis in range(rank))
        return [AffineMap(rank, 0, source), AffineMap.identity(rank)]


class Broadcast(Form):
    axes_keyword = "dimensions"
    infers_results = True

    def maps(self, op: StructuredOp) -> list[AffineMap]:
        rank = len(shape_of(op.outputs[0]))
        return [_without_axes(op, rank), AffineMap.identity(rank)]


class Map(Form):
    infers_results = True
    takes_body = True

    def input_count(self, op: StructuredOp) -> int:
        return len(op.operands) - 1


class Reduce(Map):
    axes_keyword = "dimensions"

    def input_count(self, op: StructuredOp) -> int:
        return max(1, len(op.operands) // 2)

    def maps(self, op: StructuredOp) -> list[AffineMap]:
        rank = len(shape_of(op.inputs[0]))
        source, target = AffineMap.identity(rank), _without_axes(op, rank)
        return [source] * len(op.inputs) + [target] * len(op.outputs)


FORMS: dict[str, Form] = {
    **{name: Einsum(*row) for name, row in table.CONTRACTIONS.items()},
    **{name: Quantized(*table.CONTRACTIONS[plain]) for name, plain in table.QUANTIZED.items()},
    **{
        f"pooling_{layout}_{kind}": Pooling(*row, function)
        for layout, row in table.POOLING_LAYOUTS.items()
        for kind, function in table.POOLING_KINDS.items()
    },
    **{name: Pointwise(function) for name, function in table.POINTWISE.items()},
    "elementwise": Pointwise(),
    "elemwise_unary": Pointwise("exp", casts=True),
    "elemwise_binary": Pointwise("add", casts=True),
    "contract": Contract(),
    "copy": Form(),
    "fill": Form(),
    "transpose": Transpose(),
    "broadcast": Broadcast(),
    "map": Map(),
    "reduce": Reduce(),
}


def stated_maps(op: StructuredOp) -> list[AffineMap]:
    return entries(op, "indexing_maps", AffineMapAttr)


def _keyword(op: StructuredOp, name: str) -> str | None:
    value = op.properties.get(name)
    if value is not None and not isinstance(value, KeywordAttr):
        raise VerifyException(f"`{name}` cannot be {value}")
    return None if value is None else value.data


def _start_body(op: StructuredOp) -> Body:
    cast = _keyword(op, "cast") or "cast_signed"
    if cast not in ("cast_signed", "cast_unsigned"):
        raise VerifyException(f"`cast` must be cast_signed or cast_unsigned, not {cast}")
    return Body(op.operands, unsigned=cast == "cast_unsigned")


def _multiply_accumulate(op: StructuredOp) -> Region:
    body = _start_body(op)
    product = body.apply("mul", *map(body.cast, body.inputs))
    return body.finish(body.apply("add", body.output, product))


def _window_steps(op: StructuredOp, name: str, count: int) -> list[int]:
    steps = op.properties.get(name)
    if steps is None:
        return [1] * count
    if isinstance(steps, DenseIntOrFPElementsAttr) and steps.get_shape() == (count,):
        values = [step for step in steps.get_values() if isinstance(step, int) and step > 0]
        if len(values) == len(steps):
            return values * count if len(values) == 1 else values
    raise VerifyException(f"`{name}` must be {count} positive integers in a dense attribute")


def _axes(op: StructuredOp, name: str, rank: int) -> list[int]:
    array = op.properties.get(name)
    if not isinstance(array, DenseArrayBase):
        raise VerifyException(f"`{name} = [...]` is missing")
    axes = [int(axis) for axis in array.get_values()]
    if len(set(axes) & set(range(rank))) != len(axes):
        raise VerifyException(f"`{name}` must list distinct dimensions below {rank}, not {axes}")
    return axes


def _without_axes(op: StructuredOp, rank: int) -> AffineMap:
    axes = _axes(op, "dimensions", rank)
    return AffineMap(rank, 0, tuple(AffineDimExpr(d) for d in range(rank) if d not in axes))
