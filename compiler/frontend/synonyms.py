"""Ops that are rewritten as they are read, so that no later stage needs to know them."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.rewriter import Rewriter

from tilewright.compiler.dialects import ml_program
from tilewright.compiler.dialects.arith import ConvertFOp, ExtFOp, TruncFOp, with_element
from tilewright.compiler.frontend.locations import error_at


def inline_constant_globals(module: ModuleOp) -> None:
    """Turn each load of an immutable `ml_program.global` into an `arith.constant`."""
    constants = {
        op.sym_name.data: op
        for op in module.ops
        if isinstance(op, ml_program.GlobalOp) and op.is_mutable is None and op.value is not None
    }
    if not constants:
        return
    for load in [op for op in module.walk() if isinstance(op, ml_program.LoadOperation)]:
        if (source := constants.get(load.symbol.root_reference.data)) is not None:
            if getattr(source.value, "type", None) != load.result.type:
                raise error_at(load, f"{load.symbol} does not hold a {load.result.type}")
            constant = arith.ConstantOp.create(
                properties={"value": source.properties["value"]},
                result_types=load.result_types,
                location=load.location,
            )
            Rewriter.replace_op(load, constant)
    for source in constants.values():
        Rewriter.erase_op(source)


def split_float_conversions(module: ModuleOp) -> None:
    """`arith.convertf`, between f16 and bf16, goes by way of f32, which holds both exactly."""
    for op in [op for op in module.walk() if isinstance(op, ConvertFOp)]:
        widened = ExtFOp(op.input, with_element(op.input.type, f32))
        narrowed = TruncFOp(widened, op.result.type)
        widened.location = narrowed.location = op.location
        Rewriter.replace_op(op, [widened, narrowed])
