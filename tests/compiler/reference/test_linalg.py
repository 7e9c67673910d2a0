import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from tests.compiler.reference.programs import matmul, normal, run, run_generic
from tilewright.compiler.dtypes import numpy_dtype
from tilewright.compiler.reference import AssertionFailed, reductions

MULTIPLY_ADD = """%p = arith.mulf %a, %b : f32
    %s = arith.addf %c, %p : f32
    linalg.yield %s : f32"""


def combine(op):
    return f"%s = arith.{op} %a, %b : f32\n linalg.yield %s : f32"


@pytest.mark.parametrize("shape", [(5, 7, 9), (1, 1, 1), (1, 4, 1), (0, 3, 2), (3, 2, 0)])
def test_matmul(shape):
    m, n, k = shape
    a, b = normal(m, k), normal(k, n)
    assert_allclose(run(matmul(m, n, k), a, b), a @ b, atol=1e-5)


@pytest.mark.parametrize("types", [("i8", "i32"), ("i8", "i8"), ("i32", "i32"), ("i64", "i64")])
def test_integer_matmul_wraps_around(types):
    dtype, total = map(numpy_dtype, types)
    limits, generator = np.iinfo(dtype), np.random.default_rng(0)
    a, b = generator.integers(limits.min, limits.max, (2, 33, 33), dtype, endpoint=True)
    assert_array_equal(run(matmul(33, 33, 33, *types), a, b), a.astype(total) @ b.astype(total))


def test_bf16_matmul_is_rounded_once():
    ones = np.ones((1, 512), ml_dtypes.bfloat16)
    assert run(matmul(1, 1, 512, "bf16"), ones, ones.T).item() == 512


@pytest.mark.parametrize("limit", [5, 50, 2**21])
def test_strided_dilated_grouped_convolution_in_any_chunks(limit, monkeypatch):
    monkeypatch.setattr(reductions, "MAX_TERMS", limit)
    x, w, start = normal(2, 3, 17), normal(2, 4, 3, 3), normal(2, 4, 6)
    maps = ["g, c, 2 * x + 3 * k", "g, f, c, k", "g, f, x"]
    got = run_generic("g, f, x; c, k", maps, [x, w, start], MULTIPLY_ADD)
    windows = sliding_window_view(x, 7, axis=2)[:, :, ::2, ::3]
    assert_allclose(got, start + np.einsum("gcxk,gfck->gfx", windows, w), atol=1e-5)


def test_a_sum_starts_from_its_output_and_leaves_it_unchanged():
    terms, start = np.arange(1, 9, dtype=np.float32), np.array(10, np.float32)
    assert run_generic("; k", ["k", ""], [terms, start], combine("addf")) == 46
    assert start == 10


def test_a_term_that_ignores_a_loop_counts_for_each_step():
    body = "%s = arith.addf %a, %c : f32\n linalg.yield %s : f32"
    x, zeros = normal(3), np.zeros(3, np.float32)
    assert_allclose(run_generic("i; k", ["i", "k", "i"], [x, normal(5), zeros], body), 5 * x)


@pytest.mark.parametrize(("op", "ufunc"), [("maximumf", np.maximum), ("mulf", np.multiply)])
def test_associative_reductions(op, ufunc):
    x, start = normal(7, 4, 3), normal(4)
    x[2, 1, 0] = np.nan
    got = run_generic("j; i, k", ["i, j, k", "j"], [x, start], combine(op))
    assert_allclose(got, ufunc(start, ufunc.reduce(x, axis=(0, 2))), rtol=1e-5)


def test_a_general_body_keeps_its_order():
    body = """%half = arith.constant 0.5 : f32
        %p = arith.mulf %b, %half : f32
        %s = arith.addf %p, %a : f32
        linalg.yield %s : f32"""
    x, wanted = normal(3, 4, 5), normal(3)
    got = run_generic("i; j, k", ["i, j, k", "i"], [x, wanted], body)
    for column in x.reshape(3, -1).T:
        wanted = wanted * 0.5 + column
    assert_array_equal(got, wanted)


def test_argmax_takes_the_first_of_equals():
    body = """%k = linalg.index 1 : index
        %at = arith.index_cast %k : index to i64
        %top = arith.maximumf %a, %b : f32
        %wins = arith.cmpf ogt, %a, %b : f32
        %best = arith.select %wins, %at, %c : i64
        linalg.yield %top, %best : f32, i64"""
    x = normal(6, 20).round()
    arrays = [x, np.full(6, -np.inf, np.float32), np.zeros(6, np.int64)]
    top, best = run_generic("i; k", ["i, k", "i", "i"], arrays, body, outputs=2)
    assert_array_equal(top, x.max(1))
    assert_array_equal(best, x.argmax(1))


def test_outputs_with_different_maps():
    body = "%s = arith.addf %a, %c : f32\n linalg.yield %a, %s : f32, f32"
    x = normal(3, 4)
    arrays = [x, normal(4, 3), np.zeros(3, np.float32)]
    copy, sums = run_generic("i; k", ["i, k", "k, i", "i"], arrays, body, outputs=2)
    assert_array_equal(copy, x.T)
    assert_allclose(sums, x.sum(1), atol=1e-6)


def test_index_keeps_its_offset_from_chunk_to_chunk():
    body = """%i = linalg.index 0 : index
        %n = arith.index_cast %i : index to i64
        linalg.yield %n : i64"""
    zeros = np.zeros(100_001, np.int64)
    assert_array_equal(run_generic("i", ["i", "i"], [zeros, zeros], body), np.arange(100_001))


@pytest.mark.parametrize(
    ("loops", "maps", "shapes", "move"),
    [
        ("i", ["i floordiv 4, i mod 4", "i"], [(3, 4), (12,)], np.ravel),
        ("i", ["i", "i floordiv 4, i mod 4"], [(12,), (3, 4)], lambda x: x.reshape(3, 4)),
        ("i", ["4 - i", "i"], [(5,), (5,)], np.flip),
        ("i", ["i, i", "i"], [(3, 3), (3,)], np.diag),
        ("i, j, k", ["i, j, k", "k, i, j"], [(2, 3, 4), (4, 2, 3)], lambda x: x.transpose(2, 0, 1)),
        ("i, j", ["i, 0", "i, j"], [(2, 1), (2, 3)], lambda x: x.repeat(3, 1)),
        ("", ["", ""], [(), ()], np.copy),
    ],
)
def test_maps(loops, maps, shapes, move):
    x, out = normal(*shapes[0]), np.zeros(shapes[1], np.float32)
    assert_array_equal(run_generic(loops, maps, [x, out], "linalg.yield %a : f32"), move(x))


def test_overlapping_writes_accumulate():
    x, w = normal(6), normal(3)
    got = run_generic("i; k", ["i", "k", "i + k"], [x, w, np.zeros(8, np.float32)], MULTIPLY_ADD)
    assert_allclose(got, np.convolve(x, w), atol=1e-6)


def test_a_map_may_not_leave_its_operand():
    source = """func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
      %r = linalg.generic {iterator_types = ["parallel"],
          indexing_maps = [affine_map<(i) -> (i + 1)>, affine_map<(i) -> (i)>]}
          ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) {
      ^bb0(%a: f32, %b: f32):
        linalg.yield %a : f32
      } -> tensor<?xf32>
      return %r : tensor<?xf32>
    }"""
    with pytest.raises(AssertionFailed, match="outside an operand"):
        run(source, normal(4))


GATHER = """func.func @f(%table: memref<5xf32>, %ids: memref<4xindex>, %out: memref<4xf32>) {{
  %five = arith.constant 5 : index
  %zero = arith.constant 0.0 : f32
  linalg.generic {{iterator_types = ["parallel"],
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>]}}
      ins(%ids : memref<4xindex>) outs(%out : memref<4xf32>) {{
  ^bb0(%id: index, %old: f32):
    %ok = arith.cmpi ult, %id, %five : index
    {}
    linalg.yield %x : f32
  }}
  return
}}"""


def gather(body):
    table, out = np.arange(1, 6, dtype=np.float32), np.full(4, np.nan, np.float32)
    run(GATHER.format(body), table, np.array([4, -1, 0, 9]), out)
    return out.tolist()


def test_guarded_gathers_touch_only_what_they_may():
    branch = """%x = scf.if %ok -> f32 {
      cf.assert %ok, "never"
      %y = memref.load %table[%id] : memref<5xf32>
      scf.yield %y : f32
    } else {
      scf.yield %zero : f32
    }"""
    assert gather(branch) == [5, 0, 1, 0]
    assert gather("%x = tilewright.load_if %ok, %table[%id] : memref<5xf32>") == [5, 0, 1, 0]


def test_a_stray_gather_and_a_false_assertion_fail():
    load = "%x = memref.load %table[%id] : memref<5xf32>"
    with pytest.raises(AssertionFailed, match="out of range"):
        gather(load)
    with pytest.raises(AssertionFailed, match="bad id"):
        gather(f'cf.assert %ok, "bad id"\n{load}')


def test_a_loop_in_a_body_runs_to_each_points_own_bound():
    loop = """%c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %end = arith.minsi %id, %five : index
    %x = scf.for %k = %c0 to %end step %c1 iter_args(%sum = %zero) -> f32 {
      %y = memref.load %table[%k] : memref<5xf32>
      %next = arith.addf %sum, %y : f32
      scf.yield %next : f32
    }"""
    assert gather(loop) == [10, 0, 0, 15]


def test_a_body_that_stores_runs_point_by_point():
    count = """%c0 = arith.constant 0 : index
    %x = memref.load %table[%c0] : memref<5xf32>
    %twice = arith.addf %x, %x : f32
    memref.store %twice, %table[%c0] : memref<5xf32>"""
    assert gather(count) == [1, 2, 4, 8]


def test_softmax():
    source = """func.func @f(%x: tensor<3x4x5xf32>) -> tensor<3x4x5xf32> {
      %e = tensor.empty() : tensor<3x4x5xf32>
      %r = linalg.softmax dimension(1) ins(%x : tensor<3x4x5xf32>)
          outs(%e : tensor<3x4x5xf32>) -> tensor<3x4x5xf32>
      return %r : tensor<3x4x5xf32>
    }"""
    x = normal(3, 4, 5) + 200
    powers = np.exp(x.astype(float))
    assert_allclose(run(source, x), powers / powers.sum(1, keepdims=True), rtol=1e-5)
