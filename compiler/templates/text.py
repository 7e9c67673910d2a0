"""What every template has, whatever its language: knobs, named values, constraints and Jinja."""

import itertools
import re
import traceback
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import jinja2
from jinja2.ext import Extension

from tilewright.compiler.errors import InputError
from tilewright.compiler.records import KnobValue, Template
from tilewright.compiler.templates.sandbox import Sandbox

Values = Mapping[str, object]

_DIRECTIVE = re.compile(r"\s*//\s*@(knob|let|require)\b\s*(.*?)\s*")
_HOLDS = "holds"
_DEFINITION = re.compile(r"([A-Za-z_]\w*)\s*=\s*(.+)")


@dataclass(frozen=True)
class _Rule:
    """An `@let`, which has a `name`, or an `@require`."""

    name: str | None
    text: str
    file: str
    line: int

    @property
    def statement(self) -> str:
        """Jinja that prints whether the rule holds, so that a reader can stop at a broken one."""
        if self.name:
            return f"{{% set {self.name} = ({self.text}) %}}{_HOLDS}"
        return f"{{% if ({self.text}) %}}{_HOLDS}{{% else %}}broken{{% endif %}}"


class TemplateText:
    """Jinja runs in its sandbox: a template can compute, but cannot reach Python."""

    def __init__(
        self,
        template: Template,
        paths: Mapping[str, str],
        given: Collection[str],
        extensions: Sequence[type[Extension]] = (),
    ) -> None:
        """`paths` name the files in messages, and `given` are the variables that we supply."""
        self.template, self._paths, self._given = template, paths, given
        self._sources = {template.name: template.source, **dict(template.includes)}
        self._jinja = Sandbox(
            loader=jinja2.FunctionLoader(self._load),
            undefined=jinja2.StrictUndefined,
            extensions=extensions,
            keep_trailing_newline=True,
        )
        self.knobs: dict[str, tuple[KnobValue, ...]] = {}  # each with its default first
        self._rules: list[_Rule] = []
        for name, source in self._sources.items():
            for number, line in enumerate(source.splitlines(), 1):
                if directive := _DIRECTIVE.fullmatch(line):
                    self._declare(directive[1], directive[2], name, number)
        # So that a file can use the values of what it includes.
        self._rules.sort(key=lambda rule: rule.file == template.name)
        # As one program, the rules share one context, which costs more than any of them.
        lines = (f"{rule.statement}{{#\n#}}" for rule in self._rules)
        try:
            self._program = self._jinja.from_string("".join(lines))
        except jinja2.TemplateSyntaxError as error:
            rule = self._rules[min(error.lineno, len(self._rules)) - 1]
            raise self.error(str(error.message), rule.file, rule.line) from error
        except (ValueError, SyntaxError, RecursionError) as error:  # from Python's own limits
            raise self.error(f"an @let or @require is too large ({error}): simplify it") from error

    def settings(self) -> Iterator[dict[str, KnobValue]]:
        """Every combination of the knobs, the default first."""
        for values in itertools.product(*self.knobs.values()):
            yield dict(zip(self.knobs, values, strict=True))

    def derive(self, values: Values) -> Values | str:
        """`values` with those of each `@let`, or else the constraint that they break."""
        self._jinja.restart()
        context = self._program.new_context(dict(values))
        verdicts = self._program.root_render_func(context)
        for rule in self._rules:
            try:
                if next(verdicts) != _HOLDS:
                    return f"{self.template.name} requires {rule.text}"
            except Exception as error:  # the user's expressions can fail in any way
                if isinstance(error, TypeError) and None in values.values():
                    return f"{self.template.name} requires {rule.text}, but a size is dynamic"
                raise self.error(str(error), rule.file, rule.line) from error
        return {**values, **context.vars}

    def violation(self, values: Values) -> str | None:
        derived = self.derive(values)
        return derived if isinstance(derived, str) else None

    def render(self, values: Values, until: str | None = None) -> str:
        derived = self.derive(values)
        if isinstance(derived, str):
            raise self.error(derived)
        try:
            return self._jinja.render(self.template.name, derived, until)
        except jinja2.TemplateSyntaxError as error:
            raise self.error(str(error.message), error.name, error.lineno) from error
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            places = [(x.filename, x.lineno) for x in frames if x.filename in self._sources]
            raise self.error(str(error), *(places[-1] if places else (None, None))) from error

    def error(self, message: str, name: str | None = None, line: int | None = None) -> InputError:
        name = name or self.template.name
        return InputError(message, self._paths.get(name, name), line)

    def _load(self, name: str) -> tuple[str, str, None]:
        if name not in self._sources:
            raise jinja2.TemplateNotFound(name, f"to include {name}, write its name out in quotes")
        return self._sources[name], name, None

    def _declare(self, kind: str, text: str, file: str, line: int) -> None:
        if kind == "knob":
            self._declare_knob(text, file, line)
            return
        name = None
        if kind == "let":
            if not (definition := _DEFINITION.fullmatch(text)):
                raise self.error("write a value as `// @let name = expression`", file, line)
            name, text = definition.groups()
        self._rules.append(_Rule(name, text, file, line))

    def _declare_knob(self, text: str, file: str, line: int) -> None:
        knob = _DEFINITION.fullmatch(text)
        words = [word.strip() for word in knob[2].split(",")] if knob else []
        if not knob or not all(re.fullmatch(r"-?\d{1,18}|[A-Za-z_]\w*", word) for word in words):
            raise self.error("write a knob as `// @knob name = 4, 1, 2`, default first", file, line)
        if knob[1] in self._given or (knob[1] in self.knobs and file == self.template.name):
            raise self.error(f"the name {knob[1]} is taken: give this knob another", file, line)
        are_numbers = all(word.lstrip("-").isdigit() for word in words)
        # The including file is read first, so it can narrow the knobs of what it includes.
        self.knobs.setdefault(
            knob[1], tuple(dict.fromkeys(map(int, words) if are_numbers else words))
        )
