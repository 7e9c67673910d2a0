"""A campaign with every default filled in, every path resolved and every program read."""

import os
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from tilewright.compiler.errors import InputError
from tilewright.compiler.records import Numerics
from tilewright.orchestrator.config.files import beside, read_mlir, template_folders
from tilewright.orchestrator.config.programs import Program, read_programs
from tilewright.orchestrator.config.schema import FORMAT_VERSION, CampaignTable, Options, validate
from tilewright.orchestrator.config.toml_file import TomlFile

_DEFAULT_SECONDS = 120.0


@dataclass(frozen=True)
class Campaign:
    name: str
    programs: tuple[Program, ...]
    database: str = field(repr=False)  # it may hold a password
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
    unreadable: tuple[InputError, ...] = ()  # files that are left out

    @property
    def database_may_exist(self) -> bool:
        path = os.path.expanduser(self.database)  # noqa: PTH111 (pathlib raises for a bad ~user)
        return "://" in self.database or os.access(path, os.F_OK)

    def settings(self) -> dict[str, Any]:
        """What is stored about a run. The database's URL is left out: it may hold a password."""
        sampler = self.sampler if isinstance(self.sampler, str) else type(self.sampler).__name__
        settings = asdict(replace(self, programs=(), unreadable=(), sampler=sampler))
        del settings["database"], settings["unreadable"]
        return settings | {"programs": [program.file for program in self.programs]}


def read_campaign(path: Path, **keywords: Any) -> Campaign:
    """Read a TOML campaign or one MLIR file. Options that are not None override the file."""
    given = {name: value for name, value in keywords.items() if value is not None}
    own_sampler = None if isinstance(given.get("sampler"), str) else given.pop("sampler", None)
    options = validate(Options, given, lambda message, _: InputError(message))
    template_path = template_folders(map(Path, options.template_path))
    if path.suffix.lower() == ".toml":
        file = TomlFile(path)
        table = _campaign_table(file)
        programs, unreadable = read_programs(file, table.kernel)
        with file.blaming("template_path"):
            folders = (beside(path, folder) for folder in table.template_path)
            template_path = template_path or template_folders(folders)
    elif path.suffix.lower() in (".yaml", ".yml", ".json"):
        language = "JSON" if path.suffix.lower() == ".json" else "YAML"
        raise InputError(
            f'a campaign file is TOML, not {language}: write each key as `name = "value"` and each'
            " kernel under [[kernel]], and end the file's name in .toml",
            str(path),
        )
    else:
        table, programs, unreadable = CampaignTable(), [Program(read_mlir(path), str(path))], []

    if options.constant_args is not None:
        programs = [replace(program, constant_args=options.constant_args) for program in programs]
    name = table.name or path.stem
    database = table.database
    if database and "://" not in database:
        database = str(beside(path, database))
    output = beside(path, table.output) if table.output else Path("build", name)
    trials, seconds = options.trials or table.budget.trials, options.time or table.budget.time
    numerics = options.numerics or table.numerics
    cluster = options.cluster or table.cluster or "local"
    return Campaign(
        name=name,
        programs=tuple(programs),
        database=database_of(options.db or database),
        output=Path(options.out) if options.out else output,
        targets=tuple(name.lower() for name in options.target or table.targets),
        threads=tuple(dict.fromkeys(options.threads or table.threads or [None])),
        cluster=None if cluster.lower() == "local" else cluster,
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
        unreadable=tuple(unreadable),
    )


def database_of(named: str | None) -> str:
    return named or os.environ.get("TILEWRIGHT_DB") or "tilewright.db"


def _campaign_table(file: TomlFile) -> CampaignTable:
    version = file.content.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:  # first: it explains unknown keys
        raise file.error(
            f"this campaign file has version {version}, and this Tilewright reads version"
            f" {FORMAT_VERSION}: upgrade Tilewright",
            ("version",),
        )
    table = validate(CampaignTable, file.content, file.error)
    if not table.kernel:
        raise file.error('there is nothing to tune: add a [[kernel]] with file = "model.mlir"', ())
    if table.name and (table.name in (".", "..") or re.search(r"[/\\]", table.name)):
        raise file.error("name: it names files too, so it cannot be a path", ("name",))
    return table
