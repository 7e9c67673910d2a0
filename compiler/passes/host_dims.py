"""How a function's arguments and results relate to the arrays that its caller holds."""

from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, i64

_NAME = "tilewright.host_dims"


def host_dims(function: func.FuncOp, position: int) -> list[list[int]] | None:
    """For each dimension, the caller's dimensions that it is the product of, or None if unchanged.

    Positions count the arguments, and then the results.
    """
    key, place, _ = _locate(function, position)
    dictionaries = function.properties.get(key)
    if not isinstance(dictionaries, ArrayAttr) or _NAME not in dictionaries.data[place].data:
        return None
    return [[dim.value.data for dim in group] for group in dictionaries.data[place].data[_NAME]]


def record_regrouping(
    function: func.FuncOp, position: int, groups: Sequence[Sequence[int]]
) -> None:
    """Note that each dimension is now the product of a group of the dimensions before."""
    if (earlier := host_dims(function, position)) is not None:
        groups = [[dim for member in group for dim in earlier[member]] for group in groups]
    record = ArrayAttr(ArrayAttr(IntegerAttr(dim, i64) for dim in group) for group in groups)
    key, place, count = _locate(function, position)
    old = function.properties.get(key)
    dictionaries = list(old) if isinstance(old, ArrayAttr) else [DictionaryAttr({})] * count
    dictionaries[place] = DictionaryAttr({**dictionaries[place].data, _NAME: record})
    function.properties[key] = ArrayAttr(dictionaries)


def _locate(function: func.FuncOp, position: int) -> tuple[str, int, int]:
    """The list of attributes that covers a position, the place in that list, and its length."""
    inputs, outputs = len(function.function_type.inputs), len(function.function_type.outputs)
    if position < inputs:
        return "arg_attrs", position, inputs
    return "res_attrs", position - inputs, outputs
