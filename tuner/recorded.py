"""A search space with every time known, read from a cache file of Kernel Tuner."""

import gzip
import json
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tilewright.compiler.errors import InputError
from tilewright.compiler.records import KnobValue

_GZIP_MAGIC = b"\x1f\x8b"
_CACHE = re.compile(r'"cache"\s*:\s*\{')
_ENTRY_KEY = re.compile(r'\s*,?\s*"(?:[^"\\]|\\.)*"\s*:\s*')
_CLOSING = re.compile(r"\s*,?\s*\}")
_NEXT_ENTRY = re.compile(r'\}\s*,\s*"(?:[^"\\]|\\.)*"\s*:\s*\{')


@dataclass(frozen=True)
class RecordedSpace:
    """A setting that is absent from `seconds` is illegal, and one that maps to None failed."""

    knobs: tuple[str, ...]
    seconds: Mapping[tuple[KnobValue, ...], float | None]

    @property
    def best_seconds(self) -> float:
        return min(filter(None, self.seconds.values()))

    def values(self, knob: str) -> set[KnobValue]:
        position = self.knobs.index(knob)
        return {setting[position] for setting in self.seconds}


def read_space(path: Path) -> RecordedSpace:
    """Read a plain or gzipped cache. Of one that was cut off, the whole entries are kept."""
    text = _read(path)
    try:
        header, entries = _parse(text)
    except json.JSONDecodeError as error:
        message = f"this is not the JSON of a Kernel Tuner cache: {error.msg}"
        raise InputError(message, str(path), error.lineno) from error
    knobs = header.get("tune_params_keys")
    if not isinstance(knobs, list) or not all(isinstance(knob, str) for knob in knobs):
        message = 'a Kernel Tuner cache needs "tune_params_keys", a list of names, and "cache"'
        raise InputError(message, str(path))
    seconds = {}
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict) or not entry.keys() >= set(knobs):
            message = f'entry {number} of "cache" must have a value for each of {", ".join(knobs)}'
            raise InputError(message, str(path))
        seconds[tuple(_knob_value(entry[knob]) for knob in knobs)] = _seconds(entry.get("time"))
    if not any(seconds.values()):
        raise InputError('no entry of "cache" has a "time" in milliseconds', str(path))
    return RecordedSpace(tuple(knobs), seconds)


def read_history(path: Path, space: RecordedSpace) -> RecordedSpace:
    """Read another device's results, in terms of the knobs of `space`.

    A knob that only one of the two has must be constant there.
    """
    past = read_space(path)
    for owner, other in ((space, past), (past, space)):
        for knob in set(owner.knobs) - set(other.knobs):
            if len(owner.values(knob)) > 1:
                message = f"the history must be of the same kernel, but only one space has {knob}"
                raise InputError(message, str(path))
    constants = {knob: min(space.values(knob), key=str) for knob in space.knobs}
    settings = (constants | dict(zip(past.knobs, key, strict=True)) for key in past.seconds)
    keys = (tuple(setting[knob] for knob in space.knobs) for setting in settings)
    return RecordedSpace(space.knobs, dict(zip(keys, past.seconds.values(), strict=True)))


def _read(path: Path) -> str:
    try:
        data = path.read_bytes()
        if data.startswith(_GZIP_MAGIC):
            try:
                data = gzip.decompress(data)
            except EOFError:  # cut off
                data = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(data)
    except (OSError, zlib.error) as error:
        raise InputError(f"cannot read the recorded space: {error}", str(path)) from error
    return data.decode("utf-8-sig", errors="replace")


def _parse(text: str) -> tuple[dict[str, Any], list[Any]]:
    """The top-level object, and the entries of its cache."""
    try:
        whole = json.loads(text)
    except json.JSONDecodeError:
        # Kernel Tuner writes the cache last, appends to it, and closes it only when a run ends.
        if not (opening := _CACHE.search(text)):
            raise
        whole = json.loads(text[: opening.end()] + "}}")
        return whole, _whole_entries(text, opening.end())
    cache = whole.get("cache") if isinstance(whole, dict) else None
    return (whole, list(cache.values())) if isinstance(cache, dict) else ({}, [])


def _whole_entries(text: str, position: int) -> list[Any]:
    decoder, entries = json.JSONDecoder(), list[Any]()
    try:
        while not _CLOSING.match(text, position):
            if not (key := _ENTRY_KEY.match(text, position)):
                raise json.JSONDecodeError("Expecting an entry", text, position)
            entry, position = decoder.raw_decode(text, key.end())
            entries.append(entry)
    except json.JSONDecodeError as error:
        if _NEXT_ENTRY.search(text, error.pos):
            raise  # it is damaged in the middle, not cut off
    return entries


def _knob_value(value: object) -> KnobValue:
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    return value if isinstance(value, str) else json.dumps(value)


def _seconds(milliseconds: object) -> float | None:
    """A failure has its name in place of a time or, in old files, the number 1e20."""
    if isinstance(milliseconds, int | float) and 0 < milliseconds < 1e20:
        return milliseconds / 1e3
    return None
