import numpy as np
import pytest

from tests.compiler.llvm.harness import call, emit, run, target_named, to_binary
from tilewright.compiler.frontend import parse_module
from tilewright.compiler.index import Index
from tilewright.compiler.llvm.emit import BufferParameter, Entry, emit_llvm
from tilewright.compiler.llvm.jit import LoadedBinary


def test_views_of_views():
    window = "memref<2x3xf32, strided<[24, 2], offset: ?>>"
    split = "memref<2x1x3xf32, strided<[24, 6, 2], offset: ?>>"
    source = f"""
    func.func @f(%a: memref<3x4x6xf32>, %out: memref<6xf32>, %facts: memref<2xindex>, %i: index) {{
      %c0 = arith.constant 0 : index
      %w = memref.subview %a[1, %i, 1] [2, 1, 3] [1, 1, 2] : memref<3x4x6xf32> to {window}
      %e = memref.expand_shape %w [[0], [1, 2]] output_shape [2, 1, 3] : {window} into {split}
      %c = memref.collapse_shape %e [[0, 1], [2]] : {split} into {window}
      %heap = memref.alloc() : memref<2x3xf32>
      memref.copy %c, %heap : {window} to memref<2x3xf32>
      %flat = memref.collapse_shape %heap [[0, 1]] : memref<2x3xf32> into memref<6xf32>
      memref.copy %flat, %out : memref<6xf32> to memref<6xf32>
      memref.dealloc %heap : memref<2x3xf32>
      %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %c
          : {window} -> memref<f32>, index, index, index, index, index
      %size = memref.dim %a, %i : memref<3x4x6xf32>
      %both = vector.from_elements %offset, %size : vector<2xindex>
      vector.store %both, %facts[%c0] : memref<2xindex>, vector<2xindex>
      return
    }}"""
    a, out, facts = np.arange(72, dtype="f").reshape(3, 4, 6), np.zeros(6, "f"), np.zeros(2, int)
    assert run(source, a, out, facts, 2) is None
    assert out.tolist() == a[1:, 2, 1::2].ravel().tolist()
    assert facts.tolist() == [37, 6]


OVERLAPPING_VIEWS = """
func.func @f(%bytes: memref<?xi8>, %out: memref<?xi32>, %shift: index, %same: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %x = memref.view %bytes[%shift][] : memref<?xi8> to memref<4xi32>
  %y = memref.view %bytes[%same][%c4] : memref<?xi8> to memref<?xi32>
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    memref.store %one, %x[%i] : memref<4xi32>
    memref.store %two, %y[%i] : memref<?xi32>
    %seen = memref.load %x[%i] : memref<4xi32>
    memref.store %seen, %out[%i] : memref<?xi32>
    scf.reduce
  }
  return
}"""


def test_threads_know_that_buffers_are_apart_but_views_may_overlap():
    arguments = np.zeros(32, np.int8), np.zeros(4, np.int32), 8, 8
    run(OVERLAPPING_VIEWS, *arguments, threads=2)
    assert arguments[1].tolist() == [2] * 4
    text = emit(OVERLAPPING_VIEWS, arguments, target_named(threads=2)).text
    head = next(line for line in text.splitlines() if line.startswith("define internal void @par"))
    assert head.count("ptr noalias") == 2


@pytest.mark.parametrize("threads", [1, 2])
def test_globals_and_a_stack_that_does_not_grow(threads):
    source = """
    memref.global "private" constant @main : memref<2xf16> = dense<[1.5, -2.0]>
    func.func @f(%out: memref<?xf16>, %n: index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %table = memref.get_global @main : memref<2xf16>
      scf.parallel (%i) = (%c0) to (%n) step (%c1) {
        %dynamic = memref.alloca(%n) : memref<?xf16>
        %static = memref.alloca() : memref<4096xf16>
        %odd = arith.andi %i, %c1 : index
        %x = memref.load %table[%odd] : memref<2xf16>
        memref.store %x, %dynamic[%i] : memref<?xf16>
        memref.store %x, %static[%odd] : memref<4096xf16>
        %even = arith.cmpi eq, %odd, %c0 : index
        %far = arith.select %even, %i, %n : index
        %y = tilewright.load_if %even, %dynamic[%far] : memref<?xf16>
        %z = memref.load %static[%odd] : memref<4096xf16>
        %sum = arith.addf %y, %z : f16
        memref.store %sum, %out[%i] : memref<?xf16>
        scf.reduce
      }
      return
    }"""
    out = np.zeros(20_000, np.float16)
    run(source, out, len(out), threads=threads)
    assert out.tolist() == [3, -2] * 10_000


def test_entries_compute_shapes_and_indices_from_the_sizes():
    source = """
    func.func @main(%out: memref<?x?xindex>, %value: index) {
      %c1 = arith.constant 1 : index
      memref.store %value, %out[%c1, %c1] : memref<?x?xindex>
      return
    }"""
    shape = Index.of(2), Index.parse("s0//2")
    entry = Entry("run", "main", (BufferParameter(2, shape), Index.parse("(s0-s1)//3+s0*s1%113")))
    target = target_named()
    program = emit_llvm(parse_module(source, "test.mlir"), target, [entry], fuse_multiply_add=True)
    out = np.zeros((2, 3), int)
    assert call(LoadedBinary(to_binary(program, target)).run, [7, 17, out]) == 0
    assert out.tolist() == [[0, 0, 0], [0, -4 + 6, 0]]
