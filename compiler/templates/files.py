"""Finds template files on the template path."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from tilewright.compiler.dtypes import canonical_dtype
from tilewright.compiler.errors import InputError
from tilewright.compiler.records import Template
from tilewright.compiler.text import read_text

_INCLUDE = re.compile(r"""{%[-+]?\s*(?:include|import|from|extends)\s+["']([^"']+)["']""")


@dataclass(frozen=True)
class TemplateFile:
    template: Template
    paths: dict[str, str]  # for messages: where the file and each of its includes were found

    @property
    def is_built_in(self) -> bool:
        return Path(self.paths[self.template.name]).parent == built_in_folder()


def built_in_folder() -> Path:
    return Path(str(resources.files("tilewright.configs"))) / "templates"


def find_templates(stem: str, folders: Sequence[Path], suffix: str = ".mlir") -> list[TemplateFile]:
    """`<stem><suffix>` and each `<stem>.<flavour><suffix>`, folder by folder."""
    for folder in folders:
        if not folder.is_dir():
            raise InputError("the template path names this, but it is not a folder", str(folder))
    return [
        _read(path, [folder, *folders, built_in_folder()])
        for folder in folders
        for path in sorted(folder.iterdir(), key=lambda x: (x.name.count(".") > 1, x.name))
        if path.suffix.lower() == suffix and _canonical_stem(path) == stem
    ]


def _canonical_stem(path: Path) -> str:
    """`Matmul_float32_F32_f32.fast.mlir` is a template for `matmul_f32_f32_f32`."""
    return "_".join(map(canonical_dtype, path.name.partition(".")[0].split("_")))


def _read(path: Path, folders: Sequence[Path]) -> TemplateFile:
    title = ".".join([_canonical_stem(path), *path.stem.split(".")[1:]])
    sources, paths, pending = {}, {}, [(title, path)]
    while pending:
        name, file = pending.pop()
        sources[name], paths[name] = read_text(file), str(file)
        for match in _INCLUDE.finditer(sources[name]):
            wanted = Path(match[1])
            is_inside = not wanted.is_absolute() and ".." not in wanted.parts
            found = next(
                (x / wanted for x in folders if is_inside and (x / wanted).is_file()), None
            )
            if found is None:
                line = sources[name].count("\n", 0, match.start()) + 1
                raise InputError(f"{match[1]} is not on the template path", str(file), line)
            if match[1] not in sources:
                pending.append((match[1], found))
    source = sources.pop(title)
    return TemplateFile(Template(title, source, tuple(sorted(sources.items()))), paths)
