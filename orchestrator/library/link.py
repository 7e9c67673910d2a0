"""Compiling the generated C, and linking it with the kernels."""

import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tilewright.compiler.llvm.targets import link_libraries
from tilewright.compiler.records import Target
from tilewright.orchestrator.library.records import BuildError
from tilewright.orchestrator.library.source import Sources

_RUNTIME = Path(__file__).parent / "c"
_FLAGS = (
    "-std=gnu11",
    "-O1",  # the kernels do the work; this code only has to compile quickly
    "-fno-strict-aliasing",
    "-fPIC",
    "-shared",
    "-pthread",
    "-Wl,--version-script=exports.map",
    "-Wl,--no-undefined",
    "-Wl,-Bsymbolic",
    "-Wl,-z,noexecstack",
    "-Wl,-z,nodelete",  # unloading would pull the OpenMP runtime from under its threads
)


def find_c_compiler(target: Target) -> list[str]:
    """The command of a C compiler for the target's architecture; for a GPU, this host's."""
    triple = f"{platform.machine()}-linux-gnu" if target.kind == "cuda" else target.triple
    architecture, *_, system, abi = triple.split("-")
    cross = f"{architecture}-{system}-{abi}-gcc"
    candidates = [shlex.split(os.environ.get("CC", "")), ["cc"], [f"{triple}-gcc"], [cross]]
    for command in candidates:
        if command and (program := shutil.which(command[0])):
            found = [str(Path(program).absolute()), *command[1:]]
            machine = subprocess.run([*found, "-dumpmachine"], capture_output=True, text=True)
            if machine.stdout.startswith(f"{architecture}-"):
                return found
    raise BuildError(
        f"linking the library needs a C compiler for {architecture}, and none was found: "
        f"install cc or {cross}, or name one in the variable CC"
    )


def link(c_compiler: Sequence[str], target: Target, sources: Sources, library: Path) -> None:
    # Working in a folder of our own keeps users' paths out of the assembler and the linker.
    with tempfile.TemporaryDirectory(prefix="tilewright-") as folder:
        for name, content in sources.files.items():
            Path(folder, name).write_bytes(content)
        command = [
            *c_compiler,
            *_FLAGS,
            *("-iquote", str(_RUNTIME)),
            f"-Wl,-soname,{library.name}",
            *(name for name in sources.files if name.endswith((".c", ".o"))),
            *("-o", str(library)),
            *(["-ldl"] if target.kind == "cuda" else link_libraries(target)),
        ]
        done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    if done.returncode:
        raise BuildError(f"{c_compiler[0]} could not link the library:\n{done.stderr.strip()}")
