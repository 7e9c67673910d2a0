"""Asks LLVM which features a named CPU has: `_probe.py TRIPLE CPU FEATURE...` prints them.

This is a script because LLVM reports an unknown CPU only on the process's standard error.

llvmlite does not expose a CPU's features, but the inliner knows them: it inlines a function that
asks for one more feature only if the caller has that feature already.
"""

import sys

import llvmlite.binding as llvm


def _features_of(triple: str, cpu: str, candidates: list[str]) -> list[str]:
    llvm.initialize_all_targets()
    # LLVM aborts on a CPU that lacks the baseline, and an unknown one lacks everything.
    baseline = "+64bit" if triple.startswith("x86_64") else "+fp-armv8"
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu, baseline)
    lines = [f'target triple = "{triple}"']
    for feature in candidates:
        lines += [
            f'declare void @"effect.{feature}"()',
            f'define internal void @"needs.{feature}"() "target-features"="{baseline},+{feature}"',
            f'{{ call void @"effect.{feature}"() ret void }}',
            f'define void @"caller.{feature}"() {{ call void @"needs.{feature}"() ret void }}',
        ]
    module = llvm.parse_assembly("\n".join(lines))
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(1))
    builder.getModulePassManager().run(module, builder)
    left = {function.name for function in module.functions}
    return [feature for feature in candidates if f"needs.{feature}" not in left]


if __name__ == "__main__":
    print(*_features_of(sys.argv[1], sys.argv[2], sys.argv[3:]))
