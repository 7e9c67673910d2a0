import json
from pathlib import Path

import pytest

from tests.compiler.running import Program
from tests.compiler.templates.examples import program, run_passes
from tilewright.compiler.driver import plan_functions
from tilewright.compiler.errors import InputError

SQUARE = """
func.func @f(%x: T) -> T {
  %r = linalg.mul ins(%x, %x : T, T) outs(%x : T) -> T
  return %r : T
}"""
INTO_FIRST = """
func.func @f(%y: T, %x: T) {
  linalg.mul ins(%x, %x : T, T) outs(%y : T)
  return
}"""
ROW_SUM = """
func.func @f(%y: memref<?x4xf32>, %x: memref<?x4x?x3xf32>) attributes {OperatorType = "Reduce"} {
  %0 = arith.constant 0.0 : f32
  linalg.fill ins(%0 : f32) outs(%y : memref<?x4xf32>)
  linalg.reduce { arith.addf } ins(%x : memref<?x4x?x3xf32>) outs(%y : memref<?x4xf32>)
      dimensions = [2, 3]
  return
}"""
PIPELINES = ["", "simplify-shape,fold-dimensions,", "linalg-normalize,"]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dumped(source, before=""):
    run_passes(source, before + "dump-shape-info")
    return json.loads(Path("kernel_meta/f_shape_info.json").read_text())


def built(source):
    (plan,) = plan_functions(source, "in.mlir")
    (kernel,) = plan.kernels
    return kernel.shape_info


@pytest.mark.parametrize("before", PIPELINES[:2])
@pytest.mark.parametrize(
    "source",
    [SQUARE.replace("T", "tensor<1x?x1x6xf32>"), INTO_FIRST.replace("T", "memref<1x?x1x6xf32>")],
    ids=["tensor", "memref"],
)
def test_squaring_has_one_record_on_every_path(source, before):
    assert (
        dumped(source, before)
        == built(source)
        == {
            "hostShapes": [["1", "s0", "1", "6"]] * 2,
            "deviceShapes": [["6*s0"]] * 2,
            "runtimeVars": [
                {
                    "prime": 40009,
                    "argIndex": 2,
                    "mapping": "grid",
                    "mapDim": 0,
                    "expr": "6*s0",
                    "mark": "parallel",
                }
            ],
            "SupportInfo": {
                "OperatorType": "elementwise",
                "DynAlgorithm": "none",
                "ReduceSizeStatic": 1,
                "ParallelSizeStatic": 6,
                "EnableAtomic": False,
            },
            "gpuSchedules": {},
        }
    )
    Program(source).check(0).check(5)


@pytest.mark.parametrize("before", PIPELINES)
@pytest.mark.parametrize(
    ("dims", "host", "device"),
    [
        ("?x3x?x", ["s0", "3", "s1"], ["3*s0*s1"]),
        ("?x768x", ["s0", "768"], ["768*s0"]),
        ("1x1x", ["1", "1"], []),
        ("", [], []),
    ],
)
def test_folded_sizes_are_traced_back(dims, host, device, before):
    source = SQUARE.replace("T", f"tensor<{dims}f32>")
    info = dumped(source, before)
    assert (info["hostShapes"], info["deviceShapes"]) == ([host] * 2, [device] * 2)
    assert info == built(source)


def test_the_record_follows_the_passes_that_were_run():
    info = dumped(SQUARE.replace("T", "tensor<1x?x1x6xf32>"), "simplify-shape,")
    assert info["deviceShapes"] == [["s0", "6"]] * 2


def test_a_reduction_lists_its_input_first_and_marks_its_variables():
    info = dumped(ROW_SUM)
    assert info == built(ROW_SUM)
    assert info["hostShapes"] == [["s0", "4", "s1", "3"], ["s0", "4"]]
    assert [tuple(variable.values()) for variable in info["runtimeVars"]] == [
        (40009, 2, "grid", 0, "4*s0", "parallel"),
        (40013, 3, "sequential", 0, "3*s1", "reduction"),
    ]
    assert list(info["SupportInfo"].values()) == ["Reduce", "vectorized", 3, 4, False]
    Program(ROW_SUM).check(3, 5).check(2, 0)


def test_sizes_that_must_agree_share_a_name():
    source = program(m="?", k="?")
    info = dumped(source)
    assert info == built(source)
    assert info["hostShapes"] == [["s0", "s1"], ["s1", "19"], ["s0", "19"], ["s0", "19"]]
    assert list(info["SupportInfo"].values()) == ["matmul", "blocked", 1, 19, False]


def test_a_function_with_its_own_loops_is_unknown():
    source = """func.func @f(%x: memref<1x?xf32>, %v: f32) {
      affine.for %i = 0 to 1 { affine.store %v, %x[0, %i] : memref<1x?xf32> }
      return
    }"""
    for info in (dumped(source), built(source)):
        assert info["hostShapes"] == [["1", "s0"], []]
        assert info["SupportInfo"]["OperatorType"] == "Unknown"


@pytest.mark.parametrize("name", ["x.info", "x", '"elsewhere/x.info"'])
def test_file_name_overrides_the_name_and_the_module_stays(name):
    text = run_passes(program(m=1), f"dump-shape-info{{file-name={name}}}")
    assert text == run_passes(program(m=1), "")
    assert list(map(str, Path().rglob("*.json"))) == ["kernel_meta/x_shape_info.json"]


def test_each_function_gets_a_file_so_one_name_is_refused():
    source = program() + program().replace("@f", "@g")
    with pytest.raises(InputError, match="file-name names one record, but there are 2"):
        run_passes(source, "dump-shape-info{file-name=x.info}")
    run_passes(source, "dump-shape-info")
    assert {x.name for x in Path().rglob("*.json")} == {"f_shape_info.json", "g_shape_info.json"}
