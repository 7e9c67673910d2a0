"""A GPU made of the emulator, a stand-in driver and a stand-in CuPy. Never a source of times."""

import hashlib
import os
import subprocess
from pathlib import Path

HERE = Path(__file__).parent


def environment(folder):
    """Builds the driver in `folder`. A process with this environment then finds one GPU."""
    command = ["g++", "-std=c++17", "-shared", "-fPIC", "-pthread", "-Wl,-soname,libcuda.so.1"]
    subprocess.run([*command, HERE / "libcuda.cpp", "-o", folder / "libcuda.so.1"], check=True)
    paths = {"LD_LIBRARY_PATH": [folder], "PYTHONPATH": [HERE / "site", HERE.parents[2]]}
    return (
        os.environ
        | {"STAND_IN_CUBINS": str(folder)}
        | {
            name: os.pathsep.join(filter(None, [*map(str, first), os.environ.get(name)]))
            for name, first in paths.items()
        }
    )


def cubin(source, target, *, fuse_multiply_add):
    """In place of NVRTC's. Each new measuring process asks for the same code, so it is kept."""
    from tests.cuda.emulator import build_library

    header, architecture = f'#include "{HERE / "kernel.h"}"', target.cpu.removeprefix("sm_")
    path = Path(os.environ["STAND_IN_CUBINS"], hashlib.sha256(source.encode()).hexdigest())
    if not path.exists():
        partial = path.with_suffix(f".{os.getpid()}")
        build_library(source, partial, header=header, architecture=architecture, optimize=True)
        partial.replace(path)
    return path.read_bytes()
