"""From plans and chosen variants to a checked library on disk."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tilewright.compiler.errors import InputError
from tilewright.compiler.names import distinct, file_name
from tilewright.compiler.records import Target
from tilewright.compiler.targets import host_can_run
from tilewright.orchestrator.library import manifest
from tilewright.orchestrator.library.binaries import with_all_choices
from tilewright.orchestrator.library.link import find_c_compiler
from tilewright.orchestrator.library.publish import replacing
from tilewright.orchestrator.library.records import Build
from tilewright.orchestrator.library.reuse import Reuse
from tilewright.orchestrator.library.source import generate_sources, name_suffix


def build_library(
    out: Path,
    name: str,
    builds: Sequence[Build],
    *,
    omitted: Sequence[object] = (),
    reuse: Reuse | None = None,
) -> None:
    """Replace the library in `out`. If anything fails, the previous one stays as it was."""
    for build in builds:
        _refuse_namesakes(build)
    folders = distinct(_folder_name(build.target) for build in builds)
    with replacing(out) as staging:
        entries = [
            _write_build(staging, folder, name, build, reuse or Reuse())
            for folder, build in zip(folders, builds, strict=True)
        ]
        manifest.write_manifest(staging, name, entries, omitted)


def _folder_name(target: Target) -> str:
    return file_name(target.cpu if target.kind == "cuda" else f"{target.cpu}-{target.threads}t")


def _write_build(root: Path, folder: str, name: str, build: Build, reuse: Reuse) -> dict[str, Any]:
    c_compiler = find_c_compiler(build.target)
    build = with_all_choices(build)
    binaries = {key: choice.binary for key, choice in build.choices.items() if choice.binary}
    sources = generate_sources(name, build.target, build.functions, binaries)
    stem = file_name(name) + name_suffix(build.target)
    library, header = Path(folder, f"lib{stem}.so"), Path(folder, f"{stem}.h")
    (root / folder).mkdir()
    reuse.link(c_compiler, build.target, sources, root / library)
    (root / header).write_text(sources.header, encoding="utf-8")
    manifest.write_shape_info(root / folder, build)

    runs_here = host_can_run(build.target)
    entry = manifest.describe_build(build, library, header, sources.prefixes, checked=runs_here)
    if runs_here:
        reuse.check(build, root, entry)
    return entry


def _refuse_namesakes(build: Build) -> None:
    for name, count in Counter(plan.name for plan in build.functions).items():
        if count > 1:
            first, second, *_ = (plan.file for plan in build.functions if plan.name == name)
            raise InputError(f"@{name} is also defined in {first}: rename one of them", second)
