"""Builds and runs small MLIR functions."""

import numpy as np

from tilewright.compiler.dtypes import DTYPES, numpy_dtype
from tilewright.compiler.frontend import dtype_of, parse_module
from tilewright.compiler.index import Index
from tilewright.compiler.records import Array
from tilewright.compiler.reference import evaluate, make_case


def run(source, *arguments, sizes=()):
    results = evaluate(parse_module(source, "test.mlir"), "f", arguments, sizes)
    return results[0] if len(results) == 1 else results


def case_of(source, function="f", dynamic=7, seed=0):
    module = parse_module(source, "test.mlir")
    definition = next(op for op in module.ops if op.sym_name.data == function)
    arrays = []
    for argument in definition.args:
        shape = argument.type.get_shape() if hasattr(argument.type, "get_shape") else ()
        extents = tuple(Index.of(dynamic if size < 0 else size) for size in shape)
        arrays.append(Array(dtype_of(argument.type), extents))
    return make_case(source, function, arrays, [dynamic], seed=seed)


def tensor(shape, dtype):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{dtype}>"


def type_of(array):
    return tensor(array.shape, next(name for name in DTYPES if numpy_dtype(name) == array.dtype))


def generic(loops, maps, inputs, outputs, body):
    """A function of one linalg.generic, whose body sees its operands as %a, %b, %c, ...

    `loops` is such as "i, j; k", with the reductions after the semicolon.
    """
    parallel, _, reduction = (part.replace(",", " ").split() for part in loops.partition(";"))
    kinds = ['"parallel"'] * len(parallel) + ['"reduction"'] * len(reduction)
    maps = [f"affine_map<({', '.join(parallel + reduction)}) -> ({map})>" for map in maps]
    types = [*inputs, *outputs]
    names = [f"%arg{position}" for position in range(len(types))]
    elements = [type.removeprefix("tensor<").rstrip(">").split("x")[-1] for type in types]
    results = ", ".join(f"%r#{position}" for position in range(len(outputs)))
    count, result_types = len(inputs), ", ".join(outputs)
    return f"""
    func.func @f({", ".join(map("{}: {}".format, names, types))}) -> ({result_types}) {{
      %r:{len(outputs)} = linalg.generic
          {{indexing_maps = [{", ".join(maps)}], iterator_types = [{", ".join(kinds)}]}}
          ins({", ".join(names[:count])} : {", ".join(inputs)})
          outs({", ".join(names[count:])} : {result_types}) {{
      ^bb0({", ".join(map("%{}: {}".format, "abcdefgh", elements))}):
        {body}
      }} -> ({result_types})
      return {results} : {result_types}
    }}"""


def run_generic(loops, maps, arrays, body, outputs=1):
    types = [type_of(array) for array in arrays]
    return run(generic(loops, maps, types[:-outputs], types[-outputs:], body), *arrays)


def elementwise(shape, dtypes, body):
    """`generic` over vectors of one length. The last of `dtypes` is the output's."""
    *inputs, output = (tensor(shape, dtype) for dtype in dtypes)
    return generic("i", ["i"] * len(dtypes), inputs, [output], body)


def matmul(m, n, k, dtype="f32", total=None):
    a, b, c = tensor((m, k), dtype), tensor((k, n), dtype), tensor((m, n), total or dtype)
    return f"""
    func.func @f(%a: {a}, %b: {b}) -> {c} {{
      %zero = arith.constant dense<{"0" if dtype.startswith("i") else "0.0"}> : {c}
      %c = linalg.matmul ins(%a, %b : {a}, {b}) outs(%zero : {c}) -> {c}
      return %c : {c}
    }}"""


def normal(*shape):
    return np.asarray(np.random.default_rng(shape).standard_normal(shape), np.float32)
