"""How a function's arguments and results relate to the arrays that its caller holds."""

from collections.abc import Mapping, Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, i64
from xdsl.ir import Attribute

_DIMS, _TYPE = "tilewright.host_dims", "tilewright.host_type"


def host_dims(function: func.FuncOp, position: int) -> list[list[int]] | None:
    """For each dimension, the caller's dimensions that it is the product of, or None if unchanged.

    Positions count the arguments, and then the results.
    """
    groups = _attributes(function, position).get(_DIMS)
    if not isinstance(groups, ArrayAttr):
        return None
    return [[dim.value.data for dim in group] for group in groups]


def host_type(function: func.FuncOp, position: int) -> Attribute:
    """The type before any dimension was dropped or folded."""
    types = (*function.function_type.inputs, *function.function_type.outputs)
    return _attributes(function, position).get(_TYPE, types[position])


def record_regrouping(
    function: func.FuncOp, position: int, groups: Sequence[Sequence[int]]
) -> None:
    """Note that each dimension is about to be the product of a group of the present ones."""
    if (earlier := host_dims(function, position)) is not None:
        groups = [[dim for member in group for dim in earlier[member]] for group in groups]
    dims = ArrayAttr(ArrayAttr(IntegerAttr(dim, i64) for dim in group) for group in groups)
    record = {_DIMS: dims, _TYPE: host_type(function, position)}
    key, place, count = _locate(function, position)
    old = function.properties.get(key)
    dictionaries = list(old) if isinstance(old, ArrayAttr) else [DictionaryAttr({})] * count
    dictionaries[place] = DictionaryAttr({**dictionaries[place].data, **record})
    function.properties[key] = ArrayAttr(dictionaries)


def _attributes(function: func.FuncOp, position: int) -> Mapping[str, Attribute]:
    key, place, _ = _locate(function, position)
    dictionaries = function.properties.get(key)
    return dict(dictionaries.data[place].data) if isinstance(dictionaries, ArrayAttr) else {}


def _locate(function: func.FuncOp, position: int) -> tuple[str, int, int]:
    """The list of attributes that covers a position, the place in that list, and its length."""
    inputs, outputs = len(function.function_type.inputs), len(function.function_type.outputs)
    if position < inputs:
        return "arg_attrs", position, inputs
    return "res_attrs", position - inputs, outputs
