import numpy as np
import pytest

from tests.compiler.running import Program
from tests.compiler.templates.examples import OPS, TILE, install, program, run_passes, whole_op
from tilewright.compiler.dialects.linalg import StructuredOp
from tilewright.compiler.errors import InputError
from tilewright.compiler.frontend import parse_module

TYPES = [("f32",) * 3, ("f16", "f16", "f32"), ("bf16", "bf16", "f32"), ("i8", "i8", "i32")]


def templated(source, path=(), remarks=None):
    return run_passes(source, "linalg-templated", path=path, remarks=remarks)


def structured(text):
    return [op for op in parse_module(text, "x").walk() if isinstance(op, StructuredOp)]


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("dtypes", TYPES, ids="_".join)
def test_each_op_has_a_built_in_template_that_runs(op, dtypes):
    turn = TYPES.index(dtypes) + list(OPS).index(op)
    source = program(op, dtypes, ("tensor", "memref")[turn % 2], generic=turn % 4 >= 2)
    text = templated(source)
    (before,), (after,) = structured(source), structured(text)
    assert after.name == "linalg.template"
    assert (after.maps, after.iterators) == (before.maps, before.iterators)
    assert after.body.is_structurally_equivalent(before.body)
    assert f'tilewright.form = "{op}"' in text
    Program(text).check()


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("kind", ["tensor", "memref"])
def test_the_users_template_comes_first_and_its_output_runs(tmp_path, op, kind):
    path = install(tmp_path, whole_op(op), op, flavour="")
    text = templated(program(op, kind=kind, generic=kind == "memref", m="?"), path)
    assert "template = @mine_0" in text
    Program(text).check(7).check(0)


def test_the_template_is_what_runs_and_the_first_folder_wins(tmp_path):
    path = install(tmp_path / "a", whole_op(add="sub"), flavour="")
    path += install(tmp_path / "b", whole_op(), flavour="")
    a, b, c = (np.ones(shape, np.float32) for shape in [(5, 6), (6, 19), (5, 19)])
    (result,) = Program(templated(program(), path))(a, b, c)
    np.testing.assert_array_equal(result, c - a @ b)


@pytest.mark.parametrize("template", [whole_op(), TILE], ids=["whole", "tile"])
@pytest.mark.parametrize("sizes", [(1, 1, 6), (1, 9, 6), (9, 1, 6), (3, 4, 1), (3, 4, 0)])
def test_degenerate_sizes_run(tmp_path, template, sizes):
    source = program(**dict(zip("mnk", sizes, strict=True)))
    Program(templated(source, install(tmp_path, template))).check()


def test_indexing_maps_are_recognised():
    maps = ", ".join(f"affine_map<(m, n, k) -> ({x})>" for x in ("m, k", "n, k", "m, n"))
    source = program("matmul_transpose_b").replace("_transpose_b", f" indexing_maps = [{maps}]")
    assert 'tilewright.form = "matmul_transpose_b"' in templated(source)


@pytest.mark.parametrize(
    ("old", "new"),
    [("addf", "subf"), ("%x, %y", "%x, %x"), ("-> (m, k)", "-> (k, m)"), ("extf", "extf")],
)
def test_lookalikes_are_left_alone(old, new):
    source = program(generic=True, m=6).replace(old, new)
    if old == new:  # unsigned widening is another product
        source = program(dtypes=TYPES[3], generic=True).replace("extsi", "extui")
    remarks = []
    assert "linalg.template" not in templated(source, remarks=remarks)
    assert not remarks


def test_clones_get_unused_names_and_a_second_run_changes_nothing(tmp_path):
    inner = "linalg.matmul ins(%A, %B : T, T) outs(%C : T)"
    template = f"func.func @mine(%A: T, %B: T, %C: T) {{\n{inner}\nreturn\n}}"
    template += "\nfunc.func @second() { return }"
    path = install(tmp_path, template.replace("T", "memref<?x?xf32>"))
    source = program().replace("@f", "@mine_0") + program(m=2)
    text = templated(source, path)
    assert [op.template for op in structured(text)[:2]] == ["mine_1", "mine_2"]
    assert "@second" not in text
    assert text == templated(source, path) == templated(text, path)
    Program(templated(program(), path)).check()


def test_with_no_template_the_op_stays_and_a_remark_names_the_file():
    remarks = []
    text = templated(program(dtypes=("i16",) * 3), remarks=remarks)
    assert [op.name for op in structured(text)] == ["linalg.matmul"]
    assert remarks == [
        "in.mlir:2: no template matmul_i16_i16_i16.mlir on the template path, so the op stays"
    ]
    Program(text).check()


@pytest.mark.parametrize("template", [whole_op(), TILE], ids=["whole", "tile"])
def test_a_templated_op_among_the_users_own_loops_runs(tmp_path, template):
    source = (
        program(kind="memref")
        .replace("  linalg", "  affine.for %twice = 0 to 2 {\n  linalg")
        .replace("  return", "  }\n  return")
    )
    Program(templated(source, install(tmp_path, template))).check()


def test_the_first_legal_knobs_are_taken_or_the_constraint_is_named(tmp_path):
    path = install(tmp_path, TILE + "// @require width <= n")
    assert "array<i64: 1, 4>" in templated(program(n=5), path)
    with pytest.raises(InputError, match=r"in.mlir:2: no setting .* requires width <= n"):
        templated(program(n=3), path)


def test_a_template_op_must_name_a_template():
    text = templated(program())
    with pytest.raises(InputError, match="@absent is not defined"):
        Program(text.replace("template = @outer_0", "template = @absent"))
