"""Programs whose every stage has a generated GPU schedule, on the emulator or on a real GPU."""

import numpy as np
import pytest

from tests.compiler.running import Program, default
from tests.cuda.emulator import Emulated
from tests.cuda.hardware import run_on_gpu
from tilewright.compiler.cuda.spaces.generated import GeneratedSchedules
from tilewright.compiler.frontend import parse_module
from tilewright.compiler.graph import signature
from tilewright.compiler.graph.read import read_graph
from tilewright.compiler.graph.rows import kernel_stages
from tilewright.compiler.records import Point, Variant
from tilewright.compiler.space import Space
from tilewright.compiler.spaces.families import make_family
from tilewright.compiler.spaces.problem import Problem
from tilewright.compiler.targets import resolve_target

HOPPER = resolve_target("cuda:sm_90")
_LARGEST_COPY = 2**28


def problem_of(kernel, target=HOPPER):
    """None for a kernel with loops of its own."""
    (function,) = signature.public_functions(parse_module(kernel.text, kernel.name))
    if signature.OPAQUE in function.attributes:
        return None
    return Problem(kernel, kernel_stages(read_graph(function)), target)


def with_knobs(**knobs):
    """A chooser that changes these knobs of the default."""

    def choose(space):
        (family,) = space.families
        changed = {**family.starts[0], **knobs}
        assert knobs.keys() <= family.choices.keys() and not family.violation(changed)
        return family.variant(family.point(changed))

    return choose


def with_steps(*steps):
    def choose(space):
        return Variant(space.default.kernel_id, space.default.target_id, None, (), steps, Point(""))

    return choose


class Generated(Program):
    """Printed, and not yet compiled."""

    target = "cuda:sm_90"

    def __init__(self, source, choose=default, **options):
        self.programs = {}
        super().__init__(source, choose, target=resolve_target(self.target), **options)

    def space(self, kernel, target, template_path):
        if not (problem := problem_of(kernel, target)):
            return super().space(kernel, target, template_path)
        loops = GeneratedSchedules(problem)
        parts = loops.choices, loops.starts, loops.steps, loops.violation
        return Space((make_family(problem, "loops", *parts),))

    def compile(self, compiler, kernel, target):
        self.programs[kernel] = compiler.gpu_program(kernel, target, self.variants[kernel])
        return self.programs[kernel].binary

    @property
    def launches(self):
        return [launch for binary in self.binaries.values() for launch in binary.launches]

    def describe(self):
        return "\n".join(f"{x.name}: {variant.schedule}" for x, variant in self.variants.items())


class OnEmulator(Generated):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self._loaded = {kernel: Emulated(x.text) for kernel, x in self.programs.items()}

    def run(self, kernel, arrays, sizes):
        buffers = [*_operands(kernel, arrays, sizes), *arrays[-2:]]
        loaded, launches = self._loaded[kernel], self.binaries[kernel].launches
        addresses = [buffer.ctypes.data for buffer in buffers]
        is_in_place = len(set(addresses)) < len(addresses)
        if is_in_place or any(buffer.nbytes > _LARGEST_COPY for buffer in buffers):
            return loaded.run_at(launches, addresses, sizes)
        return loaded.run(launches, buffers, sizes)


class OnGpu(Generated):
    target = "cuda"
    compile = Program.compile

    def run(self, kernel, arrays, sizes):
        return run_on_gpu(self.binaries[kernel], _operands(kernel, arrays, sizes), sizes)


def _operands(kernel, arrays, sizes):
    return [
        array.reshape(-1).view(np.uint8)[: operand.array.bytes.evaluate(sizes)]
        for array, operand in zip(arrays, kernel.operands, strict=False)
    ]


def devices(*, is_slow=False):
    """Parameters that run a test on the emulator and, with `-m gpu`, on the GPU."""
    return [
        pytest.param(OnEmulator, id="emulator", marks=pytest.mark.slow if is_slow else ()),
        pytest.param(OnGpu, id="gpu", marks=pytest.mark.gpu),
    ]
