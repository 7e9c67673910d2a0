"""From the [[kernel]] entries of a campaign file to MLIR modules."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tilewright.compiler import limits
from tilewright.compiler.errors import InputError
from tilewright.compiler.names import identifier
from tilewright.orchestrator.config.einsum import Einsum
from tilewright.orchestrator.config.files import find_files, read_mlir
from tilewright.orchestrator.config.schema import KernelTable
from tilewright.orchestrator.config.shapes import as_index, read_shapes
from tilewright.orchestrator.config.toml_file import KeyPath, TomlFile

FUNCTION = "{function}"
_FILE = "{file}"


@dataclass(frozen=True)
class Program:
    """An MLIR module, and how its public functions will be called."""

    source: str
    file: str
    constant_args: tuple[int, ...] = ()
    sizes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    name: str = FUNCTION  # of each function in the library


def read_programs(
    file: TomlFile, entries: Sequence[KernelTable]
) -> tuple[list[Program], list[InputError]]:
    """The programs, each once, and what is wrong with each MLIR file that is not even text."""
    programs: dict[object, Program] = {}
    unreadable = []
    for number, entry in enumerate(entries):
        key = ("kernel", number)
        for found in (_file_programs if entry.file else _einsum_programs)(file, entry, key):
            if isinstance(found, InputError):
                unreadable.append(found)
                continue
            use = (found.file, found.name, found.constant_args, *sorted(found.sizes.items()))
            programs.setdefault((found.source, use), found)
            if len(programs) > limits.PROGRAMS:
                message = f"this is over the limit of {limits.PROGRAMS:,} files and shapes"
                raise file.error(f"{message}: split the campaign", key)
    return list(programs.values()), unreadable


def _file_programs(
    file: TomlFile, entry: KernelTable, key: KeyPath
) -> Iterator[Program | InputError]:
    name = entry.name or FUNCTION
    _check_name(file, name.replace(FUNCTION, "x").replace(_FILE, "x"), key)
    with file.blaming(*key, "file"):
        paths = [path for pattern in entry.file or () for path in find_files(file.path, pattern)]
    for path in paths:
        own_name = name.replace(_FILE, identifier(path.stem))
        try:
            yield Program(read_mlir(path), str(path), entry.constant_args, entry.sizes, own_name)
        except InputError as error:
            yield error


def _einsum_programs(file: TomlFile, entry: KernelTable, key: KeyPath) -> Iterator[Program]:
    assert entry.einsum is not None
    with file.blaming(*key, "einsum"):
        einsum = Einsum.parse(entry.einsum)
    prefix = entry.name or "einsum"
    _check_name(file, prefix, key)
    shapes = _shapes(file, entry, einsum.indices, (*key, "shapes"))
    for dtype in entry.dtype:
        for sizes in shapes:
            name = einsum.function_name(prefix, dtype, sizes)
            source = einsum.mlir(name, dtype, sizes)
            yield Program(source, f"{file.path} ({name})", entry.constant_args)


def _shapes(
    file: TomlFile, entry: KernelTable, indices: Sequence[str], key: KeyPath
) -> list[dict[str, int]]:
    if isinstance(entry.shapes, str):
        with file.blaming(*key):
            tables: list[Path] = find_files(file.path, entry.shapes)
        return [shape for table in tables for shape in read_shapes(table, indices)]
    shapes = []
    for number, given in enumerate(entry.shapes or (), start=1):
        shapes.append({as_index(name, indices): size for name, size in given.items()})
        if len(given) != len(indices) or shapes[-1].keys() != set(indices):
            message = (
                f"shape {number} gives {', '.join(given) or 'no size'}:"
                f" {entry.einsum!r} needs exactly {', '.join(indices)}"
            )
            raise file.error(message, key)
    return shapes


def _check_name(file: TomlFile, name: str, key: KeyPath) -> None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        message = (
            f"name: it names functions, so use letters, digits and _, and beside `file` also"
            f" {_FILE} and {FUNCTION}"
        )
        raise file.error(message, (*key, "name"))
