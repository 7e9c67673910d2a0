"""`dump-shape-info`: writes each kernel's shape record."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tilewright.compiler.errors import InputError
from tilewright.compiler.graph import signature
from tilewright.compiler.names import file_name
from tilewright.compiler.shape_info import shape_info


def _write(name: str, info: dict[str, Any]) -> None:
    path = Path("kernel_meta", f"{file_name(name)}_shape_info.json")
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(info, indent=2) + "\n", encoding="utf-8")


@dataclass(frozen=True)
class DumpShapeInfo(ModulePass):
    """Writes `kernel_meta/<function>_shape_info.json`, and leaves the module as it is.

    It describes a partitioned module's kernels, or else the public functions. `file-name` replaces
    the function's name. While tuning, `receive` takes the record, for the database and the library.
    """

    name = "dump-shape-info"

    file_name: str | None = None
    receive: Callable[[str, dict[str, Any]], None] = _write

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kernels = [x for x in signature.functions(op) if signature.KERNEL in x.attributes]
        functions = kernels or signature.public_functions(op)
        if self.file_name and len(functions) > 1:
            raise InputError(
                f"file-name needs one function to describe, but there are {len(functions)}"
            )
        for function in functions:
            name = Path(self.file_name).stem if self.file_name else function.sym_name.data
            self.receive(name, shape_info(function))
