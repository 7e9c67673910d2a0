"""One call of a library under test. It lives here so that its process imports no compiler."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tilewright.orchestrator.runtime.arrays import Array
from tilewright.orchestrator.runtime.loader import Library
from tilewright.orchestrator.runtime.signature import Signature

_POISON = 0xFF  # NaN in every float type


def probe(
    folder: Path, build: Mapping[str, Any], name: str, arguments: Sequence[Array]
) -> dict[int, Array]:
    """All that the function writes, by position among its arguments and then its results."""
    signature = Signature.from_json(next(f for f in build["functions"] if f["name"] == name))
    pairs = list(zip(signature.arguments, map(np.asarray, arguments), strict=True))
    layout = signature.layout({parameter: array.shape for parameter, array in pairs})
    function = Library(folder, build)[name].bind(*(a for each, a in pairs if each.is_constant))
    # The second call finds a used workspace, as nearly all real calls do.
    for _ in range(2):
        written = {at: array.copy() for at, (each, array) in enumerate(pairs) if each.is_written}
        values = [written.get(at, a) for at, (each, a) in enumerate(pairs) if not each.is_constant]
        results = [
            np.full(size, _POISON, np.uint8).view(dtype).reshape(shape)
            for shape, dtype, size in layout.results
        ]
        function(*values, out=results)
    return written | dict(enumerate(results, len(pairs)))
