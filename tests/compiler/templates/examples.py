"""Programs for the five templated ops, and templates such as a user would write for them."""

from tilewright.compiler.driver import compile_text
from tilewright.compiler.llvm.targets import resolve_target

# The subscripts of A, B and C, a letter each.
OPS = {
    "matmul": ("mk", "kn", "mn"),
    "matmul_transpose_b": ("mk", "nk", "mn"),
    "batch_matmul": ("amk", "akn", "amn"),
    "batch_matmul_4d": ("abmk", "abkn", "abmn"),
    "batch_matmul_4d_transpose_b": ("abmk", "abnk", "abmn"),
}
SIZES = {"a": 2, "b": 3, "m": 5, "n": 19, "k": 6}
F32 = ("f32", "f32", "f32")
FUSED = """
func.func @f(%x: tensor<?x6xf32>, %w: tensor<19x6xf32>, %bias: tensor<19xf32>)
    -> tensor<?x19xf32> {
  %0 = arith.constant 0 : index
  %rows = tensor.dim %x, %0 : tensor<?x6xf32>
  %a = linalg.abs ins(%x : tensor<?x6xf32>) outs(%x : tensor<?x6xf32>) -> tensor<?x6xf32>
  %e = tensor.empty() : tensor<6x19xf32>
  %b = linalg.transpose ins(%w : tensor<19x6xf32>) outs(%e : tensor<6x19xf32>) permutation = [1, 0]
  %o = tensor.empty(%rows) : tensor<?x19xf32>
  %c = linalg.broadcast ins(%bias : tensor<19xf32>) outs(%o : tensor<?x19xf32>) dimensions = [0]
  %p = linalg.matmul ins(%a, %b : tensor<?x6xf32>, tensor<6x19xf32>)
      outs(%c : tensor<?x19xf32>) -> tensor<?x19xf32>
  %r = linalg.square ins(%p : tensor<?x19xf32>) outs(%o : tensor<?x19xf32>) -> tensor<?x19xf32>
  return %r : tensor<?x19xf32>
}"""


def run_passes(source, passes, *, path=(), remarks=None):
    remark = ([] if remarks is None else remarks).append
    target = resolve_target("cpu", 1)
    return compile_text(source, "in.mlir", target, passes=passes, template_path=path, remark=remark)


def operand_types(op, dtypes, kind, sizes):
    return [
        f"{kind}<{''.join(f'{sizes[x]}x' for x in letters)}{dtype}>"
        for letters, dtype in zip(OPS[op], dtypes, strict=True)
    ]


def multiply_add(dtypes, add="add"):
    """`%sum` from `%x`, `%y` and `%z`."""
    narrow, _, wide = dtypes
    is_integer = wide.startswith("i")
    suffix, widen = ("i", "extsi") if is_integer else ("f", "extf")
    casts = "".join(f"%{x}w = arith.{widen} %{x} : {narrow} to {wide}\n" for x in "xy")
    casts, factors = ("", "%x, %y") if narrow == wide else (casts, "%xw, %yw")
    return f"""{casts}%product = arith.mul{suffix} {factors} : {wide}
        %sum = arith.{add}{suffix} %z, %product : {wide}"""


def program(op="matmul", dtypes=F32, kind="tensor", *, generic=False, **sizes):
    a, b, c = operand_types(op, dtypes, kind, SIZES | sizes)
    text = f"linalg.{op} ins(%A, %B : {a}, {b}) outs(%C : {c})"
    if generic:
        loops = "k" + OPS[op][2]  # not the usual order
        maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(x)})>" for x in OPS[op])
        kinds = '"reduction"' + ', "parallel"' * len(OPS[op][2])
        text = f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
            ins(%A, %B : {a}, {b}) outs(%C : {c}) {{
          ^bb0(%x: {dtypes[0]}, %y: {dtypes[1]}, %z: {dtypes[2]}):
            {multiply_add(dtypes)}
            linalg.yield %sum : {dtypes[2]}
          }}"""
    head = f"func.func @f(%A: {a}, %B: {b}, %C: {c})"
    if kind == "memref":
        return f"{head} {{\n  {text}\n  return\n}}"
    return f"{head} -> {c} {{\n  %r = {text} -> {c}\n  return %r : {c}\n}}"


def whole_op(op="matmul", dtypes=F32, *, header="", add="add"):
    """Plain loops. With `add="sub"` it is wrong, which shows that it ran."""
    a, b, c = operand_types(op, dtypes, "memref", dict.fromkeys(SIZES, "?"))
    at_a, at_b, at_c = (", ".join(f"%i{x}" for x in letters) for letters in OPS[op])
    loops = OPS[op][2] + "k"
    return f"""{header}
func.func @mine(%A: {a}, %B: {b}, %C: {c}, {", ".join(f"%{x}: index" for x in loops)}) {{
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  {" ".join(f"scf.for %i{x} = %0 to %{x} step %1 {{" for x in loops)}
    %x = memref.load %A[{at_a}] : {a}
    %y = memref.load %B[{at_b}] : {b}
    %z = memref.load %C[{at_c}] : {c}
    {multiply_add(dtypes, add)}
    memref.store %sum, %C[{at_c}] : {c}
  {"}" * len(loops)}
  return
}}
"""


TILE = """// @knob width = 8, 4
{% set M, V = "memref<?x?xf32>", "vector<%dxf32>" | format(width) %}
func.func @row(%A: {{ M }}, %B: {{ M }}, %C: {{ M }}, %m: index, %n: index, %k: index)
    attributes {tilewright.tile = array<i64: 1, {{ width }}>} {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %start = tilewright.read %C[%0, %0] along 1 : {{ M }}, {{ V }}
  %total = scf.for %p = %0 to %k step %1 iter_args(%sum = %start) -> ({{ V }}) {
    %x = tilewright.read %A[%0, %p] : {{ M }}, f32
    %a = vector.broadcast %x : f32 to {{ V }}
    %b = tilewright.read %B[%p, %0] along 1 : {{ M }}, {{ V }}
    %next = vector.fma %a, %b, %sum : {{ V }}
    scf.yield %next : {{ V }}
  } {tilewright.reduction}
  tilewright.write %total, %C[%0, %0] along 1 : {{ M }}, {{ V }}
  return
}
"""


def install(folder, text, op="matmul", dtypes=F32, flavour=".mine"):
    """Put a template in `folder`, and give the template path."""
    folder.mkdir(exist_ok=True)
    (folder / f"{'_'.join([op, *dtypes])}{flavour}.mlir").write_text(text)
    return [folder]


def mine(**knobs):
    """A chooser of the user's template. Kernels with no template take their default."""

    def choose(space):
        if not space.default.template:
            return space.default
        (family,) = (family for family in space.families if family.name.endswith(".mine"))
        return family.variant(family.point({**family.starts[0], **knobs}))

    return choose
