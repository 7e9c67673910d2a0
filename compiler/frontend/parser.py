"""MLIR text to a verified module in which every op knows its line."""

import difflib
import re
from typing import Any, NoReturn

from xdsl.context import Context
from xdsl.dialects.builtin import (
    FileLineColLoc,
    IntAttr,
    ModuleOp,
    NoneAttr,
    StringAttr,
    TensorType,
    UnknownLoc,
)
from xdsl.ir import AttributeInvT, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.parser import UnresolvedOperand
from xdsl.traits import IsTerminator, NoTerminator
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span

from tilewright.compiler import limits
from tilewright.compiler.dialects.linalg import NamedOp, StructuredOp
from tilewright.compiler.errors import InputError
from tilewright.compiler.frontend.attribute_parser import AttributeParser
from tilewright.compiler.frontend.context import make_context
from tilewright.compiler.frontend.locations import error_at
from tilewright.compiler.frontend.size_checks import (
    TOO_DEEP,
    TOO_MANY_OPS,
    check_module,
    check_text,
)
from tilewright.compiler.frontend.synonyms import (
    expand_scans,
    inline_constant_globals,
    split_float_conversions,
)

_ALIAS = re.compile(r"[#!][\w$.-]+")
_IREE_SPELLINGS = {
    "util.func": "func.func",
    "util.return": "func.return",
    "util.call": "func.call",
    "util.global": "ml_program.global",
    "util.global.load": "ml_program.global_load",
}
# These only permit an optimisation, so an op that has no place for one drops it.
_HINTS = {"alignment", "fastmath", "inbounds", "isExact", "nonNeg", "nontemporal", "overflowFlags"}
_CONVERSIONS = {
    "torch": 'export with torch-mlir\'s output_type="linalg-on-tensors"',
    "tosa": "convert it first, with mlir-opt --tosa-to-linalg-pipeline",
    "onnx": "import the model with torch-mlir instead, and lower it to linalg on tensors",
    "mhlo": "export StableHLO, and convert it with stablehlo-opt --stablehlo-legalize-to-linalg",
    "vhlo": "deserialise it with stablehlo-translate, then use --stablehlo-legalize-to-linalg",
    "stablehlo": "convert it first, with stablehlo-opt --stablehlo-legalize-to-linalg",
}


def parse_module(source: str, file: str) -> ModuleOp:
    """Parse and verify `source`. Whatever is wrong with it becomes one `InputError`."""
    check_text(source, file)
    try:
        module = _Parser(make_context(), source, file).parse_file()
    except ParseError as error:
        line = source.count("\n", 0, min(error.span.start, len(source.rstrip()))) + 1
        raise InputError(_brief(error.msg), file, line) from error
    check_module(module)
    for op in module.walk(region_first=True):
        try:
            _verify_terminators(op)
            op.verify_()
        except Exception as error:  # xDSL's ops refuse bad input with exceptions of every type.
            raise error_at(op, f"{op.name}: {_cause(error)}") from error
    inline_constant_globals(module)
    split_float_conversions(module)
    expand_scans(module)
    return module


class _Parser(AttributeParser):
    def __init__(self, context: Context, source: str, file: str) -> None:
        super().__init__(context, source, file)
        self._file = StringAttr(file)
        self._counted_to, self._line = 0, 1
        self._is_inside_op = False
        self._op_count = 0
        self._alias_sizes: dict[str, int] = {}

    def parse_file(self) -> ModuleOp:
        if self.pos >= len(self.lexer.input):
            self.raise_error("the file holds no MLIR")
        try:
            module = self.parse_module()
        except RecursionError:
            self.raise_error(TOO_DEEP)
        except ParseError:
            raise
        except Exception as error:
            raise ParseError(self._current_token.span, _cause(error)) from error
        if isinstance(module.location, UnknownLoc):
            module.location = FileLineColLoc(self._file, IntAttr(1), IntAttr(0))
        return module

    def parse_operation(self) -> Operation:
        start = self.pos
        self._line += self.lexer.input.content.count("\n", self._counted_to, start)
        self._counted_to, self._is_inside_op = start, True
        location = FileLineColLoc(self._file, IntAttr(self._line), IntAttr(0))
        self._op_count += 1
        if self._op_count > limits.OPS:
            self.raise_error(TOO_MANY_OPS, start)
        try:
            with self._nested():
                op = super().parse_operation()
        except (ParseError, RecursionError):
            raise
        except Exception as error:
            message = f"{self._name_at(start)}: {_cause(error)}"
            raise ParseError(Span(start, start, self.lexer.input), message) from error
        op.location, self._is_inside_op = location, False
        if isinstance(op, NamedOp):
            for inner in op.body.walk():
                if isinstance(inner.location, UnknownLoc):
                    inner.location = location
        return op

    def parse_optional_region(self, arguments: Any = None) -> Region | None:
        self._is_inside_op = False
        return super().parse_optional_region(arguments)

    def raise_error(self, msg: str, at_position: Any = None, end_position: Any = None) -> NoReturn:
        # What is wrong at the end of an op is noticed at the next token, often on a later line.
        if self._is_inside_op and at_position in (None, self._current_token.span):
            read = self.lexer.input.content[self._counted_to : self.pos]
            at_position = self._counted_to + len(read.rstrip())
        super().raise_error(msg, at_position, end_position)

    def parse_optional_argument(self, expect_type: bool = True) -> Any:
        argument = super().parse_optional_argument(expect_type)
        self.parse_optional_location()
        return argument

    def resolve_operand(
        self, operand: UnresolvedOperand, type: AttributeInvT
    ) -> SSAValue[AttributeInvT]:
        # xDSL would wait for a later definition, and nothing would then check the order.
        if operand.operand_name not in self.ssa_values:
            self.raise_error(f"{operand.span.text} is used but not defined above", operand.span)
        return super().resolve_operand(operand, type)

    def _parse_alias_def(self) -> None:
        # Aliases that each use the one before twice stand for more text than any machine holds.
        name, start = self._current_token.text, self.pos
        super()._parse_alias_def()  # type: ignore[no-untyped-call]
        if not isinstance(self.attribute_aliases[name], UnknownLoc):
            used = _ALIAS.findall(self.lexer.input.content, start, self.pos)
            self._alias_sizes[name] = 1 + sum(self._alias_sizes.get(each, 0) for each in used)
            if self._alias_sizes[name] > limits.OPS:
                self.raise_error(
                    f"{name} is over the limit of {limits.OPS:,} aliases in one", start
                )

    def _parse_generic_operation(self, op_type: type[Operation]) -> Operation:
        op = super()._parse_generic_operation(op_type)
        if isinstance(op, StructuredOp):
            op.complete()
        elif isinstance(op, IRDLOperation):
            for name in _HINTS - op.get_irdl_definition().properties.keys():
                op.properties.pop(name, None)
        return op

    def _get_op_by_name(self, name: str) -> type[Operation]:
        # Only these two dialects' ops may leave out their prefix.
        op_type = self.ctx.get_optional_op(
            _IREE_SPELLINGS.get(name, name), dialect_stack=("func", "builtin")
        )
        if op_type is None:
            self.raise_error(self._explain_unknown(name), self._counted_to)
        return op_type

    def _parse_extended_type_or_attribute(self, attr_or_dialect_name: str, is_type: Any) -> Any:
        dialect, dot, _ = attr_or_dialect_name.partition(".")
        if dot and dialect in _CONVERSIONS:
            self.raise_error(self._explain_unknown(attr_or_dialect_name))
        # Other tools' annotations, such as IREE's `#hal.device.target<...>`, are carried along.
        outer = self.ctx.allow_unregistered
        self.ctx.allow_unregistered = (
            not is_type and dialect not in self.ctx.registered_dialect_names
        )
        attribute = super()._parse_extended_type_or_attribute(attr_or_dialect_name, is_type)
        self.ctx.allow_unregistered = outer
        return attribute

    def _parse_tensor_attrs(self) -> Any:
        type = super()._parse_tensor_attrs()
        if isinstance(type, TensorType) and not isinstance(type.encoding, NoneAttr):
            self.raise_error(f"{type} has an encoding: only dense, row-major tensors are supported")
        return type

    def _explain_unknown(self, name: str) -> str:
        dialect, dot, _ = name.partition(".")
        if dot and dialect not in self.ctx.registered_dialect_names:
            cure = _CONVERSIONS.get(dialect, "lower it to linalg, tensor, arith and math first")
            return f"{name} is in the {dialect} dialect, which Tilewright does not read: {cure}"
        close = difflib.get_close_matches(name, [op.name for op in self.ctx.loaded_ops], 1, 0.85)
        cure = f"did you mean {close[0]}?" if close else "express it with linalg.generic"
        return f"the op {name} is not supported: {cure}" if dot else f"expected an op, not {name!r}"

    def _name_at(self, start: int) -> str:
        self._resume_from(start)
        self._parse_op_result_list()
        return self._current_token.text.strip('"')


def _verify_terminators(op: Operation) -> None:
    """The checks of `Operation.verify`, which on failure prints the whole module, weights too."""
    if op.has_trait(NoTerminator):
        return
    for region in op.regions:
        for block in region.blocks:
            if block.last_op is None or not block.last_op.has_trait(IsTerminator):
                raise ValueError("its body must end in a return or a yield")


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    lines = [line for line in str(error).splitlines() if line.strip()]
    return _brief(" ".join(lines) or "it is malformed")


def _brief(message: str) -> str:
    return message if len(message) <= 400 else f"{message[:400]}..."
