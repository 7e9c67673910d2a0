"""Users' files as text, with failures turned into messages."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tilewright.compiler.errors import InputError

KeyPath = tuple[str | int, ...]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise InputError(f"cannot read this file ({cause}): check the path", str(path)) from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text: save it as UTF-8", str(path), line) from error


def read_mlir(path: Path) -> str:
    if path.suffix.lower() == ".mlirbc":
        raise InputError("this is MLIR bytecode: print it as text with mlir-opt", str(path))
    return read_text(path)


def template_folders(folders: Iterable[Path]) -> tuple[Path, ...]:
    found = tuple(folders)
    for folder in found:
        if not folder.is_dir():
            raise InputError(f"the template path {folder} is not a folder: check the path")
    return found


class TomlFile:
    """A parsed TOML file that can say on which line a key is."""

    def __init__(self, path: Path) -> None:
        self.path = path
        text = read_text(path)
        self._lines = text.split("\n")
        try:
            self.content = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            place = re.search(r"\(at line (\d+)", str(error))
            line = int(place[1]) if place else len(self._lines)
            cause = str(error).partition(" (at ")[0]
            raise InputError(f"this is not valid TOML: {cause}", str(path), line) from error

    def error(self, message: str, key: KeyPath) -> InputError:
        """An error at `key`, or at the nearest table around it if the file lacks it."""
        while key and not _holds(self.content, key):
            key = key[:-1]
        return InputError(message, str(self.path), self._line_of(key) if key else None)

    def _line_of(self, key: KeyPath) -> int:
        # tomllib keeps no positions, so look for the shortest prefix of the file that has the key.
        counts = range(len(self._lines) + 1)
        return bisect_left(counts, True, key=lambda count: _holds(self._prefix(count), key))

    def _prefix(self, count: int) -> dict[str, Any]:
        """The first `count` lines, and as many more as it takes to finish their last value."""
        for end in range(count, len(self._lines)):
            try:
                return tomllib.loads("\n".join(self._lines[:end]))
            except tomllib.TOMLDecodeError:
                continue
        return self.content


def _holds(content: Any, key: KeyPath) -> bool:
    for part in key:
        if not isinstance(content, dict | list):
            return False
        if part not in (content if isinstance(content, dict) else range(len(content))):
            return False
        content = content[part]  # type: ignore[index]
    return True
