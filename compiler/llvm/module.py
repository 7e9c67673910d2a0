"""An LLVM module as text, which is several times quicker to build than with `llvmlite.ir`."""

import itertools
from collections.abc import Iterable

from tilewright.compiler.llvm.targets import enabled_features
from tilewright.compiler.llvm.values import Type, Value
from tilewright.compiler.records import Target


class ModuleBuilder:
    """What the functions of one LLVM module share.

    Values are named uniquely across the module, so code can move between functions unchanged.
    """

    def __init__(self, target: Target) -> None:
        self.target = target
        self.features = enabled_features(target)
        self.types: dict[str, Type] = {}
        # Pointers through which alone their memory is reached.
        self.exclusive_pointers: set[str] = set()
        # Pointers to words that threads share, and that no memref overlaps.
        self.atomic_pointers: set[str] = set()
        # For a pointer into the middle of another's memory: that other, and the bytes between.
        self.shifted_pointers: dict[str, tuple[Value, Value]] = {}
        self.definitions: list[str] = []
        self.declarations: dict[str, str] = {}
        self._numbers = itertools.count()

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def new_value(self, type: Type) -> Value:
        name = self.fresh("%v")
        self.types[name] = type
        return Value(type, name)

    def loop_metadata(self, properties: Iterable[str]) -> str:
        name = self.fresh("!")
        nodes = "".join(f", !{{{entry}}}" for entry in properties)
        self.definitions.append(f"{name} = distinct !{{{name}{nodes}}}")
        return name

    def text(self) -> str:
        # Without "no-builtins", short copying loops would turn into calls of memcpy.
        attributes = (
            f'attributes #0 = {{ nounwind "no-builtins" "tune-cpu"="{self.target.cpu}" '
            f'"prefer-vector-width"="{8 * self.target.vector_bytes}" }}'
        )
        header = f'target triple = "{self.target.triple}"'
        return "\n".join([header, *self.definitions, *self.declarations.values(), attributes, ""])
