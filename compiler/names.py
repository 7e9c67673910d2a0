"""Users' names and texts, made safe for C and for the file system."""

import itertools
import re
from collections.abc import Iterable

_MAX_FILE_NAME_BYTES = 200  # leaves room for suffixes within the usual limit of 255


def identifier(name: str) -> str:
    """`name` as the tail of a C identifier."""
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def file_name(name: str) -> str:
    safe = re.sub(r"[^\w.+-]|^\.", "_", name) or "_"
    return safe.encode()[:_MAX_FILE_NAME_BYTES].decode(errors="ignore")


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with a number added to each repeat."""
    wanted = list(names)
    given: list[str] = []
    for name in wanted:
        numbered = (f"{name}_{number}" for number in itertools.count(2))
        spare = (each for each in numbered if each not in wanted and each not in given)
        given.append(next(spare) if name in given else name)
    return given


def c_string(text: str) -> str:
    """A string literal. `?` is escaped because of trigraphs."""
    characters = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"
        for byte in text.encode(errors="backslashreplace")
    )
    return f'"{"".join(characters)}"'
