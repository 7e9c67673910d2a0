"""Loads a compiled variant into this process, with no linker. It must not import xDSL."""

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm

from tilewright.compiler.records import Binary

# Plain addresses, so that callers may pass a ctypes array, a pointer, an integer or None.
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)
_OPENMP_SYMBOLS = ("GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads")


class LoadedBinary:
    """A binary's entries as ctypes functions: `(void **buffers, int64_t *sizes) -> int32_t`.

    The code is unloaded once this object and its functions are gone.
    """

    def __init__(self, binary: Binary) -> None:
        library = _Library(binary)
        self.run = library.entry(binary.run_symbol)
        self.prepare = library.entry(binary.prepare_symbol) if binary.prepare_symbol else None


class _Library:
    def __init__(self, binary: Binary) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        ctypes.CDLL("libm.so.6", ctypes.RTLD_GLOBAL)
        builder = llvm.JITLibraryBuilder().add_object_img(binary.code).add_current_process()
        if b"GOMP_parallel" in binary.code:
            openmp = _load_openmp()
            for name in _OPENMP_SYMBOLS:
                builder.import_symbol(name, ctypes.cast(openmp[name], ctypes.c_void_p).value)
        for symbol in filter(None, (binary.run_symbol, binary.prepare_symbol)):
            builder.export_symbol(symbol)
        # An engine keeps a record of every library that it has linked, so none is shared.
        # JITLink places all sections together, as the small code model needs.
        engine = llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)
        self._symbols = builder.link(engine, "kernel")
        weakref.finalize(self, _unload, self._symbols, engine)

    def entry(self, symbol: str) -> Callable[[Any, Any], int]:
        function = _ENTRY(self._symbols[symbol])
        vars(function)["library"] = self  # the code lives as long as anything can call it
        return function


def _unload(symbols: llvm.ResourceTracker, engine: llvm.LLJIT) -> None:
    symbols.close()
    engine.close()


def _load_openmp() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libgomp.so.1")
    except OSError as error:
        raise RuntimeError(
            "threaded kernels need the OpenMP runtime libgomp.so.1: install it (libgomp1 on "
            "Debian and Ubuntu, libgomp on Fedora), or use --threads 1"
        ) from error
