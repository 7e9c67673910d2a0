"""A parsed TOML file that can say on which line a key is."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tilewright.compiler import limits
from tilewright.compiler.errors import InputError
from tilewright.compiler.text import read_text

KeyPath = tuple[str | int, ...]

_TOKEN = re.compile(
    r'''"""(?:[^"\\]|\\(?s:.)|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?'''
    r"""|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#.*|[][{}\n.,]"""
)
_CURES = {
    r"^\s*(?:---|- |[\w-]+:(?:\s|$))": 'This looks like YAML: write each key as `name = "value"`',
    "^```": "Remove the code fence",
    r"^\s*\{": 'This looks like JSON: write each key as `name = "value"`',
    "[\u2018\u2019\u201c\u201d\u201e]": "Replace the curly quotes with straight ones",
    r"\\": "Write paths with /",
    "[\u00a0\u200b\u202f\ufeff]": "This line holds an invisible character: type it again",
    r"""=\s*[\w./~][^"']*$""": 'Put text in quotes, as in time = "10m"',
}


class TomlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = read_text(path, limits.TABLE_FILE_BYTES)
        self._ends = [0, *self._statement_ends(), len(self._text)]
        try:
            self.content = _parse(self._text)
        except ValueError as error:
            raise self._syntax_error(str(error)) from error

    def error(self, message: str, key: KeyPath) -> InputError:
        """An error at `key`, or at the nearest table around it if the file lacks it."""
        while key and not _holds(self.content, key):
            key = key[:-1]
        return InputError(message, str(self.path), self._line_of(key) if key else None)

    @contextmanager
    def blaming(self, *key: str | int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise self.error(error.message, key) from error

    def _line_of(self, key: KeyPath) -> int:
        # tomllib keeps no positions, so look for the first statement after which the key is there.
        count = bisect_left(self._ends, True, key=lambda end: _holds(_parse(self._text[:end]), key))
        return self._line_at(self._ends[count - 1])

    def _line_at(self, position: int) -> int:
        return self._text.count("\n", 0, position) + 1

    def _statement_ends(self) -> Iterator[int]:
        depth = dots = 0
        for token in _TOKEN.finditer(self._text):
            depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
            dots = 0 if token[0] in (",", "\n") else dots + (token[0] == ".")
            if depth + dots > limits.NESTING:
                message = f"this is nested more than {limits.NESTING} deep: flatten it"
                raise InputError(message, str(self.path), self._line_at(token.start()))
            if token[0] == "\n" and depth == 0:
                yield token.end()

    def _syntax_error(self, complaint: str) -> InputError:
        lines = self._text.split("\n")
        place = re.search(r"\(at line (\d+)", complaint)
        line = int(place[1]) if place else len(lines)
        cures = (cure for sign, cure in _CURES.items() if re.search(sign, lines[line - 1][:200]))
        cause = f"this is not valid TOML: {complaint.partition(' (at ')[0]}"
        return InputError(f"{cause}. {next(cures, 'Mend this line')}", str(self.path), line)


def _parse(text: str) -> dict[str, Any]:
    content: dict[str, Any] = _in_lower_case(tomllib.loads(text))
    return content


def _in_lower_case(value: Any) -> Any:
    """Keys in lower case, unless two would then be one. An einsum's letters keep their case."""
    if isinstance(value, list):
        return list(map(_in_lower_case, value))
    if not isinstance(value, dict):
        return value
    are_distinct = len({key.lower() for key in value}) == len(value)
    items = ((key.lower() if are_distinct else key, each) for key, each in value.items())
    return {key: each if key == "shapes" else _in_lower_case(each) for key, each in items}


def _holds(content: Any, key: KeyPath) -> bool:
    for part in key:
        if not isinstance(content, dict | list):
            return False
        if part not in (content if isinstance(content, dict) else range(len(content))):
            return False
        content = content[part]  # type: ignore[index]
    return True
