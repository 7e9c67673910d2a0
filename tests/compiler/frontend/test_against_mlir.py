"""Real MLIR, through torch-mlir, as the judge of our syntax and of what the named ops mean."""

from pathlib import Path

import pytest

from tilewright.compiler.dialects.linalg import NAMED_OPS, GenericOp, StructuredOp
from tilewright.compiler.dialects.linalg.forms import Einsum, Pointwise
from tilewright.compiler.dialects.linalg.scalars import arity
from tilewright.compiler.errors import InputError
from tilewright.compiler.frontend import parse_module, print_module

pytestmark = pytest.mark.slow
CORPUS = sorted(Path(__file__).with_name("corpus").glob("*.mlir"))


@pytest.fixture(scope="module")
def mlir():
    """Parses text with MLIR, runs a pipeline on it, and prints it with the given options."""
    ir = pytest.importorskip("torch_mlir.ir")
    manager = pytest.importorskip("torch_mlir.passmanager").PassManager

    def reprint(text, pipeline="builtin.module()", **options):
        with ir.Context():
            module = ir.Module.parse(text)
            manager.parse(pipeline).run(module.operation)
            return module.operation.get_asm(**options)

    reprint.refusal = ir.MLIRError
    return reprint


@pytest.mark.parametrize("path", CORPUS, ids=lambda path: path.stem)
@pytest.mark.parametrize("generic", [False, True])
def test_what_mlir_prints_survives_our_reading_and_printing(mlir, path, generic):
    theirs = mlir(path.read_text("utf-8"), print_generic_op_form=generic, enable_debug_info=True)
    assert mlir(print_module(parse_module(theirs, path.name))) == mlir(theirs)


def named_op_text(name, source, target):
    form = NAMED_OPS[name].FORM
    attributes = ""
    if isinstance(form, Einsum):
        first, second, output = form.subscripts.replace("->", ",").split(",")
        types = [f"tensor<{'?x' * len(word)}{source}>" for word in (first, second)]
        types += ["i32"] * (form.input_count(None) - 2) + [f"tensor<{'?x' * len(output)}{target}>"]
        if (count := sum(map(str.isupper, form.loops))) and len(first) > count:
            strides, dilations = [2, 3, 4][:count], [5, 6, 7][:count]
            type = f"tensor<{count}xi64>"
            attributes = f"{{strides = dense<{strides}> : {type}, "
            attributes += f"dilations = dense<{dilations}> : {type}}}"
    else:
        types = [f"tensor<?x?x{target}>"] * (arity(form.function) + 1)
        types[0] = "tensor<?x?xi1>" if form.function == "select" else types[0]
    names = [f"%a{position}" for position in range(len(types))]
    arguments = ", ".join(map(": ".join, zip(names, types, strict=True)))
    return f"""func.func @f({arguments}) -> {types[-1]} {{
      %0 = {name} {attributes} ins({", ".join(names[:-1])} : {", ".join(types[:-1])})
          outs({names[-1]} : {types[-1]}) -> {types[-1]}
      return %0 : {types[-1]}
    }}"""


def meaning(text):
    (op,) = (op for op in parse_module(text, "op.mlir").walk() if isinstance(op, StructuredOp))
    block = op.body.block

    def tree(value):
        if value in block.args:
            return value.index
        return getattr(value.owner, "value", value.owner.name), [*map(tree, value.owner.operands)]

    return op.maps, op.iterators, tree(block.last_op.operands[0])


def test_named_ops_mean_what_mlir_generalizes_them_to(mlir):
    generalize = "builtin.module(func.func(linalg-generalize-named-ops))"
    compared = set()
    for name, op_type in NAMED_OPS.items():
        form = op_type.FORM
        if not isinstance(form, Einsum) and not (isinstance(form, Pointwise) and form.function):
            continue
        for source, target in [("f16", "f32"), ("i8", "i32"), ("i8", "f32")]:
            if "abs" in name and target == "i32":
                continue
            text = named_op_text(name, source, target)
            try:
                ours = meaning(text)
                generic = mlir(text, generalize)
            except (InputError, mlir.refusal):
                continue  # Not defined on these types, or not in this release of MLIR.
            assert GenericOp.name in generic
            assert ours == meaning(generic), name
            compared.add(name)
    assert len(compared) > 70
