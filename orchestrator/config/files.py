"""The files and folders that a campaign names."""

import glob
import os
import re
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from tilewright.compiler import limits
from tilewright.compiler.errors import InputError
from tilewright.compiler.text import read_text

# MLIR starts with an op, an alias or a comment, so none of these can be its first line.
_NOT_MLIR = {
    r"ir_version\s*:|<\s*ir_version": "an ONNX model as text: import the model with torch-mlir",
    r"---|%YAML|[\w-]+:\s": "YAML: a campaign file is TOML, and its name ends in .toml",
    r"\[\[?\w|\w+\s*=": "not MLIR: if it is a campaign file, end its name in .toml",
    r"(?:import|from) \w": "Python: export the model with torch-mlir, as linalg on tensors",
    r"; ModuleID|target triple": "LLVM IR: give the MLIR that it was made from",
}


def read_mlir(path: Path) -> str:
    if path.suffix.lower() == ".pt2":
        if not all(map(find_spec, ("torch", "torch_mlir"))):
            raise InputError("reading it needs PyTorch: install tilewright[torch]", str(path))
        from tilewright.orchestrator.pytorch.exporting import read_exported

        return read_exported(path)
    text = read_text(path, limits.MLIR_FILE_BYTES)
    first_line = re.match(r"(?:\s*+#(?![\w.$-]+\s*=).*+)*+\s*+(.{0,80}\n?)", text)
    for start, description in _NOT_MLIR.items():
        if first_line and re.match(start, first_line[1]):
            raise InputError(f"this is {description}", str(path))
    return text


def template_folders(folders: Iterable[Path]) -> tuple[Path, ...]:
    found = tuple(folders)
    for folder in found:
        if not os.path.isdir(folder):  # noqa: PTH112 (it raises nothing for an impossible name)
            raise InputError(f"the template path {folder} is not a folder: check the path")
    return found


def beside(campaign_file: Path, name: str) -> Path:
    return campaign_file.parent / (Path(name).expanduser() if name.startswith("~/") else name)


def find_files(campaign_file: Path, pattern: str) -> list[Path]:
    """The file of that name, or else those that match it as a glob."""
    for spelling in dict.fromkeys([pattern, pattern.replace("\\", "/")]):
        whole = os.path.expanduser(spelling)  # noqa: PTH111
        for wanted in (glob.escape(whole), whole):
            names = glob.glob(wanted, root_dir=campaign_file.parent, recursive=True)  # noqa: PTH207
            paths = (campaign_file.parent / name for name in sorted(names))
            if files := [path for path in paths if path.is_file()]:
                return files
    path = beside(campaign_file, pattern)
    if os.path.isdir(path):  # noqa: PTH112
        raise InputError(f'{path} is a folder: name its files, as in "{Path(pattern, "*.mlir")}"')
    raise InputError(f"there is no file {path}: paths start from the campaign's folder")
