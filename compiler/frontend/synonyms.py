"""Ops that are rewritten as they are read, so that no later stage needs to know them."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr, ModuleOp, f32
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import Rewriter

from tilewright.compiler.dialects import linalg, ml_program, tm_tensor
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


def expand_scans(module: ModuleOp) -> None:
    """Each element of a `tm_tensor.scan` becomes a reduction over the elements up to it."""
    for op in [op for op in module.walk() if isinstance(op, tm_tensor.ScanOp)]:
        rank, axis = op.result.type.get_num_dims(), op.dimension.value.data
        block = op.body.block
        (running, element), end = block.args, block.last_op
        assert end is not None
        place, step = linalg.IndexOp(axis), linalg.IndexOp(rank)
        zero = arith.ConstantOp(IntegerAttr(0, IndexType()))
        is_first, is_reached = arith.CmpiOp(step, zero, "eq"), arith.CmpiOp(step, place, "sle")
        # A generic's body takes its input first, and the running value last.
        moved = block.insert_arg(running.type, 2)
        running.replace_all_uses_with(moved)
        block.erase_arg(running)
        later = arith.SelectOp(is_reached, end.operands[0], moved)
        value = arith.SelectOp(is_first, element, later)
        ops = [place, step, zero, is_first, is_reached, later, value, linalg.YieldOp(value)]
        Rewriter.replace_op(end, ops)

        read = [rank if dim == axis else dim for dim in range(rank)]
        maps = [
            AffineMap(rank + 1, 0, tuple(map(AffineExpr.dimension, dims)))
            for dims in (read, range(rank))
        ]
        iterators = ["parallel"] * rank + ["reduction"]
        generic = linalg.GenericOp([op.input], [op.output], op.detach_region(0), maps, iterators)
        generic.location = op.location
        Rewriter.replace_op(op, generic, [generic.results[0], None])
