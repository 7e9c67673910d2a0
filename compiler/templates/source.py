"""A template's text: its knobs and constraints, and the function that it gives for their values."""

from __future__ import annotations

import itertools
import re
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import jinja2
from jinja2.environment import TemplateExpression
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.sandbox import ImmutableSandboxedEnvironment
from xdsl.dialects import func
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr

from tilewright.compiler.dtypes import byte_width
from tilewright.compiler.errors import InputError
from tilewright.compiler.frontend import line_of, parse_module
from tilewright.compiler.graph.contraction import Contraction
from tilewright.compiler.graph.nest import volume
from tilewright.compiler.graph.stage import Stage
from tilewright.compiler.records import KnobValue, Target, Template
from tilewright.compiler.templates.forms import FORM, Signature, matrix_axes
from tilewright.compiler.templates.interface import TILE, check_interface

Values = Mapping[str, object]

_VARIABLES = ("a_type", "b_type", "c_type", "m", "n", "k", "lanes", "registers", "strict")
_DIRECTIVE = re.compile(r"\s*//\s*@(knob|require)\b\s*(.*?)\s*")
_KNOB = re.compile(r"([A-Za-z_]\w*)\s*=\s*(.+)")
_TILE_SHAPE = re.compile(re.escape(TILE) + r"\s*=\s*array<i64:\s*(\d+)\s*,\s*(\d+)")
# Ends each line of the template as it is rendered, so that errors can name the line typed.
_ORIGIN = re.compile(r"\0([^\0]*)\0(\d+)$")


class _LineOrigins(Extension):
    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type == "data":
                *lines, rest = token.value.split("\n")
                marked = (f"{x}\0{stream.name}\0{n}\n" for n, x in enumerate(lines, token.lineno))
                token = token._replace(value="".join(marked) + rest)
            yield token


class TemplateSource:
    """Jinja runs in its sandbox: a template can compute, but cannot reach Python."""

    def __init__(self, template: Template, paths: Mapping[str, str] | None = None) -> None:
        self.template = template
        self._sources = {template.name: template.source, **dict(template.includes)}
        self._paths = {template.name: f"{template.name}.mlir", **(paths or {})}
        self._jinja = ImmutableSandboxedEnvironment(
            loader=jinja2.FunctionLoader(self._load),
            undefined=jinja2.StrictUndefined,
            extensions=[_LineOrigins],
            keep_trailing_newline=True,
        )
        self.knobs: dict[str, tuple[KnobValue, ...]] = {}  # each with its default first
        self._constraints: list[tuple[str, TemplateExpression, str, int]] = []
        self._functions: dict[str, func.FuncOp] = {}
        for name, source in self._sources.items():
            for number, line in enumerate(source.splitlines(), 1):
                if directive := _DIRECTIVE.fullmatch(line):
                    self._declare(directive[1], directive[2], name, number)

    def settings(self) -> Iterator[dict[str, KnobValue]]:
        """Every combination of the knobs, the default first."""
        for values in itertools.product(*self.knobs.values()):
            yield dict(zip(self.knobs, values, strict=True))

    def sizes(self, stage: Stage, view: Contraction) -> tuple[int | None, ...]:
        """The template's m, n and k. A whole op has all that a tile template is looped over."""
        if any(TILE in source for source in self._sources.values()):
            return view.static_sizes
        axes = matrix_axes(stage, view)
        return tuple(volume(loops).constant for loops in (axes.m, axes.n, axes.k))

    def violation(self, values: Values) -> str | None:
        for text, holds, name, line in self._constraints:
            with self._reporting(name, line):
                try:
                    if not holds(**values):
                        return f"{self.template.name} requires {text}"
                except TypeError:
                    if None not in values.values():
                        raise
                    return f"{self.template.name} requires {text}, but a size is dynamic"
        return None

    def tile_shape(self, values: Values) -> tuple[int, int] | None:
        """A tile template's rows and columns, found without the cost of parsing it."""
        match = _TILE_SHAPE.search(self._render(values))
        return (int(match[1]), int(match[2])) if match else None

    def function(self, signature: Signature, values: Values) -> func.FuncOp:
        """The first function in the file. It is shared, so clone it before use."""
        text = self._render(values)
        if text not in self._functions:
            self._functions[text] = self._parse(text.split("\n"))
        function = self._functions[text]
        check_interface(function, signature)
        function.attributes[FORM] = StringAttr(signature.form.name)
        return function

    def _load(self, name: str) -> tuple[str, str, None]:
        if name not in self._sources:
            raise jinja2.TemplateNotFound(name, f"to include {name}, write its name out in quotes")
        return self._sources[name], name, None

    def _declare(self, kind: str, text: str, name: str, line: int) -> None:
        if kind == "require":
            with self._reporting(name, line):
                holds = self._jinja.compile_expression(text, undefined_to_none=False)
            self._constraints.append((text, holds, name, line))
            return
        knob = _KNOB.fullmatch(text)
        words = [word.strip() for word in knob[2].split(",")] if knob else []
        if not knob or not all(re.fullmatch(r"-?\d+|[A-Za-z_]\w*", word) for word in words):
            raise self._error(
                "write a knob as `// @knob name = 4, 1, 2`, default first", name, line
            )
        if knob[1] in _VARIABLES or (knob[1] in self.knobs and name == self.template.name):
            raise self._error(f"the name {knob[1]} is taken: give this knob another", name, line)
        are_numbers = all(word.lstrip("-").isdigit() for word in words)
        # The including file is read first, so it can narrow the knobs of what it includes.
        self.knobs.setdefault(
            knob[1], tuple(dict.fromkeys(map(int, words) if are_numbers else words))
        )

    def _render(self, values: Values) -> str:
        with self._reporting(self.template.name, None):
            return self._jinja.get_template(self.template.name).render(values)

    def _parse(self, lines: list[str]) -> func.FuncOp:
        def origin(line: int | None) -> tuple[str, int]:
            found = (match for text in lines[(line or 1) - 1 :] if (match := _ORIGIN.search(text)))
            last = self.template.name, len(self.template.source.splitlines()) or 1
            return next(((match[1], int(match[2])) for match in found), last)

        try:
            module = parse_module(
                "\n".join(_ORIGIN.sub("", line) for line in lines), self.template.name
            )
        except InputError as error:
            raise self._error(error.message, *origin(error.line)) from error
        function = next((op for op in module.ops if isinstance(op, func.FuncOp)), None)
        if function is None:
            raise self._error("the template has no func.func", self.template.name, 1)
        for op in function.walk():
            name, line = origin(line_of(op))
            op.location = FileLineColLoc(
                StringAttr(self._paths.get(name, name)), IntAttr(line), IntAttr(0)
            )
        return function

    @contextmanager
    def _reporting(self, name: str, line: int | None) -> Iterator[None]:
        try:
            yield
        except jinja2.TemplateSyntaxError as error:
            raise self._error(
                str(error.message), error.name or name, line or error.lineno
            ) from error
        except Exception as error:  # the user's expressions can fail in any way
            frames = [
                x for x in traceback.extract_tb(error.__traceback__) if x.filename in self._sources
            ]
            place = (frames[-1].filename, frames[-1].lineno) if frames else (name, line)
            raise self._error(str(error), *place) from error

    def _error(self, message: str, name: str, line: int | None) -> InputError:
        return InputError(message, self._paths.get(name, name), line)


def surroundings(
    signature: Signature, target: Target, sizes: Iterable[int | None], *, strict: bool
) -> dict[str, object]:
    """What a template's text and constraints may use besides its knobs."""
    lanes = target.vector_bytes // byte_width(signature.dtypes[2])
    values = (*signature.dtypes, *sizes, lanes, target.vector_registers, strict)
    return dict(zip(_VARIABLES, values, strict=True))
