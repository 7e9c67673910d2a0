"""Constants, types and locations, where xDSL's parser is wrong or slow."""

import binascii
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerType,
    LocationAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute, SSAValue, TypeAttribute
from xdsl.ir.affine import AffineMap
from xdsl.parser import Parser, ParserState
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from tilewright.compiler import limits
from tilewright.compiler.dialects.elements import array_attribute, dtype_of, element_type
from tilewright.compiler.dtypes import DTYPES, canonical_dtype, is_float, numpy_dtype
from tilewright.compiler.frontend.affine_parser import AffineParser
from tilewright.compiler.frontend.lexer import Lexer
from tilewright.compiler.frontend.size_checks import TOO_DEEP, oversize

_PLAIN_TYPE = re.compile(r"(?:tensor|memref|vector)<[\w?]+>|(?:[if]\d+|bf16|index)(?![\w$.])")
_ALIGNMENT_BYTES = 4  # A resource begins with the alignment that it asks for.


class AttributeParser(Parser):
    """Reads `dense_resource` constants as plain dense ones, so no module depends on a registry."""

    def __init__(self, context: Context, source: str, file: str) -> None:
        super().__init__(context, "", file)
        self._parser_state = ParserState(Lexer(Input(source, file)))
        self._types: dict[str, TypeAttribute] = {}
        self._resources: dict[str, Span[str]] | None = None
        self._depth = 0

    def parse_optional_type(self) -> TypeAttribute | None:
        match = _PLAIN_TYPE.match(self.lexer.input.content, self.pos)
        if match is None:
            return self._parse_new_type()
        if (type := self._types.get(match[0])) is not None:
            self._resume_from(match.end())
        elif (type := self._parse_new_type()) is not None:
            self._types[match[0]] = type
        return type

    def parse_optional_attribute(self) -> Attribute | None:
        with self._nested():
            return super().parse_optional_attribute()

    def _parse_new_type(self) -> TypeAttribute | None:
        token = self._current_token
        if token.kind == MLIRTokenKind.BARE_IDENT:
            name = canonical_dtype(token.text)
            if name != token.text and name in DTYPES:  # such as F32 or float32
                self._consume_token()
                return cast(TypeAttribute, element_type(name))
        with self._nested():
            type = super().parse_optional_type()
        if type is not None and (cause := oversize(type)):
            self.raise_error(cause, token.span.start)
        return type

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        try:
            if self._depth > limits.NESTING:
                self.raise_error(TOO_DEEP, self.pos)
            yield
        finally:
            self._depth -= 1

    def parse_affine_map(self) -> AffineMap:
        return AffineParser(self._parser_state).parse_affine_map()

    def parse_affine_map_of_ssa_ids(self) -> tuple[AffineMap, Sequence[SSAValue[IndexType]]]:
        return AffineParser(self._parser_state).parse_access(self)

    def parse_optional_location(self) -> LocationAttr | None:
        """Skip `loc(...)`: errors give the place in this file, not in the exporter's source."""
        if self.parse_optional_keyword("loc") is None:
            return None
        self.parse_punctuation("(")
        depth = 1
        while depth:
            if self._current_token.kind == MLIRTokenKind.EOF:
                self.raise_error("a `loc(` is never closed")
            kind = self._consume_token().kind
            depth += (kind == MLIRTokenKind.L_PAREN) - (kind == MLIRTokenKind.R_PAREN)
        return UnknownLoc()

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> DenseIntOrFPElementsAttr:
        if self.parse_optional_keyword("dense_resource"):
            return self._parse_resource_constant(type)
        position = self.pos
        literals: list[Parser._TensorLiteralElement] = []
        shape = [0]
        with self.in_angle_brackets():
            blob = self._parse_optional_token(MLIRTokenKind.STRING_LIT)
            if blob is None and self._current_token.kind != MLIRTokenKind.GREATER:
                literals, shape = self._parse_tensor_literal()
        if type is None:
            self.parse_punctuation(":", " in dense attribute")
            type = self._parse_dense_literal_type()
        wanted = type.get_shape()
        if blob is not None:
            values = self._unpack(self._bytes(blob.span), type, position)
        elif shape and tuple(shape) != wanted and (literals or math.prod(wanted)):
            self.raise_error(f"the values have the shape {shape}, but the type is {type}", position)
        else:
            values = self._numbers(literals, type.element_type)
        return _dense(values, type)

    def _parse_builtin_dense_resource_attr(self) -> Any:
        return self._parse_resource_constant(None)

    def _parse_resource_constant(self, type: Any) -> DenseIntOrFPElementsAttr:
        position = self.pos
        with self.in_angle_brackets():
            name = self._parse_key()
        if type is None:
            self.parse_punctuation(":", " in dense_resource attribute")
            type = self._parse_dense_literal_type()
        blob = self._find_resources().get(name)
        if blob is None:
            self.raise_error(
                f"the file holds no data for dense_resource<{name}>: "
                "print it without eliding resources, or pass the weights as arguments",
                position,
            )
        data = self._bytes(blob)[_ALIGNMENT_BYTES:]
        return _dense(self._unpack(data, type, position, may_be_splat=False), type)

    def _parse_file_metadata_dictionary(self) -> None:
        self._parse_metadata()

    def _find_resources(self) -> dict[str, Span[str]]:
        """The blobs, read ahead of the ops that use them from the end of the file."""
        if self._resources is None:
            self._resources = {}
            start = self.lexer.input.content.rfind("{-#")
            if start >= 0:
                position = self.pos
                self._resume_from(start)
                self._resources = self._parse_metadata()
                self._resume_from(position)
        return self._resources

    def _parse_metadata(self) -> dict[str, Span[str]]:
        """`{-# section: {group: {key: value, ...}, ...}, ... #-}`, keeping builtin's blobs."""
        blobs: dict[str, Span[str]] = {}

        def parse_entry(*path: str) -> None:
            key = self._parse_key()
            self.parse_punctuation(":")
            if len(path) < 2:
                braces = self.Delimiter.BRACES
                self.parse_comma_separated_list(braces, lambda: parse_entry(*path, key))
            elif path == ("dialect_resources", "builtin"):
                blobs[key] = self._parse_token(MLIRTokenKind.STRING_LIT, "expected a blob").span
            else:
                self._consume_token()

        self.parse_comma_separated_list(self.Delimiter.METADATA_TOKEN, parse_entry)
        return blobs

    def _parse_key(self) -> str:
        return self.expect(self.parse_optional_identifier_or_str_literal, "expected a name")

    def _bytes(self, literal: Span[str]) -> memoryview:
        text = self.lexer.input.content
        if not text.startswith('"0x', literal.start):
            self.raise_error('binary data must be written as "0x..."', literal.start)
        try:
            return memoryview(binascii.unhexlify(text[literal.start + 3 : literal.end - 1]))
        except ValueError:
            self.raise_error("binary data must be pairs of hexadecimal digits", literal.start)

    def _unpack(
        self, data: memoryview, type: Any, position: int, *, may_be_splat: bool = True
    ) -> NDArray[Any]:
        dtype, count = numpy_dtype(dtype_of(type)), math.prod(type.get_shape())
        is_whole = len(data) == count * dtype.itemsize
        if dtype == np.bool_ and not is_whole and len(data) == math.ceil(count / 8):
            # Older releases of MLIR pack eight booleans into a byte.
            return np.unpackbits(np.frombuffer(data, np.uint8), count=count, bitorder="little")
        if not is_whole and not (may_be_splat and len(data) == dtype.itemsize):
            self.raise_error(
                f"{type} takes {count * dtype.itemsize} bytes, but its data has {len(data)}",
                position,
            )
        return np.frombuffer(data, np.uint8 if dtype == np.bool_ else dtype)

    def _numbers(
        self, literals: list[Parser._TensorLiteralElement], element: Attribute
    ) -> NDArray[Any]:
        dtype = numpy_dtype(dtype_of(element))
        width = element.bitwidth if isinstance(element, IntegerType) else 8 * dtype.itemsize
        unsigned = np.dtype(f"u{dtype.itemsize}")
        if not is_float(dtype_of(element)):
            for literal in literals:
                value = literal.value
                if not isinstance(value, int) or not -(2 ** (width - 1)) <= value < 2**width:
                    self.raise_error(
                        f"{literal.span.text} is not a value of {element}", literal.span
                    )
            return np.array([each.to_int(self) % 2**width for each in literals], unsigned).view(
                dtype
            )
        # In a float type, a hexadecimal literal gives the bits.
        patterns = {i: each for i, each in enumerate(literals) if "0x" in each.span.text}
        with np.errstate(over="ignore"):
            values = np.array([each.to_float(self) for each in literals]).astype(dtype)
        for i, literal in patterns.items():
            if not 0 <= (bits := literal.to_int(self)) < 2**width:
                self.raise_error(f"{literal.span.text} is not a value of {element}", literal.span)
            values.view(unsigned)[i] = bits
        return values


def _dense(values: NDArray[Any], type: Attribute) -> DenseIntOrFPElementsAttr:
    attribute = array_attribute(values.reshape(()) if values.size == 1 else values, type)
    assert isinstance(attribute, DenseIntOrFPElementsAttr)
    return attribute
