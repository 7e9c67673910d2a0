"""The C that runs a library's functions, and its header."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import jinja2

from tilewright.compiler.dtypes import byte_width
from tilewright.compiler.llvm.targets import required_features
from tilewright.compiler.names import c_string, distinct, identifier
from tilewright.compiler.plan import FunctionPlan
from tilewright.compiler.records import Binary, Target
from tilewright.orchestrator.library import expressions
from tilewright.orchestrator.library.cubins import GpuTables
from tilewright.orchestrator.library.program import Program
from tilewright.orchestrator.library.records import BuildError

# C has no portable 16-bit floats, so they travel as their bits.
_C_TYPES = {
    "f64": "double",
    "f32": "float",
    "f16": "uint16_t",
    "bf16": "uint16_t",
    "i1": "bool",
    "i8": "int8_t",
    "i16": "int16_t",
    "i32": "int32_t",
    "i64": "int64_t",
    "index": "int64_t",
}


@dataclass(frozen=True)
class Sources:
    header: str
    files: Mapping[str, bytes]  # all that the C compiler needs, by file name
    prefixes: tuple[str, ...]  # of each function's C entries


@dataclass(frozen=True)
class _Function:
    program: Program
    prefix: str
    ciface: str
    alias: str | None  # the name that MLIR would give the wrapper, where C cannot spell it


def generate_sources(
    name: str, target: Target, plans: Sequence[FunctionPlan], binaries: Mapping[str, Binary]
) -> Sources:
    contents = dict.fromkeys(literal for plan in plans for literal in plan.literals)
    literals = {content: number for number, content in enumerate(contents)}
    library, stems = identifier(name), _stems([plan.name for plan in plans])
    gpu = GpuTables(binaries) if target.kind == "cuda" else None
    suffix = name_suffix(target)
    functions = [
        _Function(
            Program(plan, gpu.binaries if gpu else binaries, literals, on_gpu=gpu is not None),
            f"tw_{stem}{suffix}" if stem == library else f"tw_{library}_{stem}{suffix}",
            f"_mlir_ciface_{stem}",
            f"_mlir_ciface_{plan.name}" if re.fullmatch(r"(?a)\w*[.$][\w.$]*", plan.name) else None,
        )
        for plan, stem in zip(plans, stems, strict=True)
    ]
    objects = [] if gpu else _objects(binaries)
    arrays = (each.array for function in functions for each in function.program.parameters)
    values = {
        "library": library + suffix,
        "functions": functions,
        "literals": range(len(literals)),
        "objects": objects,
        "gpu": gpu,
        "triple": target.triple,
        "features": () if gpu else required_features(target),
        "descriptors": sorted({(array.dtype, len(array.shape)) for array in arrays}),
    }
    templates = _templates()
    texts = {
        file: templates.get_template(f"{file}.jinja").render(values)
        for file in ("library.h", "library.c", "exports.map")
    }
    files = {file: text.encode() for file, text in texts.items()}
    files |= {f"literal{number}.bin": content for content, number in literals.items()}
    files |= {f"kernel{number}.o": binary.code for number, binary in enumerate(objects)}
    files |= {f"cubin{number}.bin": code for number, code in enumerate(gpu.cubins if gpu else ())}
    return Sources(texts["library.h"], files, tuple(function.prefix for function in functions))


def name_suffix(target: Target) -> str:
    """Ends the names of files and entries, so that one program can link a CPU and a GPU build."""
    return "_cuda" if target.kind == "cuda" else ""


def _stems(names: Sequence[str]) -> list[str]:
    """A distinct identifier for each name. A name that is one already keeps it."""
    ordered = sorted(names, key=lambda name: identifier(name) != name)
    stems = dict(zip(ordered, distinct(map(identifier, ordered)), strict=True))
    return [stems[name] for name in names]


def _objects(binaries: Mapping[str, Binary]) -> list[Binary]:
    objects: dict[str, Binary] = {}
    for _, binary in sorted(binaries.items()):
        if objects.setdefault(binary.run_symbol, binary).code != binary.code:
            raise BuildError(f"two different kernels are both called {binary.run_symbol}")
    return list(objects.values())


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("tilewright.orchestrator.library", "c"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(
        byte_width=byte_width,
        c_string=c_string,
        c_type=_C_TYPES.__getitem__,
        ceiling=expressions.ceiling,
        value=expressions.value,
    )
    return templates
