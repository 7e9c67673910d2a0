"""The one reader of users' files: MLIR, campaigns, tables of shapes and templates."""

import json
import os
import re
from pathlib import Path

from tilewright.compiler import limits
from tilewright.compiler.errors import InputError

_CHUNK_BYTES = 1 << 20
_FROM_TORCH = 'torch-mlir, with output_type="linalg-on-tensors"'
_OTHER_FORMATS = {
    rb"ML\xefR": "MLIR bytecode: print it as text, with `mlir-opt FILE -o FILE.mlir`",
    rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]": (
        "an ONNX model: import it with `python -m torch_mlir.tools.import_onnx`, then lower it to"
        " linalg with torch-mlir-opt"
    ),
    rb"(?s)PK\x03\x04.*(?:\[Content_Types\]|xl/|spreadsheet)": "a workbook: save the sheet as CSV",
    rb"\xd0\xcf\x11\xe0": "a workbook: save the sheet as CSV",
    rb"(?s)PK\x03\x04.*(?:data\.pkl|/data/|archive_format)": (
        f"a PyTorch archive: export the model with {_FROM_TORCH}"
    ),
    rb"PK\x03\x04|\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ": "compressed: unpack it first",
    rb"version https://git-lfs": "a Git LFS pointer: fetch the file with `git lfs pull`",
}


def read_text(path: Path, most_bytes: int = limits.TEMPLATE_BYTES, errors: str = "strict") -> str:
    """The text of a UTF-8, UTF-16 or UTF-32 file, with each line ending in a plain newline."""
    try:
        data = _read_bytes(path, most_bytes)
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise InputError(f"cannot read this file ({cause}): check the path", str(path)) from error
    try:
        text = data.decode(json.detect_encoding(data[:4]), errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text: save it as UTF-8", str(path), line) from error
    if "\0" in text:
        raise _binary(path)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _read_bytes(path: Path, most_bytes: int) -> bytearray:
    with path.open("rb") as file:
        data = bytearray(file.read(_CHUNK_BYTES))
        for start, description in _OTHER_FORMATS.items():
            if re.match(start, data):
                raise InputError(f"this is {description}", str(path))
        if bytes(8) in data:
            raise _binary(path)
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe
        while max(size, len(data)) <= most_bytes:
            if not (chunk := file.read(_CHUNK_BYTES)):
                return data
            data += chunk
    raise InputError(
        f"this file is over the limit of {limits.format_bytes(most_bytes)}: split it, or if it"
        " holds weights, pass them as arguments",
        str(path),
    )


def _binary(path: Path) -> InputError:
    return InputError("this is binary data: give a text file, saved as UTF-8", str(path))
