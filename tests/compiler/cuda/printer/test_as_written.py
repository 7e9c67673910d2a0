"""Functions with loops of their own, through the whole compiler."""

import numpy as np
import pytest

from tests.compiler.cuda.printer.harness import on_each_machine
from tests.cuda.emulator import Emulated
from tests.cuda.hardware import run_on_gpu
from tilewright.compiler.driver import VariantCompiler, plan_functions, search_space
from tilewright.compiler.targets import resolve_target

# Scales `%a` into a temporary, sums that in order, and adds the reversed temporary to the sum.
THREE_PHASES = """
func.func @f(%a: memref<?xf32>, %scale: f32, %out: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %n = memref.dim %a, %c0 : memref<?xf32>
  %scaled = memref.alloc(%n) : memref<?xf32>
  %total = memref.alloc() : memref<f32>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %x = memref.load %a[%i] : memref<?xf32>
    %y = arith.mulf %x, %scale : f32
    memref.store %y, %scaled[%i] : memref<?xf32>
    scf.reduce
  }
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%before = %zero) -> f32 {
    %x = memref.load %scaled[%i] : memref<?xf32>
    %after = arith.addf %before, %x : f32
    scf.yield %after : f32
  }
  memref.store %sum, %total[] : memref<f32>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %x = affine.load %scaled[symbol(%n) - 1 - %i] : memref<?xf32>
    %base = memref.load %total[] : memref<f32>
    %y = arith.addf %x, %base : f32
    memref.store %y, %out[%i] : memref<?xf32>
    scf.reduce
  }
  memref.dealloc %scaled : memref<?xf32>
  return
}"""


@on_each_machine
@pytest.mark.parametrize(("base", "threads"), [("%base", [128, 1, 128]), ("%sum", [1])])
def test_phases_are_launched_apart_unless_a_value_joins_them(machine, base, threads):
    source = THREE_PHASES.replace("%x, %base", f"%x, {base}")
    (plan,) = plan_functions(source, "test.mlir", sizes={"s0": [300], "s1": [300]})
    kernel, target = (
        plan.calls[0].kernels[0],
        resolve_target("cuda" if machine == "gpu" else "cuda:sm_80"),
    )
    variant, compiler = search_space(kernel, target).default, VariantCompiler()
    binary, sizes = compiler.compile(kernel, target, variant), (300, 300)
    assert [launch.threads for launch in binary.launches] == threads
    assert binary.scratch_bytes.evaluate(sizes) == 1216 + 64

    a, out = np.arange(300, dtype=np.float32), np.zeros(300, np.float32)
    arrays = [a, np.array(2, np.float32), out]
    if machine == "gpu":
        assert run_on_gpu(binary, arrays, sizes) == 0
    else:
        emulated = Emulated(compiler.gpu_program(kernel, target, variant).text)
        assert (
            emulated.run(binary.launches, [*arrays, np.empty(1280, "u1"), np.empty(0)], sizes) == 0
        )
    assert (out == 2 * a[::-1] + 2 * a.sum()).all()
