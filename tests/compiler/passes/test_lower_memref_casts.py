import numpy as np
import pytest

from tests.compiler.llvm.harness import emit, run, target_named
from tilewright.compiler.errors import InputError
from tilewright.compiler.frontend import make_context, parse_module, print_module
from tilewright.compiler.passes.lower_memref_casts import LowerMemrefCasts

STRIDED = "memref<?x?xf32, strided<[?, ?], offset: ?>>"
WINDOW = "memref<12xf32, strided<[1], offset: 5>>"
DATA = np.arange(40, dtype=np.float32)


def view_through(casts, expected, shape_type="index", threads=1):
    """Check that `casts` turns `%window`, which is `DATA[5:17]`, into `%view`."""
    source = f"""
    func.func @f(%data: memref<40xf32>, %shape: memref<?x{shape_type}>, %out: memref<?x?xf32>,
                 %two: index, %three: index) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %window = memref.subview %data[5] [12] [1] : memref<40xf32> to {WINDOW}
      %any = memref.cast %window : {WINDOW} to memref<*xf32>
      {casts}
      %m = memref.dim %view, %c0 : {STRIDED}
      %n = memref.dim %view, %c1 : {STRIDED}
      scf.parallel (%i, %j) = (%c0, %c0) to (%m, %n) step (%c1, %c1) {{
        %x = memref.load %view[%i, %j] : {STRIDED}
        memref.store %x, %out[%i, %j] : memref<?x?xf32>
        scf.reduce
      }}
      return
    }}"""
    out = np.full(expected.shape, np.nan, np.float32)
    shape = np.array(expected.shape, np.int32 if shape_type == "i32" else np.int64)
    run(source, DATA, shape, out, 2, 3, passes=[LowerMemrefCasts()], threads=threads)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("source", [f"%window|{WINDOW}", "%any|memref<*xf32>"])
def test_reinterpret_cast_replaces_the_offset(source, threads):
    value, type = source.split("|")
    cast = f"""%view = memref.reinterpret_cast {value} to offset: [%two], sizes: [%three, %two],
               strides: [%c1, %three] : {type} to {STRIDED}"""
    view_through(cast, DATA[2:8].reshape(2, 3).T, threads=threads)


def test_static_reinterpret_cast_then_cast():
    static = "memref<2x3xf32, strided<[10, 2], offset: 1>>"
    casts = f"""
      %static = memref.reinterpret_cast %window to offset: [1], sizes: [2, 3], strides: [10, 2]
          : {WINDOW} to {static}
      %view = memref.cast %static : {static} to {STRIDED}"""
    view_through(casts, np.array([[1, 3, 5], [11, 13, 15]], np.float32))


@pytest.mark.parametrize("shape_type", ["index", "i32", "i64"])
@pytest.mark.parametrize("result", ["memref<*xf32>", "memref<?x?xf32>", "memref<3x?xf32>"])
def test_reshape_keeps_the_offset(result, shape_type):
    casts = f"""
      %pair = memref.cast %shape : memref<?x{shape_type}> to memref<2x{shape_type}>
      %shaped = memref.reshape %any(%pair) : (memref<*xf32>, memref<2x{shape_type}>) -> {result}
      %view = memref.cast %shaped : {result} to {STRIDED}"""
    view_through(casts, DATA[5:17].reshape(3, 4), shape_type)


@pytest.mark.parametrize("shape", [(), (6,), (2, 3), (2, 1, 3, 1)])
def test_reshape_by_a_shape_of_dynamic_length(shape):
    source = """
    func.func @f(%data: memref<?xf32>, %shape: memref<?xindex>, %out: memref<?xindex>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %any = memref.reshape %data(%shape) : (memref<?xf32>, memref<?xindex>) -> memref<*xf32>
      %rank = memref.rank %any : memref<*xf32>
      memref.store %rank, %out[%rank] : memref<?xindex>
      scf.for %axis = %c0 to %rank step %c1 {
        %size = memref.dim %any, %axis : memref<*xf32>
        memref.store %size, %out[%axis] : memref<?xindex>
      }
      return
    }"""
    out = np.full(len(shape) + 1, -1)
    run(
        source, DATA[: np.prod(shape, dtype=int)], np.int64(shape), out, passes=[LowerMemrefCasts()]
    )
    assert out.tolist() == [*shape, len(shape)]


FLATTEN = """
func.func @f(%a: memref<?x4xf32>, %n: index) {
  %flat = memref.reinterpret_cast %a to offset: [0], sizes: [%n], strides: [1]
      : memref<?x4xf32> to memref<?xf32>
  %zero = arith.constant 0.0 : f32
  memref.store %zero, %flat[%n] : memref<?xf32>
  return
}"""


def test_as_text():
    module = parse_module(FLATTEN, "test.mlir")
    LowerMemrefCasts().apply(make_context(), module)
    module.verify()
    text = print_module(module)
    assert print_module(parse_module(text, "again.mlir")) == text
    lines = [line.split(" : ")[0].strip() for line in text.splitlines()]
    start = lines.index("%0 = builtin.unrealized_conversion_cast %a")
    assert lines[start + 1 : start + 13] == [
        "%1 = llvm.extractvalue %0[0]",
        "%2 = llvm.extractvalue %0[1]",
        "%3 = llvm.mlir.constant(0)",
        "%4 = builtin.unrealized_conversion_cast %n",
        "%5 = llvm.mlir.constant(1)",
        "%6 = llvm.mlir.undef",
        "%7 = llvm.insertvalue %1, %6[0]",
        "%8 = llvm.insertvalue %2, %7[1]",
        "%9 = llvm.insertvalue %3, %8[2]",
        "%10 = llvm.insertvalue %4, %9[3, 0]",
        "%11 = llvm.insertvalue %5, %10[4, 0]",
        "%flat = builtin.unrealized_conversion_cast %11",
    ]


def test_flattening_costs_nothing_at_run_time():
    text = emit(FLATTEN, [np.empty((2, 4)), 8], target_named(), [LowerMemrefCasts()]).text
    assert "insertvalue" not in text
    assert " mul " not in text


def test_the_back_end_names_the_pass_that_is_missing():
    with pytest.raises(InputError, match=r"test\.mlir:3: .*run lower-memref-casts first"):
        emit(FLATTEN, [np.empty((2, 4)), 8], target_named())
