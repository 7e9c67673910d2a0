"""MLIR from modules and from `.pt2` files, with the weights in the text."""

import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from tilewright.compiler.errors import InputError
from tilewright.compiler.names import identifier
from tilewright.orchestrator.pytorch.lowering import Unsupported, lower_program

_CAMPAIGN = """\
# Run `tilewright tune {name}.toml`.
targets = ["{target}"]

[budget]
time = "2m"

[[kernel]]
file = "{name}.mlir"
"""
_SIZES = "# sizes = { s0 = [1, 32] }  # the values to tune each dynamic size for\n"


def export_module(
    module: torch.nn.Module, inputs: Any, folder: Path, name: str | None, dynamic_shapes: Any
) -> Path:
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"this is a {type(module).__name__}: give a torch.nn.Module")
    if name is not None and name != identifier(name):
        raise InputError(f"the name {name!r} names a function: use letters, digits and _")
    name = name or identifier(type(module).__name__.lower())
    if isinstance(inputs, Mapping):
        positional, named = (), dict(inputs)
    else:
        positional, named = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,), {}
    with torch.no_grad():
        program = torch.export.export(module, positional, named, dynamic_shapes=dynamic_shapes)
    text = _mlir(program, name, None)
    values = [node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")]
    target = "cuda" if any(getattr(value, "is_cuda", False) for value in values) else "cpu"
    campaign = folder / f"{name}.toml"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        campaign.with_suffix(".mlir").write_text(text, encoding="utf-8")
        if not campaign.exists():  # the user may have edited it
            sizes = _SIZES if program.range_constraints else ""
            campaign.write_text(_CAMPAIGN.format(name=name, target=target) + sizes, "utf-8")
    except OSError as error:
        message = f"cannot be written ({error.strerror}): choose another folder"
        raise InputError(message, str(folder)) from error
    return campaign


def read_exported(path: Path) -> str:
    """Its function is named after the file."""
    try:
        with path.open("rb") as file:
            zipfile.ZipFile(file).close()  # PyTorch would log a traceback first
            file.seek(0)
            program = torch.export.load(file)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}): check the path", str(path)) from error
    except (
        zipfile.BadZipFile,
        pickle.PickleError,
        AssertionError,
        LookupError,
        RuntimeError,
        ValueError,
    ) as error:
        raise InputError(
            f"PyTorch {torch.__version__} cannot load this ({error}): write it with"
            " torch.export.save, and import the modules that define its types",
            str(path),
        ) from error
    return _mlir(program, identifier(path.stem), str(path))


def _mlir(program: torch.export.ExportedProgram, name: str, file: str | None) -> str:
    try:
        return lower_program(program, name).text
    except Unsupported as error:
        raise InputError(f"{error}: change the model, and export it again", file) from error
