"""Compiling and running a C program against a built library."""

import os
import subprocess

_PRELUDE = r"""
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define CHECK(condition) \
  do { if (!(condition)) { printf("failed: %s\n", #condition); exit(1); } } while (0)
"""


def run_c(library, folder, main, *, before="", compiler=("cc", "-std=c11"), runner=()):
    """What a program prints, whose `main` has this body. It must compile with no warning."""
    (header,), (code,) = library.glob("*/*.h"), library.glob("*/*.so")
    source, program = folder / "caller.c", folder / "caller"
    source.write_text(f"{_PRELUDE}\n{before}\nint main(void) {{\n{main}\nreturn 0;\n}}\n")
    flags = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-pthread", "-include", header]
    subprocess.run([*compiler, *flags, source, code, "-o", program], check=True)
    paths = filter(None, [str(code.parent), os.environ.get("LD_LIBRARY_PATH")])
    environment = {"LD_LIBRARY_PATH": os.pathsep.join(paths)}
    done = subprocess.run([*runner, program], env=environment, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.decode()
