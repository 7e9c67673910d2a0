"""Random programs under random schedules, held to NumPy."""

import itertools
from random import Random

import pytest

from tests.compiler.random_programs import RandomProgram
from tests.compiler.running import Program, default, random_variant
from tilewright.compiler.llvm.targets import host_can_run, resolve_target
from tilewright.compiler.records import Numerics

RUN_SIZES = (0, 1, 2, 7, 19)
QUICK, SLOW = 60, 600


def check_seed(seed, cpu="cpu"):
    random = Random(seed)
    written, target = RandomProgram(random), resolve_target(cpu, 2)
    program = Program(
        written.source,
        random_variant(random) if seed % 4 else default,
        target=target,
        constant_args=written.constant_args(),
        numerics=Numerics(strict=seed % 5 == 4 and "f16" not in written.source),
    )
    assert all(binary.code for binary in program.binaries.values())
    if host_can_run(target):
        plan = program.plan
        allowed = [
            sizes
            for sizes in itertools.product(RUN_SIZES, repeat=len(plan.sizes[0]))
            if all(rule.value.evaluate(sizes) >= 0 for rule in plan.requirements)
        ]
        for sizes in random.sample(allowed, min(len(allowed), 5)) or plan.sizes:
            program.check(*sizes)


@pytest.mark.parametrize("seed", [*range(QUICK), 87, 240, 565, 5044])
def test_on_this_host(seed):
    check_seed(seed)


@pytest.mark.parametrize("seed", range(1000, 1020))
def test_for_avx2(seed):
    check_seed(seed, "cpu:haswell")


@pytest.mark.parametrize("seed", range(2000, 2012))
def test_for_arm(seed):
    check_seed(seed, "cpu:neoverse-n1")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(QUICK, SLOW))
def test_many_more(seed):
    check_seed(seed, ("cpu", "cpu", "cpu:haswell")[seed % 3])
