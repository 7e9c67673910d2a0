"""Writes each group of stages as a kernel function, and the caller as calls to those."""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.rewriter import Rewriter

from tilewright.compiler.dialects.memref import GetGlobalOp
from tilewright.compiler.dialects.tilewright import SizeOp
from tilewright.compiler.emitter import Emitter
from tilewright.compiler.graph import signature
from tilewright.compiler.graph.contraction import contraction_of
from tilewright.compiler.graph.expr import Tensor
from tilewright.compiler.graph.nest import Graph
from tilewright.compiler.graph.sizes import symbols_of
from tilewright.compiler.graph.write import NestWriter, describe, replace_body
from tilewright.compiler.index import ZERO, Index, Shape, Variable, symbol
from tilewright.compiler.passes.partition_kernels.grouping import Group


def outline(
    context: Context, module: ModuleOp, function: func.FuncOp, graph: Graph, groups: Sequence[Group]
) -> None:
    returned = graph.results[: len(graph.results) - len(graph.written)]
    parameters = (*graph.arguments, *returned)
    block = Block(arg_types=[signature.memref_type(tensor.array) for tensor in parameters])
    writer = NestWriter(Emitter(context, block), on_memrefs=True)
    writer.values.update(zip(parameters, block.args, strict=True))
    for result, argument in zip(graph.results[len(returned) :], graph.written, strict=True):
        writer.values[result] = block.args[argument]
    for literal, data in graph.literals.items():
        writer.values[literal] = _global(module, function, writer.emitter, literal, data)

    known: dict[str, func.FuncOp] = {}
    for group in groups:
        inputs, outputs = _operands(graph, group)
        if len(groups) == 1:  # a function of one kernel has that kernel's signature
            inputs = [x for x in (*graph.arguments, *graph.literals) if x in inputs]
        writer.values.update({x: writer.allocate(x) for x in outputs if x not in writer.values})
        if all(tensor.size == ZERO for tensor in outputs):
            continue
        at_bind = outputs[0] in graph.constant_tensors
        kernel, sizes = _kernel(context, graph, group, inputs, outputs, at_bind=at_bind)
        if (text := str(kernel)) not in known:
            known[text] = add_kernel(module, function, kernel)
        call = call_kernel(known[text], [writer.values[x] for x in (*inputs, *outputs)], sizes)
        if at_bind:
            call.attributes[signature.AT_BIND] = UnitAttr()
        writer.emitter.insert(call)
    block.add_op(func.ReturnOp())

    replace_body(function, block)
    describe(function, graph)
    signature.set_host_shapes(function, (tensor.shape for tensor in parameters))
    signature.set_positions(
        function, signature.OUTPUTS, range(len(graph.arguments), len(parameters))
    )


def add_kernel(module: ModuleOp, caller: func.FuncOp, kernel: func.FuncOp) -> func.FuncOp:
    kernel.sym_name = StringAttr(signature.unused_name(module, f"{caller.sym_name.data}_kernel"))
    kernel.sym_visibility = StringAttr("private")
    kernel.attributes[signature.KERNEL] = UnitAttr()
    if signature.OPERATOR_TYPE in caller.attributes:
        kernel.attributes[signature.OPERATOR_TYPE] = caller.attributes[signature.OPERATOR_TYPE]
    module.body.block.insert_op_before(kernel, caller)
    return kernel


def call_kernel(
    kernel: func.FuncOp, operands: Sequence[SSAValue], sizes: Sequence[Variable]
) -> func.CallOp:
    call = func.CallOp(kernel.sym_name.data, operands, [])
    if sizes:
        call.attributes[signature.SIZES] = ArrayAttr(StringAttr(size.name) for size in sizes)
    return call


def _operands(graph: Graph, group: Group) -> tuple[list[Tensor], list[Tensor]]:
    nests = [nest for stage in group for nest in stage.nests]
    made = [tensor for stage in group for tensor in stage.outputs]
    inputs = list(dict.fromkeys(x for stage in group for x in stage.inputs if x not in made))
    outputs = [x for x in made if x in graph.results or not set(nests).issuperset(graph.readers[x])]
    return inputs, outputs


def _kernel(
    context: Context,
    graph: Graph,
    group: Group,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    *,
    at_bind: bool,
) -> tuple[func.FuncOp, list[Variable]]:
    """The kernel, and the caller's size symbols that are its own s0, s1, ..."""
    operands = (*inputs, *outputs)
    block = Block(arg_types=[signature.memref_type(tensor.array) for tensor in operands])
    writer = NestWriter(Emitter(context, block), on_memrefs=True)
    writer.values.update(zip(operands, block.args, strict=True))
    for nest in (nest for stage in group for nest in stage.nests):
        writer.write(nest)
    block.add_op(func.ReturnOp())

    kernel = func.FuncOp("kernel", (block.arg_types, ()), Region(block))
    sizes = _renumber_symbols(kernel, [tensor.shape for tensor in operands])
    constants = (i for i, x in enumerate(inputs) if x in graph.constant_tensors and not at_bind)
    signature.set_positions(kernel, signature.CONSTANTS, constants)
    signature.set_positions(kernel, signature.OUTPUTS, range(len(inputs), len(operands)))
    if graph.strict:
        kernel.attributes[signature.STRICT] = UnitAttr()
    if graph.tf32 and any(contraction_of(x) and x.updates[0].dtype == "f32" for x in group):
        kernel.attributes[signature.TF32] = UnitAttr()
    return kernel, sizes


def _renumber_symbols(kernel: func.FuncOp, shapes: Sequence[Shape]) -> list[Variable]:
    size_ops = [op for op in kernel.walk() if isinstance(op, SizeOp)]
    used = dict.fromkeys([*symbols_of(shapes), *symbols_of([tuple(op.expr for op in size_ops)])])
    names = {old: Index.of(symbol(new)) for new, old in enumerate(used)}
    for op in size_ops:
        Rewriter.replace_op(op, SizeOp(str(op.expr.substitute(names))))
    signature.set_host_shapes(
        kernel, (tuple(x.substitute(names) for x in shape) for shape in shapes)
    )
    return list(used)


def _global(
    module: ModuleOp, function: func.FuncOp, emitter: Emitter, literal: Tensor, data: Attribute
) -> SSAValue:
    name = signature.unused_name(module, f"{function.sym_name.data}_constant")
    kind = signature.memref_type(literal.array)
    definition = emitter.context.get_op("memref.global").create(
        properties={
            "sym_name": StringAttr(name),
            "sym_visibility": StringAttr("private"),
            "type": kind,
            "initial_value": data,
            "constant": UnitAttr(),
        }
    )
    module.body.block.insert_op_before(definition, function)
    return emitter.insert(GetGlobalOp(name, kind)).memref
