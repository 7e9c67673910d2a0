import pytest

from tilewright.compiler.dialects.linalg import StructuredOp, TemplateOp
from tilewright.compiler.frontend import parse_module, print_module

UNSIGNED = "{cast = #linalg.type_fn<cast_unsigned>}"
MAXIMUM = "{fun = #linalg.binary_fn<max_signed>}"


def structured(name, *types, tail=""):
    names = [f"%a{position}" for position in range(len(types))]
    source = f"""func.func @f({", ".join(map(": ".join, zip(names, types, strict=True)))}) {{
      linalg.{name} ins({", ".join(names[:-1])} : {", ".join(types[:-1])})
          outs({names[-1]} : {types[-1]}) {tail}
      return
    }}"""
    module = parse_module(print_module(parse_module(source, "op.mlir")), "printed.mlir")
    return next(op for op in module.walk() if isinstance(op, StructuredOp))


def body_of(op):
    return " ".join(inner.name.partition(".")[2] for inner in op.body.ops)


@pytest.mark.parametrize(
    ("name", "source", "target", "body"),
    [
        ("matmul", "i8", "i32", "extsi extsi muli addi yield"),
        (f"matmul {UNSIGNED}", "i8", "f32", "uitofp uitofp mulf addf yield"),
        ("matmul_transpose_b", "bf16", "f32", "extf extf mulf addf yield"),
        ("matmul_transpose_a", "i1", "i1", "andi ori yield"),
        (f"elemwise_binary {MAXIMUM}", "f64", "f32", "truncf truncf maximumf yield"),
    ],
)
def test_operands_are_cast_to_the_output_type(name, source, target, body):
    op = structured(name, *(f"memref<2x2x{type}>" for type in (source, source, target)))
    assert body_of(op) == body


def test_the_four_dimensional_matmul():
    shapes = ("2x3x4x6", "2x3x5x6", "2x3x4x5")
    op = structured("batch_matmul_4d_transpose_b", *(f"memref<{s}xf32>" for s in shapes))
    assert op.static_extents == (2, 3, 4, 5, 6)
    assert op.iterators == ("parallel",) * 4 + ("reduction",)


def test_strides_and_dilations_enter_the_map():
    steps = "{strides = dense<[2, 3]> : tensor<2xi64>, dilations = dense<5> : vector<2xi64>}"
    op = structured(f"conv_2d_nchw_fchw {steps}", *["memref<?x?x?x?xf32>"] * 3)
    assert op.maps[0].eval((0, 0, 10, 100, 7, 1, 2), ()) == (0, 7, 25, 310)


def test_a_transpose_lists_the_source_of_each_dimension():
    types = ("memref<2x3x4xf32>", "memref<3x4x2xf32>")
    op = structured("transpose", *types, tail="permutation = [1, 2, 0]")
    assert op.maps[0].eval((3, 4, 2), ()) == (2, 3, 4)


def test_the_short_reduce_takes_the_running_value_first():
    op = structured(
        "reduce { arith.subf }", "memref<4xf32>", "memref<f32>", tail="dimensions = [0]"
    )
    assert [value.index for value in op.body.ops.first.operands] == [1, 0]


def test_an_older_map_gains_an_argument_for_its_output():
    op = structured("map", *["memref<4xf32>"] * 2, tail="(%x: f32) { linalg.yield %x : f32 }")
    assert len(op.body.block.args) == 2


def test_a_template_op_keeps_its_symbol():
    loops = "indexing_maps = [affine_map<() -> ()>, affine_map<() -> ()>], iterator_types = []"
    op = structured(
        f'template {{{loops}, template = @"my tile"}}',
        *["memref<f32>"] * 2,
        tail="{ ^bb0(%x: f32, %y: f32): linalg.yield %x : f32 }",
    )
    assert isinstance(op, TemplateOp)
    assert op.clone().template == "my tile"
