"""Giving every kernel of a build a variant, and every variant its machine code."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

from tilewright.compiler.driver import VariantCompiler, search_space
from tilewright.compiler.records import Binary, Kernel, Target, Variant
from tilewright.orchestrator.library.child import in_child
from tilewright.orchestrator.library.records import Build, Choice

# Starting a process and importing the compiler takes as long as compiling about this many.
_KERNELS_PER_PROCESS = 6
_MAX_PROCESSES = 8  # each holds its own xDSL and LLVM in memory
_SECONDS_PER_KERNEL = 120

_Job = tuple[Kernel, Variant]


def with_all_choices(build: Build) -> Build:
    """The build with a choice for each kernel that it launches, and for no other."""
    choices = {}
    for kernel in dict.fromkeys(build.launched_kernels()):
        if kernel.id in build.choices:
            choices[kernel.id] = build.choices[kernel.id]
        else:
            default = search_space(kernel, build.target, build.template_path).default
            choices[kernel.id] = Choice(default, checked=False, evidence={"source": "default"})
    return replace(build, choices=choices)


def compile_binaries(build: Build) -> Mapping[str, Binary]:
    """The binary of each choice, by kernel id."""
    binaries = {key: choice.binary for key, choice in build.choices.items() if choice.binary}
    jobs = [
        (kernel, build.choices[kernel.id].variant)
        for kernel in dict.fromkeys(build.launched_kernels())
        if kernel.id not in binaries
    ]
    cores = len(os.sched_getaffinity(0))
    processes = max(1, min(cores, len(jobs) // _KERNELS_PER_PROCESS, _MAX_PROCESSES))
    own, *shares = (jobs[start::processes] for start in range(processes))
    with ExitStack() as stack:
        children = [
            stack.enter_context(
                in_child(_compile, share, build.target, seconds=_SECONDS_PER_KERNEL * len(share))
            )
            for share in shares
        ]
        binaries |= _compile(own, build.target)
        for result in children:
            binaries |= result()
    return binaries


def _compile(jobs: Sequence[_Job], target: Target) -> dict[str, Binary]:
    compiler = VariantCompiler()
    return {kernel.id: compiler.compile(kernel, target, variant) for kernel, variant in jobs}
