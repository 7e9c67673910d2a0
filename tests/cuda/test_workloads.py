"""Every workload compiles for both generations of GPU, on a machine that has neither."""

import pytest

from tests.compiler.running import MODELS
from tilewright.compiler.driver import VariantCompiler, plan_functions, search_space
from tilewright.compiler.targets import resolve_target


@pytest.mark.parametrize("file", sorted(MODELS.glob("*.mlir")), ids=lambda file: file.stem)
def test_nvrtc_compiles_the_default_variants(file):
    (plan,), compiler = plan_functions(file.read_text(), file.name), VariantCompiler()
    for target in map(resolve_target, ("cuda:sm_80", "cuda:sm_90")):
        for kernel in plan.kernels:
            binary = compiler.compile(kernel, target, search_space(kernel, target).default)
            assert binary.code.startswith(b"\x7fELF") and binary.launches
