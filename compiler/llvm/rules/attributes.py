"""Reads an op's properties by name, so that rules do not depend on which class defines the op."""

from typing import TypeVar

from xdsl.dialects.builtin import DenseArrayBase, IntegerAttr
from xdsl.ir import Attribute, Operation

_A = TypeVar("_A", bound=Attribute)


def attribute(op: Operation, name: str, kind: type[_A]) -> _A:
    found = op.properties.get(name, op.attributes.get(name))
    assert isinstance(found, kind), f"{op.name} has no {kind.__name__} called {name}"
    return found


def integer(op: Operation, name: str) -> int:
    return int(attribute(op, name, IntegerAttr).value.data)


def optional_integer(op: Operation, name: str) -> int | None:
    return integer(op, name) if name in op.properties or name in op.attributes else None


def integers(op: Operation, name: str) -> list[int]:
    return [int(number) for number in attribute(op, name, DenseArrayBase).get_values()]
