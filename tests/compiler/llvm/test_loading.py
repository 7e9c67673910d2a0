import ctypes
import gc
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.compiler.llvm.harness import call, emit, target_named, to_binary
from tilewright.compiler.llvm.jit import LoadedBinary
from tilewright.compiler.llvm.targets import link_libraries

SINES = """
func.func @f(%a: memref<?xf64>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %x = memref.load %a[%i] : memref<?xf64>
    %y = math.sin %x : f64
    memref.store %y, %a[%i] : memref<?xf64>
    scf.reduce
  }
  return
}"""


def sines(target):
    return to_binary(emit(SINES, [np.empty(5), 0], target), target)


def check(entry):
    a = np.arange(5.0)
    assert call(entry, [a, 5]) == 0
    np.testing.assert_allclose(a, np.sin(np.arange(5.0)))


def test_cc_links_the_object_and_only_the_entry_is_exported(tmp_path):
    target = target_named(threads=2)
    (tmp_path / "a.o").write_bytes(sines(target).code)
    command = ["cc", "-shared", "-Wl,-z,defs", "a.o", "-o", "a.so", *link_libraries(target)]
    subprocess.run(command, cwd=tmp_path, check=True)
    check(ctypes.CDLL(tmp_path / "a.so").run)
    symbols = subprocess.check_output(["nm", "-g", "--defined-only", tmp_path / "a.o"], text=True)
    assert symbols.split()[2:] == ["run"]


def test_code_lives_as_long_as_its_function_and_no_longer():
    def is_executable(address):
        for line in Path("/proc/self/maps").read_text().splitlines():
            start, end = (int(part, 16) for part in line.split()[0].split("-"))
            if start <= address < end:
                return "x" in line.split()[1]
        return False

    loaded = LoadedBinary(sines(target_named(threads=2)))
    assert loaded.prepare is None
    entry = loaded.run
    del loaded
    gc.collect()
    check(entry)
    address = ctypes.c_void_p.from_buffer_copy(entry).value
    assert is_executable(address)
    del entry
    assert not is_executable(address)


def test_a_missing_openmp_runtime_is_explained(monkeypatch):
    binary, load = sines(target_named(threads=2)), ctypes.CDLL
    monkeypatch.setattr(ctypes, "CDLL", lambda name, *rest: load(name.replace("gomp", "?"), *rest))
    with pytest.raises(RuntimeError, match="install it"):
        LoadedBinary(binary)


def test_objects_for_arm():
    code = sines(target_named("cpu:neoverse-n1", threads=2)).code
    assert (code[:4], int.from_bytes(code[18:20], "little")) == (b"\x7fELF", 183)


def test_the_loader_does_not_import_xdsl():
    script = "import sys, tilewright.compiler.llvm.jit; sys.exit('xdsl' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
