"""Small programs for each form of launch."""

from tests.compiler.programs import Function
from tests.compiler.running import MODELS

ADD = "%r = arith.addf %out, %a : f32"


def softmax(shape, dtype="f32", dimension=-1):
    function = Function()
    x = function.argument(dtype, shape)
    return function.text(function.named(f"softmax dimension({dimension % len(shape)})", [x], x))


def layer_norm(rows, columns):
    """As torch-mlir writes it, with a variance in f64."""
    source = (MODELS / "layer_norm.mlir").read_text()
    for old, new in [("4096", "ROWS"), ("7.680000e+02", f"{columns}.0"), ("768", str(columns))]:
        source = source.replace(old, new)
    return source.replace("ROWS", str(rows))


def rms_norm(rows, columns):
    function = Function()
    x, weights = function.argument("f32", [rows, columns]), function.argument("f32", [columns])
    square = "%p = arith.mulf %a, %a : f32\n%r = arith.addf %out, %p : f32"
    sums = function.generic("ij->i", [x], function.filled(0, "f32", [rows]), square)
    root = "%e = arith.constant 0.5 : f32\n%s = arith.addf %a, %e : f32\n%r = math.rsqrt %s : f32"
    scale = "%p = arith.mulf %a, %b : f32\n%r = arith.mulf %p, %c : f32"
    inputs = [x, function.map(root, sums), weights]
    return function.text(function.generic("ij,i,j->ij", inputs, x, scale))


def share_of_row_sum(rows, columns):
    function = Function()
    x = function.argument("f32", [rows, columns])
    sums = function.generic("ij->i", [x], function.filled(0, "f32", [rows]), ADD)
    return function.text(function.generic("ij,i->ij", [x, sums], x, "%r = arith.divf %a, %b : f32"))


def reduction(einsum, shape, op="addf", dtype="f32", container="tensor"):
    """From a start that is an argument, and in place if that is a memref."""
    function, (axes, kept) = Function(), einsum.split("->")
    x = function.argument(dtype, shape, container)
    start = function.argument(dtype, [shape[axes.index(axis)] for axis in kept], container)
    result = function.generic(einsum, [x], start, f"%r = arith.{op} %out, %a : {dtype}")
    return function.text(*[result] * (container == "tensor"))


def sum_and_maximum(rows, columns):
    x, row = f"tensor<{rows}x{columns}xf32>", f"tensor<{rows}xf32>"
    return f"""func.func @f(%x: {x}, %s: {row}, %m: {row}) -> ({row}, {row}) {{
      %r:2 = linalg.reduce ins(%x, %x : {x}, {x}) outs(%s, %m : {row}, {row}) dimensions = [1]
        (%a: f32, %b: f32, %sum: f32, %top: f32) {{
          %u = arith.addf %a, %sum : f32
          %v = arith.maximumf %b, %top : f32
          linalg.yield %u, %v : f32, f32
        }}
      return %r#0, %r#1 : {row}, {row}
    }}"""


def add_bias(shape, dtype="f32", container="tensor"):
    function = Function()
    x, bias = (function.argument(dtype, part, container) for part in (shape, shape[1:]))
    result = function.generic("ij,j->ij", [x, bias], x, f"%r = arith.addf %a, %b : {dtype}")
    return function.text(*[result] * (container == "tensor"))


def transpose(shape, order=(1, 0), dtype="f32"):
    function = Function()
    return function.text(function.transpose(function.argument(dtype, shape), order))


def padded_window(name, channels=8):
    """A 3x3 pooling or depthwise convolution, with the channels last."""
    function = Function()
    x = function.pad(function.argument("f32", [2, 9, 11, channels]), [0, 1, 1, 0], [0, 1, 1, 0], 0)
    extents = {"n": 2, "h": 9, "w": 11, "c": channels, "H": 3, "W": 3}

    def output(shape):
        return function.filled(0, "f32", shape)

    return function.text(function.reducing_op(name, x, extents, output, [1, 1], [1, 1]))
