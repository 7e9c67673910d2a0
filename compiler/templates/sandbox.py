"""Jinja that cannot reach Python, and that stops a runaway expression or loop."""

from collections.abc import Iterator, Mapping, Sized
from typing import Any

from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tilewright.compiler import limits

_INTEGER_BITS = 4096


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})
    _steps = 0  # calls and turns of `range` since `restart`

    def restart(self) -> None:
        self._steps = 0

    def render(self, name: str, values: Mapping[str, object], until: str | None = None) -> str:
        """With `until`, it may stop at the end of the first line that holds that text."""
        self.restart()
        parts, is_met = [], False
        for part in _bounded(self.get_template(name).generate(values)):
            parts.append(part)
            if is_met and "\n" in part:
                break
            is_met = is_met or (until is not None and until in part)
        return "".join(parts)

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        result = super().call(context, function, *arguments, **keywords)
        self._steps += 1 + (len(result) if isinstance(result, range) else 0)
        if self._steps > limits.TEMPLATE_STEPS:
            raise SecurityError(
                f"this is over the limit of {limits.TEMPLATE_STEPS:,} calls and turns of loops:"
                " leave long loops to the generated code"
            )
        return result

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length()
            bits = bits * right if operator == "**" else bits + right.bit_length()
            is_huge = bits > _INTEGER_BITS
        else:
            repeated, count = (right, left) if isinstance(left, int) else (left, right)
            is_repeat = isinstance(repeated, Sized) and isinstance(count, int)
            is_huge = is_repeat and len(repeated) * count > limits.TEMPLATE_BYTES
        if is_huge:
            raise SecurityError(f"the result of this `{operator}` is too large: check its operands")
        return super().call_binop(context, operator, left, right)


def _bounded(parts: Iterator[str]) -> Iterator[str]:
    length = 0
    for part in parts:
        length += len(part)
        if length > limits.TEMPLATE_BYTES:
            most = limits.format_bytes(limits.TEMPLATE_BYTES)
            raise SecurityError(f"the rendered text is over the limit of {most}: unroll less")
        yield part
