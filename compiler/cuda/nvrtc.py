"""CUDA C to PTX and machine code, on any machine: NVRTC needs neither a GPU nor a driver.

It is called through ctypes, as importing CuPy would take longer than most compilations.
"""

import ctypes
import os
import sys
from pathlib import Path

from tilewright.compiler.errors import InputError
from tilewright.compiler.records import Target

INSTALL_HINT = "install 'tilewright[cuda13]', or 'tilewright[cuda12]' for a driver older than 580"
MISSING = f"NVRTC, which compiles for GPUs, is not installed: {INSTALL_HINT}"

# Where the wheel of each major version of CUDA puts its libraries.
_WHEEL_FOLDERS = {13: "nvidia/cu13/lib", 12: "nvidia/cuda_nvrtc/lib"}
_INVALID_OPTION = 5


class NvrtcError(RuntimeError):
    """NVRTC refused a program. The message is its log."""


def cubin(source: str, target: Target, *, fuse_multiply_add: bool) -> bytes:
    """Machine code for C++17 that includes no header. Equal sources give equal bytes."""
    return _compile(source, target, fuse_multiply_add, "CUBIN")


def ptx(source: str, target: Target, *, fuse_multiply_add: bool) -> str:
    return _compile(source, target, fuse_multiply_add, "PTX").rstrip(b"\0").decode()


def version() -> str:
    major, minor = ctypes.c_int(), ctypes.c_int()
    _load().nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    return f"{major.value}.{minor.value}"


def find_library() -> Path | None:
    """NVRTC from a wheel, or else from a conda environment or a CUDA toolkit."""
    sites = [Path(entry) for entry in sys.path if entry]
    toolkits = [os.environ.get("CUDA_PATH"), os.environ.get("CUDA_HOME"), "/usr/local/cuda"]
    others = [Path(sys.prefix, "lib"), *(Path(root, "lib64") for root in toolkits if root)]
    # PyTorch may bring a second NVRTC. CuPy's version is the one that was chosen for the driver.
    has_cupy_12 = any(any(site.glob("cupy_cuda12x-*")) for site in sites)
    for major in sorted(_WHEEL_FOLDERS, reverse=not has_cupy_12):
        for folder in (*(site / _WHEEL_FOLDERS[major] for site in sites), *others):
            if (library := folder / f"libnvrtc.so.{major}").is_file():
                return library
    return None


def _load() -> ctypes.CDLL:
    path = find_library()
    if path is None:
        raise InputError(MISSING)
    # NVRTC opens this by its bare name, which only some builds look for beside themselves.
    for builtins in path.parent.glob(f"libnvrtc-builtins.so{path.suffix}.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(path))


def _compile(source: str, target: Target, fuse_multiply_add: bool, output: str) -> bytes:
    library, program = _load(), ctypes.c_void_p()

    def check(status: int) -> None:
        if status:
            library.nvrtcGetErrorString.restype = ctypes.c_char_p
            raise NvrtcError(library.nvrtcGetErrorString(status).decode())

    def read(part: str) -> bytes:
        size = ctypes.c_size_t()
        check(library[f"nvrtcGet{part}Size"](program, ctypes.byref(size)))
        content = ctypes.create_string_buffer(size.value)
        check(library[f"nvrtcGet{part}"](program, content))
        return content.raw

    # Only sm_90a has wgmma.
    architecture = "sm_90a" if target.cpu == "sm_90" else target.cpu
    options = [
        f"--gpu-architecture={architecture}",
        f"--fmad={str(fuse_multiply_add).lower()}",
        "--std=c++17",
        "--no-source-include",
        "--diag-suppress=177,550",  # unused variables would bury the error in a log
    ]
    array = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    text = source.encode()
    check(library.nvrtcCreateProgram(ctypes.byref(program), text, b"kernel.cu", 0, None, None))
    try:
        status = library.nvrtcCompileProgram(program, len(options), array)
        if status == _INVALID_OPTION:
            raise InputError(f"NVRTC {version()} does not know {target.cpu}: {INSTALL_HINT}")
        if status and (log := read("ProgramLog").rstrip(b"\0\n")):
            raise NvrtcError(log.decode(errors="replace"))
        check(status)
        return read(output)
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))
