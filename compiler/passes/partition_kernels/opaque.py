"""Makes one kernel of a function that has loops or pointer casts of its own."""

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import (
    MemRefType,
    ModuleOp,
    NoneAttr,
    ShapedType,
    StridedLayoutAttr,
    StringAttr,
    SymbolRefAttr,
)
from xdsl.ir import Block, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr

from tilewright.compiler.dialects.linalg import StructuredOp
from tilewright.compiler.emitter import Emitter
from tilewright.compiler.frontend import dtype_of, error_at
from tilewright.compiler.graph import signature
from tilewright.compiler.graph.sizes import SizeConstraints, fresh_shapes, symbols_of
from tilewright.compiler.graph.write import replace_body
from tilewright.compiler.index import Index, Shape
from tilewright.compiler.passes.partition_kernels.outlining import add_kernel, call_kernel
from tilewright.compiler.records import Array

_READS = ("load", "dim", "rank", "maskedload", "gather", "transfer_read")
_VIEWS = (
    "cast",
    "collapse_shape",
    "expand_shape",
    "reinterpret_cast",
    "reshape",
    "subview",
    "view",
)


def outline_opaque(context: Context, module: ModuleOp, function: func.FuncOp) -> None:
    """The kernel calls a private copy of the function, with all values passed through memory."""
    inputs, results = function.function_type.inputs.data, function.function_type.outputs.data
    for kind in (*inputs, *results):
        is_dense = isinstance(kind, MemRefType) and isinstance(kind.layout, NoneAttr)
        if "memref" in kind.name and not is_dense and not _has_dynamic_layout(kind):
            raise error_at(function, f"a function with loops of its own cannot take or give {kind}")
    if any(None in signature.type_shape(kind) for kind in results):
        raise error_at(function, "pass a result of dynamic size as a memref argument instead")
    shapes = [*_argument_shapes(function), *fresh_shapes(results)]
    types = [
        signature.memref_type(Array(dtype_of(kind), shape))
        for kind, shape in zip((*inputs, *results), shapes, strict=True)
    ]
    written = [value.index for value in function.args if _may_be_written(value)]
    scalars = [place for place, kind in enumerate(inputs) if not isinstance(kind, ShapedType)]

    body = function.clone()
    body.sym_name = StringAttr(signature.unused_name(module, f"{function.sym_name.data}_body"))
    body.sym_visibility, body.attributes = StringAttr("private"), {}
    module.body.block.insert_op_before(body, function)
    for call in module.walk():
        if isinstance(call, func.CallOp) and call.callee.root_reference == function.sym_name:
            call.callee = SymbolRefAttr(body.sym_name)

    kernel = func.FuncOp("kernel", (types, ()), Region(_through_memory(context, body, types)))
    kernel.attributes[signature.OPAQUE] = function.attributes.pop(signature.OPAQUE)
    block = Block(arg_types=types)
    call = call_kernel(add_kernel(module, function, kernel), block.args, symbols_of(shapes))
    block.add_ops([call, func.ReturnOp()])
    replace_body(function, block)
    signature.set_positions(function, signature.SCALARS, scalars)
    for described in (function, kernel):
        signature.set_host_shapes(described, shapes)
        signature.set_positions(described, signature.WRITTEN, written)
        signature.set_positions(described, signature.OUTPUTS, range(len(inputs), len(types)))


def _through_memory(context: Context, body: func.FuncOp, types: list[MemRefType]) -> Block:
    block = Block(arg_types=types)
    emitter, arguments = Emitter(context, block), []
    for buffer, kind in zip(block.args, body.function_type.inputs, strict=False):
        name = "memref.cast" if isinstance(kind, MemRefType) else "memref.load"
        arguments.append(buffer if kind == buffer.type else emitter.op(name, [buffer], kind))
    call = emitter.insert(
        func.CallOp(body.sym_name.data, arguments, body.function_type.outputs.data)
    )
    for result, buffer in zip(call.results, block.args[len(arguments) :], strict=True):
        is_memref = isinstance(result.type, MemRefType)
        emitter.effect("memref.copy" if is_memref else "memref.store", [result, buffer])
    block.add_op(func.ReturnOp())
    return block


def _has_dynamic_layout(kind: object) -> bool:
    """Whether a dense array is one of the layouts that the type admits."""
    if not isinstance(kind, MemRefType) or not isinstance(kind.layout, StridedLayoutAttr):
        return False
    dense = MemRefType(kind.element_type, kind.shape).get_strides() or ()
    pairs = zip(kind.layout.get_strides(), dense, strict=True)
    return kind.layout.get_offset() in (None, 0) and all(a in (None, b) for a, b in pairs)


def _argument_shapes(function: func.FuncOp) -> list[Shape]:
    """Dynamic sizes share a name where a linalg op on the arguments needs them to be equal."""
    shapes, sizes = fresh_shapes([value.type for value in function.args]), SizeConstraints()
    known: dict[SSAValue, Shape] = dict(zip(function.args, shapes, strict=True))
    for op in (op for op in function.body.blocks[0].ops if isinstance(op, StructuredOp)):
        extents: dict[int, Index] = {}
        for operand, map_ in zip(op.operands, op.maps, strict=True):
            for expr, size in zip(map_.results, known.get(operand, ()), strict=False):
                if isinstance(expr, AffineDimExpr):
                    what = f"the operands of '{op.name}' disagree"
                    sizes.equate(extents.setdefault(expr.position, size), size, op, what)
    return sizes.apply(shapes)


def _may_be_written(value: SSAValue) -> bool:
    for use in value.uses if "memref" in value.type.name else ():
        op, kind = use.operation, use.operation.name.partition(".")[2]
        if kind in _VIEWS:
            is_written = use.index == 0 and _may_be_written(op.results[0])
        elif isinstance(op, StructuredOp):
            is_written = value in op.outputs
        else:
            is_source = op.name in ("memref.copy", "linalg.softmax") and use.index == 0
            is_written = kind not in _READS and not is_source
        if is_written and op.name != "func.return":
            return True
    return False
