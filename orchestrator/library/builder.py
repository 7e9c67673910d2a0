"""From plans and chosen variants to a checked library on disk."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tilewright.compiler.errors import InputError
from tilewright.compiler.llvm.targets import host_can_run
from tilewright.compiler.names import distinct, file_name
from tilewright.orchestrator.library import manifest
from tilewright.orchestrator.library.binaries import compile_binaries, with_all_choices
from tilewright.orchestrator.library.check import check_functions
from tilewright.orchestrator.library.link import find_c_compiler, link
from tilewright.orchestrator.library.publish import replacing
from tilewright.orchestrator.library.records import Build
from tilewright.orchestrator.library.source import generate_sources


def build_library(out: Path, name: str, builds: Sequence[Build]) -> None:
    """Replace the library in `out`. If anything fails, the previous one stays as it was."""
    for build in builds:
        _refuse_namesakes(build)
    folders = distinct(file_name(f"{b.target.cpu}-{b.target.threads}t") for b in builds)
    with replacing(out) as staging:
        entries = [
            _write_build(staging, folder, name, build)
            for folder, build in zip(folders, builds, strict=True)
        ]
        manifest.write_manifest(staging, name, entries)


def _write_build(root: Path, folder: str, name: str, build: Build) -> dict[str, Any]:
    c_compiler = find_c_compiler(build.target)
    build = with_all_choices(build)
    sources = generate_sources(name, build.functions, compile_binaries(build))
    library, header = Path(folder, f"lib{file_name(name)}.so"), Path(folder, f"{file_name(name)}.h")
    (root / folder).mkdir()
    link(c_compiler, build.target, sources, root / library)
    (root / header).write_text(sources.header, encoding="utf-8")
    manifest.write_shape_info(root / folder, build)

    runs_here = host_can_run(build.target)
    entry = manifest.describe_build(build, library, header, sources.prefixes, checked=runs_here)
    if runs_here:
        check_functions(build.functions, root, entry)
    return entry


def _refuse_namesakes(build: Build) -> None:
    for name, count in Counter(plan.name for plan in build.functions).items():
        if count > 1:
            first, second, *_ = (plan.file for plan in build.functions if plan.name == name)
            raise InputError(f"@{name} is also defined in {first}: rename one of them", second)
