import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects.arith import ConstantOp
from xdsl.dialects.builtin import TensorType

from tilewright.compiler.dtypes import DTYPES, numpy_dtype
from tilewright.compiler.frontend import (
    array_attribute,
    constant_array,
    dtype_of,
    element_type,
    parse_module,
    print_module,
)


def value_of(literal, tail=""):
    """A constant's value, which printing must not change."""
    module = parse_module(f"%0 = arith.constant {literal}\n{tail}", "constant.mlir")
    first, second = (
        constant_array(each.ops.first.value)
        for each in (module, parse_module(print_module(module), "printed.mlir"))
    )
    assert first.tobytes() == second.tobytes()
    return first


def resources(**blobs):
    entries = ", ".join(f'{name}: "0x04000000{a.tobytes().hex()}"' for name, a in blobs.items())
    return f"{{-# dialect_resources: {{ builtin: {{ {entries} }} }} #-}}"


@pytest.mark.parametrize(
    ("literal", "wanted"),
    [
        ("dense<0xFF800000> : tensor<f32>", np.float32(-np.inf)),
        ("dense<[0x7F800000, 0x3F800000, 2.5]> : tensor<3xf32>", np.float32([np.inf, 1, 2.5])),
        ("dense<0xFC00> : vector<2xf16>", np.float16([-np.inf] * 2)),
        ("dense<[0xFF80, 1.5]> : tensor<2xbf16>", np.array([-np.inf, 1.5], ml_dtypes.bfloat16)),
        ("dense<0xFFF0000000000000> : tensor<1xf64>", np.float64([-np.inf])),
        ("dense<0x7FC00123> : tensor<f32>", np.uint32(0x7FC00123).view(np.float32)),
        ("dense<[0.0, -0.0]> : tensor<2xf32>", np.float32([0.0, -0.0])),
        ("dense<[16777216.0, 1.0e-45]> : tensor<2xf32>", np.float32([2**24, 1e-45])),
        ("dense<[[-128], [255]]> : tensor<2x1xi8>", np.int8([[-128], [-1]])),
        ("dense<[true, false]> : tensor<2xi1>", np.array([True, False])),
        ('dense<"0x0501"> : tensor<9xi1>', np.array([1, 0, 1, 0, 0, 0, 0, 0, 1], bool)),
        ('dense<"0x0000803F"> : tensor<2xf32>', np.float32([1, 1])),
        ("dense<> : tensor<0x3xi32>", np.zeros((0, 3), np.int32)),
        ("dense<1.0> : tensor<0xf32>", np.zeros(0, np.float32)),
        ("0xFF800000 : f32", np.float32(-np.inf)),
        ("-0.0 : f16", np.float16(-0.0)),
        ("0.1 : f64", np.float64(0.1)),
        ("-1 : index", np.int64(-1)),
        ("200 : i8", np.int8(-56)),
        ("true", np.True_),
    ],
)
def test_known_values(literal, wanted):
    found = value_of(literal)
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    assert found.tobytes() == wanted.tobytes()


def test_two_files_may_give_one_resource_name_different_data():
    for weights in np.float32([[1, 2, 3], [4, 5, 6]]):
        found = value_of("dense_resource<w> : tensor<3xf32>", resources(w=weights))
        np.testing.assert_array_equal(found, weights)


def test_a_global_may_hold_a_resource():
    source = "memref.global constant @g : memref<2xi16> = dense_resource<w>\n"
    module = parse_module(source + resources(w=np.int16([7, -8])), "global.mlir")
    assert constant_array(module.ops.first.initial_value).tolist() == [7, -8]


def test_a_vast_splat_takes_no_memory():
    module = parse_module("%0 = arith.constant dense<2.0> : tensor<99999x99999xf32>", "a.mlir")
    found = constant_array(module.ops.first.value)
    assert (found.strides, found[-1, -1]) == ((0, 0), 2.0)
    assert "dense<2.000000e+00>" in print_module(module)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("count", [90, 5000])
def test_arrays_keep_their_bits_through_text(dtype, count):
    bits = np.random.default_rng(count).bytes(count * numpy_dtype(dtype).itemsize)
    array = np.frombuffer(bits, numpy_dtype(dtype)).reshape(-1, 10)
    array = array.view(np.uint8) % 2 == 1 if dtype == "i1" else array
    type = TensorType(element_type(dtype), array.shape)
    op = ConstantOp(array_attribute(array, type))
    assert dtype_of(type) == dtype
    assert value_of(print_module(op).partition("constant")[2]).tobytes() == array.tobytes()


def test_signed_and_unsigned_types_are_their_bits():
    assert value_of("dense<[200, 1]> : tensor<2xui8>").tolist() == [-56, 1]
    assert value_of("dense<-3> : tensor<si64>").dtype == np.int64
