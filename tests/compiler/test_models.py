"""Exported models, built with no tuning."""

from random import Random

import pytest

from tests.compiler.running import MODELS, Program, random_variant
from tilewright.compiler.driver import plan_functions
from tilewright.compiler.records import Numerics

NAMES = sorted(path.stem for path in MODELS.glob("*.mlir"))
OTHER_SIZES = {
    "linear_gelu_dynamic": [(0,), (1,), (7,), (100,)],
    "dynamic_encoder": [(1, 1), (7, 5), (3, 100)],  # at 0, the exporter's reshapes divide by zero
}


def source(name):
    return (MODELS / f"{name}.mlir").read_text()


def operators(name):
    (plan,) = plan_functions(source(name), name)
    return [call.kernels[0].operator for call in plan.calls if not call.at_bind]


@pytest.mark.parametrize("name", NAMES)
def test_matches_the_reference(name):
    program = Program(source(name)).check()
    for sizes in OTHER_SIZES.get(name, ()):
        program.check(*sizes)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_with_constant_weights_and_any_schedule(name):
    (plan,) = plan_functions(source(name), name)
    weights = range(1, len(plan.arguments))
    Program(source(name), random_variant(Random(name)), constant_args=weights).check()


@pytest.mark.parametrize("name", ["softmax", "layer_norm"])
def test_a_normalisation_is_one_kernel(name):
    assert operators(name) == ["reduction"]


def test_an_rms_norm_is_one_kernel():
    assert [kind for kind in operators("llama_ffn") if kind != "matmul"] == ["reduction"]


@pytest.mark.parametrize("name", ["attention", "causal_attention", "dynamic_encoder"])
def test_attention_is_one_kernel(name):
    assert operators(name).count("attention") == 1


def test_the_exporters_f64_is_kept_unless_it_is_narrowed():
    kept, narrowed = (
        Program(source("layer_norm"), numerics=Numerics(narrow_f64=narrow)).check()
        for narrow in (False, True)
    )
    assert "f64" in kept.plan.kernels[0].text
    assert "f64" not in narrowed.plan.kernels[0].text
