"""A campaign with every default filled in, every path resolved and every program read."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from tilewright.compiler.errors import InputError
from tilewright.compiler.records import Numerics
from tilewright.orchestrator.config.einsum import Einsum
from tilewright.orchestrator.config.files import KeyPath, TomlFile, read_mlir, template_folders
from tilewright.orchestrator.config.schema import CampaignTable, KernelTable, Options, validate
from tilewright.orchestrator.config.shapes import read_shapes

_DEFAULT_SECONDS = 120.0


@dataclass(frozen=True)
class Program:
    """An MLIR module, and how its public functions will be called."""

    source: str
    file: str
    constant_args: tuple[int, ...] = ()
    sizes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Campaign:
    name: str
    programs: tuple[Program, ...]
    database: str
    output: Path
    targets: tuple[str, ...]
    threads: tuple[int | None, ...]  # each gives a build for each CPU target; None is all cores
    cluster: str | None  # an address, or None for this machine alone
    sampler: Any  # a name, or from Python an Optuna sampler
    template_path: tuple[Path, ...]
    numerics: Numerics
    seed: int
    trials: int | None  # for each kernel, earlier runs included
    seconds: float | None  # for this run

    @property
    def database_may_exist(self) -> bool:
        return "://" in self.database or Path(self.database).expanduser().exists()

    def settings(self) -> dict[str, Any]:
        """What is stored about a run. The database's URL is left out: it may hold a password."""
        sampler = self.sampler if isinstance(self.sampler, str) else type(self.sampler).__name__
        settings = asdict(replace(self, programs=(), sampler=sampler))
        del settings["database"]
        return settings | {"programs": [program.file for program in self.programs]}


def read_campaign(path: Path, **keywords: Any) -> Campaign:
    """Read a TOML campaign or one MLIR file. Options that are not None override the file."""
    given = {name: value for name, value in keywords.items() if value is not None}
    own_sampler = None if isinstance(given.get("sampler"), str) else given.pop("sampler", None)
    options = validate(Options, given, lambda message, _: InputError(message))
    template_path = template_folders(map(Path, options.template_path))
    if path.suffix.lower() == ".toml":
        file = TomlFile(path)
        table = validate(CampaignTable, file.content, file.error)
        programs = _programs(file, table)
        with _blaming(file, "template_path"):
            folders = (_beside(path, folder) for folder in table.template_path)
            template_path = template_path or template_folders(folders)
    elif path.suffix.lower() in (".yaml", ".yml", ".json"):
        raise InputError(
            "a campaign file is TOML: rewrite it, and end its name in .toml", str(path)
        )
    else:
        table, programs = CampaignTable(), [Program(read_mlir(path), str(path))]

    if options.constant_args is not None:
        programs = [replace(program, constant_args=options.constant_args) for program in programs]
    name = table.name or path.stem
    database = table.database
    if database and "://" not in database:
        database = str(_beside(path, database))
    output = _beside(path, table.output) if table.output else Path("build", name)
    trials, seconds = options.trials or table.budget.trials, options.time or table.budget.time
    numerics = options.numerics or table.numerics
    return Campaign(
        name=name,
        programs=tuple(programs),
        database=database_of(options.db or database),
        output=Path(options.out) if options.out else output,
        targets=options.target or table.targets,
        threads=tuple(dict.fromkeys(options.threads or table.threads or [None])),
        cluster=options.cluster or table.cluster,
        sampler=own_sampler or options.sampler or table.sampler,
        template_path=template_path,
        numerics=Numerics(
            strict=numerics == "strict",
            tf32=numerics == "tf32",
            narrow_f64=(options.f64 or table.f64) == "narrow",
        ),
        seed=table.seed if options.seed is None else options.seed,
        trials=trials,
        seconds=seconds or (None if trials else _DEFAULT_SECONDS),
    )


def database_of(named: str | None) -> str:
    return named or os.environ.get("TILEWRIGHT_DB") or "tilewright.db"


def _programs(file: TomlFile, table: CampaignTable) -> list[Program]:
    if not table.kernel:
        raise file.error('there is nothing to tune: add a [[kernel]] with file = "model.mlir"', ())
    if table.name and (table.name in (".", "..") or re.search(r"[/\\\0]", table.name)):
        raise file.error("name: it names files too, so it cannot be a path", ("name",))
    programs = []
    for number, entry in enumerate(table.kernel):
        if entry.file is None:
            programs += _einsum_programs(file, entry, ("kernel", number))
            continue
        path = _named_file(file, entry.file, ("kernel", number, "file"))
        programs.append(Program(read_mlir(path), str(path), entry.constant_args, entry.sizes))
    return programs


def _einsum_programs(file: TomlFile, entry: KernelTable, key: KeyPath) -> list[Program]:
    assert entry.einsum is not None and entry.shapes is not None
    with _blaming(file, *key, "einsum"):
        einsum = Einsum.parse(entry.einsum)
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", entry.name):
        message = f"name: {entry.name!r} starts function names, so use letters, digits and _"
        raise file.error(message, (*key, "name"))
    if isinstance(entry.shapes, str):
        shapes = read_shapes(_named_file(file, entry.shapes, (*key, "shapes")), einsum.indices)
    else:
        shapes = list(entry.shapes)
    programs = {}
    for number, sizes in enumerate(shapes, start=1):
        if sizes.keys() != set(einsum.indices):
            message = (
                f"shape {number} gives {', '.join(sizes) or 'no size'}:"
                f" {entry.einsum!r} needs exactly {', '.join(einsum.indices)}"
            )
            raise file.error(message, (*key, "shapes"))
        name = einsum.function_name(entry.name, entry.dtype, sizes)
        source = einsum.mlir(name, entry.dtype, sizes)
        programs[name] = Program(source, f"{file.path} ({name})", entry.constant_args)
    return list(programs.values())


def _named_file(file: TomlFile, name: str, key: KeyPath) -> Path:
    path = _beside(file.path, name)
    if not path.is_file():
        raise file.error(f"there is no file {path}: paths start from the campaign's folder", key)
    return path


def _beside(campaign_file: Path, name: str) -> Path:
    return campaign_file.parent / (Path(name).expanduser() if name.startswith("~/") else name)


@contextmanager
def _blaming(file: TomlFile, *key: str | int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise file.error(error.message, key) from error
