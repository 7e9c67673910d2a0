"""Element types, under their MLIR names."""

import re
from typing import Any

import numpy as np

_NUMPY_TYPES: dict[str, type] = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "i1": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "index": np.int64,
}
DTYPES = (*_NUMPY_TYPES, "bf16")


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    if dtype == "bf16":
        import ml_dtypes  # takes most of a second, in each of a run's many processes

        bfloat16: type = ml_dtypes.bfloat16
        return np.dtype(bfloat16)
    return np.dtype(_NUMPY_TYPES[dtype])


def byte_width(dtype: str) -> int:
    """The bytes of one element in memory, where an `i1` takes a whole byte."""
    return numpy_dtype(dtype).itemsize


def is_float(dtype: str) -> bool:
    return dtype.startswith(("f", "bf"))


def canonical_dtype(name: str) -> str:
    """MLIR's name for an element type as NumPy, PyTorch or C spell it, in any letter case."""
    name = re.sub(r"^(?:torch|numpy|np)\.", "", name.strip().lower())
    name = {"half": "f16", "float": "f32", "double": "f64"}.get(name, name)
    return re.sub(r"^(?:(b?f)(?:loat|p)|(i)nt)(?=\d)", r"\1\2", name)
