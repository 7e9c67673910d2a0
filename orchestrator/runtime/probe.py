"""Calls of a library under test. This lives here so that its process imports no compiler."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tilewright.orchestrator.runtime.arrays import Array
from tilewright.orchestrator.runtime.function import Function
from tilewright.orchestrator.runtime.loader import Library
from tilewright.orchestrator.runtime.signature import Signature

_POISON = 0xFF  # NaN in every float type


def probe(
    folder: Path, build: Mapping[str, Any], calls: Sequence[tuple[str, Sequence[Array]]]
) -> list[dict[int, Array]]:
    """All that each call writes, by position among its arguments and then its results."""
    library = Library(folder, build)
    signatures = {entry["name"]: Signature.from_json(entry) for entry in build["functions"]}
    return [_call(library[name], signatures[name], arguments) for name, arguments in calls]


def _call(function: Function, signature: Signature, arguments: Sequence[Array]) -> dict[int, Array]:
    pairs = list(zip(signature.arguments, map(np.asarray, arguments), strict=True))
    layout = signature.layout({parameter: array.shape for parameter, array in pairs})
    bound = function.bind(*(array for each, array in pairs if each.is_constant))
    # The second call finds a used workspace, as nearly all real calls do.
    for _ in range(2):
        written = {at: array.copy() for at, (each, array) in enumerate(pairs) if each.is_written}
        values = [written.get(at, a) for at, (each, a) in enumerate(pairs) if not each.is_constant]
        results = [
            np.full(size, _POISON, np.uint8).view(dtype).reshape(shape)
            for shape, dtype, size in layout.results
        ]
        bound(*values, out=results)
    return written | dict(enumerate(results, len(pairs)))
