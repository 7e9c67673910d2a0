"""TVM MetaSchedule tunes one f32 matmul, in a process of its own so that its start-up counts.

Arguments: the library to write, M, N, K, the number of trials and the number of threads.
"""

import sys
from pathlib import Path

import tvm
from tvm import te
from tvm.s_tir import meta_schedule
from tvm.s_tir.transform import RemoveWeightLayoutRewriteBlock

BUILD_SECONDS = 300  # with TVM's default of 30, many builds are given up


def matmul(m, n, k):
    a, b = te.placeholder((m, k), name="a"), te.placeholder((k, n), name="b")
    p = te.reduce_axis((0, k), name="p")
    c = te.compute((m, n), lambda i, j: te.sum(a[i, p] * b[p, j], axis=p), name="c")
    return te.create_prim_func([a, b, c])


def build(module, target, _parameters):
    """TVM's own builder first loads every GPU's intrinsics: most of a minute, for each batch."""
    module = RemoveWeightLayoutRewriteBlock(skip_tensor_rewrite=True)(module)
    return tvm.driver.build(module, target=target)


def tune(library, m, n, k, trials, threads):
    cpu = tvm.target.codegen.llvm_get_system_cpu()
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": threads})
    function = matmul(m, n, k)
    database = meta_schedule.tune_tir(
        function,
        target,
        str(library.parent / "work"),
        max_trials_global=trials,
        num_trials_per_iter=min(trials, 64),
        builder=meta_schedule.builder.LocalBuilder(
            max_workers=threads, timeout_sec=BUILD_SECONDS, f_build=build
        ),
        num_tuning_cores=threads,
        seed=1,
    )
    schedule = meta_schedule.tir_integration.compile_tir(database, function, target)
    if schedule is None:
        raise SystemExit(f"none of TVM's {trials} trials worked: see {library.parent / 'work'}")
    tvm.compile(schedule.mod, target).export_library(str(library))


if __name__ == "__main__":
    tune(Path(sys.argv[1]), *map(int, sys.argv[2:]))
