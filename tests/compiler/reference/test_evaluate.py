import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.compiler.reference.programs import normal, run
from tilewright.compiler.errors import InputError
from tilewright.compiler.reference import AssertionFailed


def test_pad_slices_and_concat():
    source = """func.func @f(%x: tensor<3x4xf32>, %n: index) -> (tensor<?x7xf32>, tensor<2xf32>,
        tensor<3x4xf32>, tensor<3x8xf32>) {
      %low = arith.constant 0xFF800000 : f32
      %pad = tensor.pad %x low[%n, 1] high[0, 2] {
      ^bb0(%i: index, %j: index):
        tensor.yield %low : f32
      } : tensor<3x4xf32> to tensor<?x7xf32>
      %part = tensor.extract_slice %x[%n, 1] [1, 2] [1, 2] : tensor<3x4xf32> to tensor<2xf32>
      %put = tensor.insert_slice %part into %x[0, 3] [2, 1] [1, 1]
          : tensor<2xf32> into tensor<3x4xf32>
      %both = tensor.concat dim(1) %x, %put : (tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<3x8xf32>
      return %pad, %part, %put, %both
          : tensor<?x7xf32>, tensor<2xf32>, tensor<3x4xf32>, tensor<3x8xf32>
    }"""
    x = normal(3, 4)
    pad, part, put, both = run(source, x, np.int64(2))
    assert_array_equal(pad, np.pad(x, [(2, 0), (1, 2)], constant_values=-np.inf))
    assert_array_equal(part, x[2, 1::2])
    wanted = normal(3, 4)
    wanted[:2, 3] = part
    assert_array_equal(put, wanted)
    assert_array_equal(both, np.hstack([normal(3, 4), wanted]))
    with pytest.raises(AssertionFailed, match="outside its source"):
        run(source, x, np.int64(3))


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_dynamic_reshapes(rows):
    source = """func.func @f(%x: tensor<?x6xf32>) -> (tensor<?x2x3xf32>, tensor<?x?xf32>) {
      %c0 = arith.constant 0 : index
      %c6 = arith.constant 6 : index
      %n = tensor.dim %x, %c0 : tensor<?x6xf32>
      %e = tensor.expand_shape %x [[0], [1, 2]] output_shape [%n, 2, 3]
          : tensor<?x6xf32> into tensor<?x2x3xf32>
      %flat = tensor.collapse_shape %e [[0, 1, 2]] : tensor<?x2x3xf32> into tensor<?xf32>
      %s0 = tilewright.size "s0" : index
      %shape = tensor.from_elements %c6, %s0 : tensor<2xindex>
      %r = tensor.reshape %flat(%shape) : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
      return %e, %r : tensor<?x2x3xf32>, tensor<?x?xf32>
    }"""
    x = normal(rows, 6)
    expanded, reshaped = run(source, x, sizes=[rows])
    assert_array_equal(expanded, x.reshape(rows, 2, 3), strict=True)
    assert_array_equal(reshaped, x.reshape(6, rows), strict=True)


def test_generate_and_affine_division_of_negatives():
    source = """func.func @f() -> tensor<6xindex> {
      %r = tensor.generate {
      ^bb0(%i: index):
        %v = affine.apply affine_map<(i) -> (100 * ((i - 3) floordiv 2)
            + 10 * ((i - 3) mod 2) + (i - 3) ceildiv 2)>(%i)
        tensor.yield %v : index
      } : tensor<6xindex>
      return %r : tensor<6xindex>
    }"""
    assert run(source).tolist() == [-191, -101, -90, 0, 11, 101]


def test_memref_views_share_one_allocation():
    source = """func.func @f(%x: memref<4x6xf32>) -> (f32, f32, index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %low = arith.constant -1.0 : f32
      %rows = memref.subview %x[1, 0] [2, 6] [2, 1]
          : memref<4x6xf32> to memref<2x6xf32, strided<[12, 1], offset: 6>>
      %split = memref.expand_shape %rows [[0], [1, 2]] output_shape [2, 2, 3]
          : memref<2x6xf32, strided<[12, 1], offset: 6>>
          into memref<2x2x3xf32, strided<[12, 3, 1], offset: 6>>
      %a = memref.load %split[%c1, %c1, %c0] : memref<2x2x3xf32, strided<[12, 3, 1], offset: 6>>
      %again = memref.reinterpret_cast %rows to offset: [2], sizes: [2], strides: [5]
          : memref<2x6xf32, strided<[12, 1], offset: 6>> to memref<2xf32, strided<[5], offset: 2>>
      %b = memref.load %again[%c1] : memref<2xf32, strided<[5], offset: 2>>
      %column = memref.subview %x[0, 3] [4, 1] [1, 1]
          : memref<4x6xf32> to memref<4x1xf32, strided<[6, 1], offset: 3>>
      %line = memref.collapse_shape %column [[0, 1]]
          : memref<4x1xf32, strided<[6, 1], offset: 3>> into memref<4xf32, strided<[6], offset: 3>>
      linalg.fill ins(%low : f32) outs(%line : memref<4xf32, strided<[6], offset: 3>>)
      %n = memref.dim %rows, %c1 : memref<2x6xf32, strided<[12, 1], offset: 6>>
      return %a, %b, %n : f32, f32, index
    }"""
    for order in "CF":
        x = np.arange(24, dtype=np.float32).reshape(4, 6).copy(order)
        assert run(source, x) == [21, 7, 6]
        assert np.argwhere(x < 0).tolist() == [[row, 3] for row in range(4)]


def test_globals_copies_and_reshapes():
    source = """memref.global "private" constant @g : memref<4xi32> = dense<[1, 2, 3, 4]>
    memref.global "private" constant @shape : memref<2xindex> = dense<2>
    func.func @f(%out: memref<2x2xi32>) {
      %g = memref.get_global @g : memref<4xi32>
      %shape = memref.get_global @shape : memref<2xindex>
      %square = memref.reshape %g(%shape) : (memref<4xi32>, memref<2xindex>) -> memref<2x2xi32>
      memref.copy %square, %out : memref<2x2xi32> to memref<2x2xi32>
      return
    }"""
    out = np.zeros((2, 2), np.int32)
    run(source, out)
    assert out.tolist() == [[1, 2], [3, 4]]


def test_loops_and_calls():
    source = """func.func private @twice(%x: f32) -> f32 {
      %y = arith.addf %x, %x : f32
      return %y : f32
    }
    func.func @f(%x: memref<6xf32>) -> f32 {
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %c6 = arith.constant 6 : index
      %start = arith.constant 100.0 : f32
      affine.for %i = 0 to 5 {
        %v = affine.load %x[%i] : memref<6xf32>
        %w = func.call @twice(%v) : (f32) -> f32
        affine.store %w, %x[%i + 1] : memref<6xf32>
      }
      %sum = scf.parallel (%i) = (%c0) to (%c6) step (%c2) init (%start) -> f32 {
        %v = memref.load %x[%i] : memref<6xf32>
        scf.reduce(%v : f32) {
        ^bb0(%a: f32, %b: f32):
          %s = arith.addf %a, %b : f32
          scf.reduce.return %s : f32
        }
      }
      return %sum : f32
    }"""
    x = np.ones(6, np.float32)
    assert run(source, x) == 121
    assert x.tolist() == [1, 2, 4, 8, 16, 32]


def test_while():
    source = """func.func @f(%n: i32) -> i32 {
      %one = arith.constant 1 : i32
      %r = scf.while (%x = %one) : (i32) -> i32 {
        %below = arith.cmpi slt, %x, %n : i32
        scf.condition(%below) %x : i32
      } do {
      ^bb0(%y: i32):
        %z = arith.addi %y, %y : i32
        scf.yield %z : i32
      }
      return %r : i32
    }"""
    assert run(source, np.int32(100)) == 128


def test_vectors():
    source = """func.func @f(%x: memref<6xf32>, %out: memref<6xf32>) -> (f32, f32) {
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %c4 = arith.constant 4 : index
      %two = arith.constant 2.0 : f32
      %twos = vector.broadcast %two : f32 to vector<4xf32>
      %head = vector.load %x[%c0] : memref<6xf32>, vector<4xf32>
      %mask = vector.create_mask %c2 : vector<4xi1>
      %tail = vector.maskedload %x[%c4], %mask, %twos
          : memref<6xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
      %same = vector.transfer_read %x[%c4], %two : memref<6xf32>, vector<4xf32>
      %r = vector.fma %head, %tail, %same : vector<4xf32>
      vector.store %r, %out[%c0] : memref<6xf32>, vector<4xf32>
      vector.maskedstore %out[%c4], %mask, %head : memref<6xf32>, vector<4xi1>, vector<4xf32>
      %sum = vector.reduction <add>, %r : vector<4xf32> into f32
      %lane = vector.extract %r[3] : f32 from vector<4xf32>
      return %sum, %lane : f32, f32
    }"""
    out = np.zeros(6, np.float32)
    assert run(source, np.arange(1, 7, dtype=np.float32), out) == [46, 10]
    assert_allclose(out, [10, 18, 8, 10, 1, 2])


def test_an_unknown_op_is_an_error_at_its_line():
    source = """func.func @f(%x: memref<4xf32>) -> index {
      %p = "memref.extract_aligned_pointer_as_index"(%x) : (memref<4xf32>) -> index
      return %p : index
    }"""
    with pytest.raises(
        InputError, match=r"test.mlir:2: memref.extract_aligned\w+ is not supported"
    ):
        run(source, normal(4))


@pytest.mark.parametrize("arguments", [[], [normal(5)], [np.zeros(4)], [normal(4, 1)]])
def test_wrong_arguments_are_refused(arguments):
    with pytest.raises(InputError, match="argument"):
        run("func.func @f(%x: tensor<4xf32>) { return }", *arguments)
