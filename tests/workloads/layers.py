"""A transformer of any depth, as flat MLIR text, for checking how costs grow with a model."""

ROWS, WIDTH = 16, 32
_X, _W, _S = f"tensor<{ROWS}x{WIDTH}xf32>", f"tensor<{WIDTH}x{WIDTH}xf32>", f"tensor<{ROWS}xf32>"
_T, _P = f"tensor<{WIDTH}x{ROWS}xf32>", f"tensor<{ROWS}x{ROWS}xf32>"

_HEAD = f"""\
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
func.func @model(%x0: {_X}, WEIGHTS) -> {_X} {{
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
"""
_LAYER = f"""\
  %es@ = tensor.empty() : {_S}
  %zs@ = linalg.fill ins(%zero : f32) outs(%es@ : {_S}) -> {_S}
  %squares@ = linalg.generic {{indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}}
      ins(%x@ : {_X}) outs(%zs@ : {_S}) {{
  ^bb0(%a: f32, %sum: f32):
    %square = arith.mulf %a, %a : f32
    %next = arith.addf %sum, %square : f32
    linalg.yield %next : f32
  }} -> {_S}
  %e@ = tensor.empty() : {_X}
  %n@ = linalg.generic {{indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}}
      ins(%x@, %squares@ : {_X}, {_S}) outs(%e@ : {_X}) {{
  ^bb0(%a: f32, %sum: f32, %out: f32):
    %safe = arith.addf %sum, %one : f32
    %scale = math.rsqrt %safe : f32
    %scaled = arith.mulf %a, %scale : f32
    linalg.yield %scaled : f32
  }} -> {_X}
  %z@ = linalg.fill ins(%zero : f32) outs(%e@ : {_X}) -> {_X}
  %q@ = linalg.matmul ins(%n@, %wq@ : {_X}, {_W}) outs(%z@ : {_X}) -> {_X}
  %et@ = tensor.empty() : {_T}
  %k@ = linalg.transpose ins(%n@ : {_X}) outs(%et@ : {_T}) permutation = [1, 0]
  %ep@ = tensor.empty() : {_P}
  %zp@ = linalg.fill ins(%zero : f32) outs(%ep@ : {_P}) -> {_P}
  %scores@ = linalg.matmul ins(%q@, %k@ : {_X}, {_T}) outs(%zp@ : {_P}) -> {_P}
  %p@ = linalg.softmax dimension(1) ins(%scores@ : {_P}) outs(%ep@ : {_P}) -> {_P}
  %mixed@ = linalg.matmul ins(%p@, %n@ : {_P}, {_X}) outs(%z@ : {_X}) -> {_X}
  %o@ = linalg.matmul ins(%mixed@, %wo@ : {_X}, {_W}) outs(%z@ : {_X}) -> {_X}
  %t@ = linalg.tanh ins(%o@ : {_X}) outs(%e@ : {_X}) -> {_X}
  %xNEXT = linalg.add ins(%x@, %t@ : {_X}, {_X}) outs(%e@ : {_X}) -> {_X}
"""  # noqa: E501


def transformer(layers):
    """Every argument but the first is a weight."""
    weights = ", ".join(f"%w{kind}{n}: {_W}" for n in range(layers) for kind in "qo")
    body = (_LAYER.replace("@", str(n)).replace("NEXT", str(n + 1)) for n in range(layers))
    return f"{_HEAD.replace('WEIGHTS', weights)}{''.join(body)}  return %x{layers} : {_X}\n}}\n"
