"""LLVM IR to optimised IR, assembly or object code."""

from collections.abc import Iterator
from contextlib import contextmanager

import llvmlite.binding as llvm

from tilewright.compiler.llvm.builder import SCALAR_LOOP
from tilewright.compiler.llvm.targets import baseline_cpu, enabled_features
from tilewright.compiler.records import Target


class CodeGenerator:
    """Compiles what `emit_llvm` wrote. Each method takes that text, and optimises it itself."""

    def __init__(self, target: Target) -> None:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        features = ",".join(f"+{feature}" for feature in sorted(enabled_features(target)))
        self._machine = llvm.Target.from_triple(target.triple).create_target_machine(
            baseline_cpu(target), features, opt=2, reloc="pic", codemodel="small"
        )
        self._layout = str(self._machine.target_data)

    def optimize(self, text: str) -> str:
        with self._optimized(text) as module:
            return str(module)

    def assembly(self, text: str) -> str:
        with self._optimized(text) as module:
            return str(self._machine.emit_assembly(module))

    def object_code(self, text: str) -> bytes:
        """A position-independent ELF object, for `LoadedBinary` or `cc -shared`."""
        with self._optimized(text) as module:
            return bytes(self._machine.emit_object(module))

    @contextmanager
    def _optimized(self, text: str) -> Iterator[llvm.ModuleRef]:
        # A context never frees its constants and metadata, so each module gets its own.
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.data_layout = self._layout
            module.verify()
            if SCALAR_LOOP in text:
                self._vectorize(module)
            else:
                for function in module.functions:
                    if not function.is_declaration:
                        self._simplify(function)
            yield module

    def _simplify(self, function: llvm.ValueRef) -> None:
        """SROA, CSE, instcombine, LICM and the requested unrolling. Calls are inlined already."""
        with self._pass_builder(1) as builder, _freed(builder.getFunctionPassManager()) as passes:
            passes.add_loop_unroll_pass()
            passes.add_simplify_cfg_pass()
            passes.run(function, builder)

    def _vectorize(self, module: llvm.ModuleRef) -> None:
        """The whole of -O2, which is the only way that llvmlite offers to the loop vectoriser."""
        with self._pass_builder(2) as builder, _freed(builder.getModulePassManager()) as passes:
            passes.run(module, builder)

    def _pass_builder(self, level: int) -> llvm.PassBuilder:
        options = llvm.create_pipeline_tuning_options(level)
        options.loop_vectorization, options.slp_vectorization = True, False
        return llvm.create_pass_builder(self._machine, options)


@contextmanager
def _freed(passes: llvm.NewPassManager) -> Iterator[llvm.NewPassManager]:
    # llvmlite's `close` leaks a pass manager: another base class hides the method that frees it.
    try:
        yield passes
    finally:
        llvm.NewPassManager._dispose(passes)
        passes.detach()
