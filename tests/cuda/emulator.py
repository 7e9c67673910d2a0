"""Runs CUDA C on the CPU, compiled by g++ over emulator.h. A test aid, and never a source of times.

For each kernel `k`, the library exports
`const char *emulate_k(blocks, threads, shared_bytes, void **parameters, cluster)`, whose numbers
are unsigned. It takes `parameters` as `cuLaunchKernel` does, and returns null or what went wrong.
"""

import ctypes
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tests.cuda.ptx import inline, tensor_maps

HEADER = Path(__file__).with_name("emulator.h")
_FLAGS = (
    "-std=c++17 -shared -fPIC -w -pipe -fvisibility=hidden -fno-exceptions -fno-threadsafe-statics "
    "-fno-strict-aliasing -ffp-contract=off -fno-gnu-unique -fsanitize=alignment "
    # These would refuse a jump from one fiber's stack to another's.
    "-U_FORTIFY_SOURCE -fno-stack-protector"
)
_KERNEL = re.compile(r"__global__\b[^;{]*?\b(?!__)(\w+)\s*\((?:[^(){};]|\([^()]*\))*\)\s*\{")
_DYNAMIC_SHARED = re.compile(
    r"extern\s+__shared__\s+(?:(?:__align__|alignas)\(\w+\)\s*)?([\w:\s]+?)\s+(\w+)\[\];"
)
_TEMPLATE_NAMESPACE = re.compile(r"^namespace (stage\w+) \{", re.MULTILINE)
_GUARD_BYTES, _POISON = 4096, 0xFF


class KernelFault(AssertionError):
    """A kernel did what a GPU would not allow."""


def build_library(text, path, *, header="", architecture=90, optimize=False):
    """Writes the library, and returns the names of its kernels. `header` goes before `text`."""
    kernels = list(dict.fromkeys(_KERNEL.findall(text)))
    body = _DYNAMIC_SHARED.sub(r"\1* const \2 = (\1*)emu::block->dynamic_shared;", text)
    body, includes = inline.translate(body)
    entries = "".join(f"using namespace {name};\n" for name in _TEMPLATE_NAMESPACE.findall(text))
    entries += "".join(f"EMU_ENTRY({name})\n" for name in kernels)
    source = f'#include "{HEADER}"\n{includes}{header}\n#line 1 "kernel.cu"\n{body}\n{entries}'
    options = [*_FLAGS.split(), "-O1" if optimize else "-O0", f"-D__CUDA_ARCH__={architecture}0"]
    command = [
        "g++",
        *options,
        "-xc++",
        "-",
        "-o",
        str(path),
        "-nodefaultlibs",
        "-lm",
        "-lc",
        "-lgcc",
    ]
    compiled = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    if compiled.returncode:
        raise RuntimeError(f"g++ refused the kernel:\n{compiled.stderr[:4000]}")
    return kernels


class Emulated:
    """`optimize` takes longer to compile, and pays from some millions of operations."""

    def __init__(self, text, **options):
        with tempfile.TemporaryDirectory() as folder:
            build_library(text, path := Path(folder, "kernels.so"), **options)
            self._library = ctypes.CDLL(str(path))

    def run(self, launches, buffers, sizes=()):
        """Runs the launches in order, writes the buffers back, and returns the status."""
        copies = [_guarded(buffer) for buffer in buffers]
        addresses = [copy.ctypes.data + _GUARD_BYTES for copy in copies]
        status = self.run_at(launches, addresses, sizes)
        for slot, (buffer, copy) in enumerate(zip(buffers, copies, strict=True)):
            before, content, after = np.split(copy, [_GUARD_BYTES, len(copy) - _GUARD_BYTES])
            if (before != _POISON).any() or (after != _POISON).any():
                raise KernelFault(f"a write outside buffer {slot}")
            if content.tobytes() != buffer.tobytes():
                buffer[...] = content.view(buffer.dtype).reshape(buffer.shape)
        return status

    def run_at(self, launches, addresses, sizes):
        """The same with no copies and no guards, for buffers that overlap or are huge."""
        status = ctypes.c_int32()
        values = [
            *map(ctypes.c_void_p, [ctypes.addressof(status), *addresses]),
            *map(ctypes.c_int64, sizes),
        ]
        for launch in launches:
            maps = (tensor_maps.encode(x, addresses[x.buffer], sizes) for x in launch.tensor_maps)
            self._launch(launch, sizes, [*values, *map(ctypes.create_string_buffer, maps)])
        return status.value

    def _launch(self, launch, sizes, values):
        blocks = launch.blocks.evaluate(sizes)
        if not blocks:
            return
        if launch.is_persistent:  # so few that each must loop
            blocks = min(blocks, 3 * launch.cluster)
        entry = self._library[f"emulate_{launch.symbol}"]
        entry.restype = ctypes.c_char_p
        parameters = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        if fault := entry(blocks, launch.threads, launch.shared_bytes, parameters, launch.cluster):
            raise KernelFault(f"{launch.symbol}: {fault.decode()}")


def _guarded(buffer):
    """A copy between two poisoned zones, aligned to the 16 bytes that are promised and no more."""
    size = buffer.nbytes + 2 * _GUARD_BYTES
    memory = np.full(size + 32, _POISON, np.uint8)
    copy = memory[(16 - memory.ctypes.data) % 32 :][:size]
    copy[_GUARD_BYTES:-_GUARD_BYTES] = np.frombuffer(buffer.tobytes(), np.uint8)
    return copy
