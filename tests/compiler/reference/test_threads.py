"""Large ops are shared among threads, which must change no result."""

import numpy as np

from tilewright.compiler.index import Index
from tilewright.compiler.records import Array
from tilewright.compiler.reference import linalg, make_case, reductions

SOURCE = """
#all = affine_map<(i, j) -> (i, j)>
func.func @f(%a: tensor<40x30xf32>, %b: tensor<30x50xf32>, %c: tensor<40x50xf32>,
             %start: tensor<40xf32>) -> (tensor<40x50xf32>, tensor<40xf32>) {
  %half = arith.constant 0.5 : f32
  %product = linalg.matmul ins(%a, %b : tensor<40x30xf32>, tensor<30x50xf32>)
      outs(%c : tensor<40x50xf32>) -> tensor<40x50xf32>
  %ordered = linalg.generic {
      indexing_maps = [#all, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
      ins(%product : tensor<40x50xf32>) outs(%start : tensor<40xf32>) {
  ^bb0(%x: f32, %total: f32):
    %i = linalg.index 0 : index
    %whole = arith.index_cast %i : index to i32
    %row = arith.sitofp %whole : i32 to f32
    %decayed = arith.mulf %total, %half : f32
    %term = arith.mulf %x, %row : f32
    %next = arith.addf %decayed, %term : f32
    linalg.yield %next : f32
  } -> tensor<40xf32>
  return %product, %ordered : tensor<40x50xf32>, tensor<40xf32>
}
"""


def test_threads_give_the_same_values_and_tolerances(monkeypatch):
    shapes = (40, 30), (30, 50), (40, 50), (40,)
    types = [Array("f32", tuple(map(Index.of, shape))) for shape in shapes]
    alone = make_case(SOURCE, "f", types, ())
    monkeypatch.setattr(linalg, "_MANY_ITERATIONS", 1)
    monkeypatch.setattr(linalg, "_THREADED_ELEMENTS", 8)
    monkeypatch.setattr(reductions, "MAX_TERMS", 128)
    threaded = make_case(SOURCE, "f", types, ())
    for position, expectation in alone.expected.items():
        np.testing.assert_allclose(threaded.expected[position].wanted, expectation.wanted, 1e-6)
        np.testing.assert_allclose(threaded.expected[position].allowed, expectation.allowed, 1e-3)
