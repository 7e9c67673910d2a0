"""Dynamic sizes as exporters write them, functions with loops of their own, and refusals."""

import pytest

from tests.compiler.running import Program
from tilewright.compiler.driver import plan_functions
from tilewright.compiler.errors import InputError

VECTOR = "tensor<?xf32>"


def on_a_vector(body, extra=""):
    """A function of `%x`, of size `%n`. Its body starts on line 5."""
    return f"""func.func @f(%x: {VECTOR}{extra}) -> {VECTOR} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = tensor.dim %x, %c0 : {VECTOR}
      {body}
      return %r : {VECTOR}
    }}"""


def accepted(program, sizes):
    rules = program.plan.requirements
    return [size for size in sizes if all(rule.value.evaluate([size]) >= 0 for rule in rules)]


def test_a_slice_from_a_clamped_start():
    program = Program(
        on_a_vector(f"""%start = arith.minsi %n, %c1 : index
          %left = arith.subi %n, %start : index
          %size = arith.maxsi %left, %c0 : index
          %r = tensor.extract_slice %x[%start] [%size] [1] : {VECTOR} to {VECTOR}""")
    )
    assert accepted(program, [0, 1, 2, 1000]) == [1, 2, 1000]
    program.check(1).check(2).check(1000)


def test_a_table_cut_to_a_dynamic_length():
    body = f"""%c64 = arith.constant 64 : index
      %size = arith.minsi %n, %c64 : index
      %part = tensor.extract_slice %table[0] [%size] [1] : tensor<64xf32> to {VECTOR}
      %r = arith.addf %x, %part : {VECTOR}"""
    program = Program(on_a_vector(body, ", %table: tensor<64xf32>"))
    assert accepted(program, [0, 64, 65]) == [0, 64]
    program.check(0).check(64)


def test_a_size_scaled_in_floating_point():
    body = f"""%i = arith.index_cast %n : index to i64
      %f = arith.sitofp %i : i64 to f32
      %scale = arith.constant 1.5 : f32
      %p = arith.mulf %f, %scale : f32
      %whole = math.floor %p : f32
      %j = arith.fptosi %whole : f32 to i64
      %size = arith.index_cast %j : i64 to index
      %r = tensor.splat %f[%size] : {VECTOR}"""
    Program(on_a_vector(body)).check(0).check(1).check(7)


def test_a_broadcast_to_its_own_size_is_no_gather():
    body = f"""%r = tensor.generate %n {{ ^bb0(%i: index):
        %unit = arith.cmpi eq, %n, %c1 : index
        %j = arith.select %unit, %c0, %i : index
        %e = tensor.extract %x[%j] : {VECTOR}
        tensor.yield %e : f32
      }} : {VECTOR}"""
    program = Program(on_a_vector(body)).check(1).check(9)
    assert "select" not in program.plan.kernels[0].text


def test_an_assertion_on_sizes_is_checked_before_the_call():
    body = f"""%ok = arith.cmpi sgt, %n, %c1 : index
      cf.assert %ok, "too short"
      %r = math.exp %x : {VECTOR}"""
    program = Program(on_a_vector(body))
    assert [rule.message for rule in program.plan.requirements] == ["too short"]
    assert accepted(program, [1, 2]) == [2]


def test_a_window_must_fit_an_input_whose_size_is_its_own():
    body = (
        f"%r = linalg.conv_1d ins(%y, %w : {VECTOR}, tensor<3xf32>) outs(%x : {VECTOR}) -> {VECTOR}"
    )
    program = Program(on_a_vector(body, f", %y: {VECTOR}, %w: tensor<3xf32>")).check()
    assert program.plan.sizes == ((32, 34),)


def test_a_size_that_must_be_a_multiple_is_tuned_at_one():
    body = f"""%c3 = arith.constant 3 : index
      %rows = arith.divui %n, %c3 : index
      %m = tensor.expand_shape %x [[0, 1]] output_shape [%rows, 3] : {VECTOR} into tensor<?x3xf32>
      %r = tensor.extract_slice %m[0, 1] [%rows, 1] [1, 1] : tensor<?x3xf32> to {VECTOR}"""
    assert accepted(Program(on_a_vector(body)).check(), range(7)) == [0, 3, 6]


WITH_LOOPS = {
    "prefix sum": """(%x: memref<?xf32>) -> f32 {
      %n = memref.dim %x, %c0 : memref<?xf32>
      %zero = arith.constant 0.0 : f32
      %r = scf.for %i = %c0 to %n step %c1
        iter_args(%sum = %zero) -> f32 {
        %e = memref.load %x[%i] : memref<?xf32>
        %next = arith.addf %sum, %e : f32
        memref.store %next, %x[%i] : memref<?xf32>
        scf.yield %next : f32
      }
      return %r : f32""",
    "linalg in a loop": """(%a: memref<5x7xf32>, %b: memref<7x9xf32>, %c: memref<5x9xf32>) {
      affine.for %i = 0 to 3 {
        linalg.matmul ins(%a, %b : memref<5x7xf32>, memref<7x9xf32>) outs(%c : memref<5x9xf32>)
      }
      return""",
    "softmax in a loop": """(%a: memref<5x7xf32>, %b: memref<5x7xf32>) {
      affine.for %i = 0 to 2 {
        linalg.softmax dimension(1) ins(%a : memref<5x7xf32>) outs(%b : memref<5x7xf32>)
      }
      return""",
    "reinterpret_cast": """(%x: memref<24xf32>, %y: memref<3x2xf32>) {
      %v = memref.reinterpret_cast %x to offset: [5], sizes: [3, 2], strides: [1, 7]
          : memref<24xf32> to memref<3x2xf32, strided<[1, 7], offset: 5>>
      linalg.exp ins(%v : memref<3x2xf32, strided<[1, 7], offset: 5>>) outs(%y : memref<3x2xf32>)
      return""",
    "reshape and casts": """(%x: memref<4x6xf32>, %y: memref<24xf32>) {
      %shape = memref.alloca() : memref<1xindex>
      %n = arith.constant 24 : index
      memref.store %n, %shape[%c0] : memref<1xindex>
      %u = memref.cast %x : memref<4x6xf32> to memref<*xf32>
      %v = memref.reshape %u(%shape) : (memref<*xf32>, memref<1xindex>) -> memref<24xf32>
      memref.copy %v, %y : memref<24xf32> to memref<24xf32>
      return""",
    "a strided argument": """(%x: memref<?x6xf32, strided<[?, 1], offset: ?>>, %s: f32) {
      scf.for %i = %c0 to %c1 step %c1 {
        linalg.fill ins(%s : f32) outs(%x : memref<?x6xf32, strided<[?, 1], offset: ?>>)
      }
      return""",
    "a choice of buffer": """(%x: memref<4xf32>, %y: memref<4xf32>, %c: i1, %s: f32) {
      %chosen = arith.select %c, %x, %y : memref<4xf32>
      linalg.fill ins(%s : f32) outs(%chosen : memref<4xf32>)
      return""",
    "an allocated result": """(%x: memref<8xf32>) -> memref<8xf32> {
      %r = memref.alloc() : memref<8xf32>
      %c8 = arith.constant 8 : index
      scf.parallel (%i) = (%c0) to (%c8) step (%c1) {
        %e = affine.load %x[7 - symbol(%i)] : memref<8xf32>
        memref.store %e, %r[%i] : memref<8xf32>
      }
      return %r : memref<8xf32>""",
}


@pytest.mark.parametrize("name", WITH_LOOPS)
def test_functions_with_loops_or_casts_of_their_own(name):
    counters = "{\n%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n"
    body = WITH_LOOPS[name].replace("{\n", counters, 1)
    program = Program(f"func.func @f{body}\n}}").check()
    if program.plan.sizes[0]:
        program.check(1).check(0)


def test_views_of_memrefs_are_written_in_place():
    part = "memref<3x2xf32, strided<[12, 3], offset: 7>>"
    source = f"""func.func @f(%x: memref<6x6xf32>, %y: memref<3x2xf32>) {{
      %v = memref.subview %x[1, 1] [3, 2] [2, 3] : memref<6x6xf32> to {part}
      linalg.add ins(%v, %y : {part}, memref<3x2xf32>) outs(%v : {part})
      memref.copy %v, %y : {part} to memref<3x2xf32>
      return
    }}"""
    assert set(Program(source).check().operators) == {"elementwise"}


REFUSALS = {
    "does not follow from the arguments' sizes": "%r = tensor.empty(%k) : tensor<?xf32>",
    "'scf.for' is not supported": f"""%r = scf.for %i = %c0 to %n step %c1
        iter_args(%t = %x) -> {VECTOR} {{
        scf.yield %t : {VECTOR} }}""",
    "divides by zero": f"""%q = affine.apply affine_map<()[s] -> (1 floordiv s)>()[%c0]
        %r = tensor.empty(%q) : {VECTOR}""",
    "reaches outside": f"%r = tensor.extract_slice %x[1] [%n] [1] : {VECTOR} to {VECTOR}",
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_give_the_file_and_the_line(cause):
    with pytest.raises(InputError, match=f"^model.mlir:5: .*{cause}"):
        plan_functions(on_a_vector(REFUSALS[cause], ", %k: index"), "model.mlir")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("func.func @f(%x: tensor<*xf32>) { return }", "unranked"),
        ("func.func @f() { cf.br ^next ^next: return }", "several blocks"),
        ("func.func @f(%x: tensor<4xi4>) { return }", "i4 is not supported"),
        ("func.func @f(%x: tensor<4xcomplex<f32>>) { return }", "complex<f32> is not supported"),
        (
            "func.func @f(%x: vector<4xf32>) -> vector<4xf32> { return %x : vector<4xf32> }",
            "vector",
        ),
        ("func.func private @g()\tfunc.func @f() { func.call @g() : () -> () return }", "no body"),
        (
            "func.func @f(%x: memref<4xf32, strided<[2]>>) { affine.for %i = 0 to 2 {} return }",
            "strided",
        ),
    ],
)
def test_functions_that_cannot_be_built(source, cause):
    with pytest.raises(InputError, match=f"^model.mlir:1: .*{cause}"):
        plan_functions(source, "model.mlir")
