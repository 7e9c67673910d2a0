"""A variant's generated code, compiled on demand in a process that may crash or hang."""

import functools
import os
import subprocess
import sys
import threading

from tilewright.compiler.errors import InputError
from tilewright.db import queries
from tilewright.db.readonly import ReadOnlyDatabase
from tilewright.db.store import Store
from tilewright.orchestrator.reports.stages import stages_of

_LIMIT_SECONDS = 120
_REMEMBERED = 64
_LOWEST_PRIORITY = 19


class CodeViewer:
    """Compiles one variant at a time at the lowest priority: a campaign may be timing nearby."""

    def __init__(self, store: Store) -> None:
        assert isinstance(store.database, ReadOnlyDatabase)
        self._store, self._database = store, store.database
        self._turn = threading.Lock()
        self._compile = functools.lru_cache(_REMEMBERED)(self._run_compiler)

    def show(self, variant: str, stage: str) -> dict[str, str | None]:
        """The `text`, or else the `error` that the compiler gave."""
        (found,) = queries.ask(self._store, "variant", variant=variant)
        if stage not in (stages := stages_of(found["target"])):
            raise InputError(f"{stage!r} is not a stage of this target; use {', '.join(stages)}")
        with self._turn:
            try:
                return {"text": self._compile(found["variant"], stage), "error": None}
            except subprocess.SubprocessError as error:
                return {"text": None, "error": str(error)}

    def _run_compiler(self, variant: str, stage: str) -> str:
        command = [sys.executable, "-P", "-m", "tilewright", "results", "rebuild", variant]
        with subprocess.Popen(
            [*command, "--emit", stage],
            # Other users can read a command line, and a URL may hold a password.
            env=os.environ | {"TILEWRIGHT_DB": str(self._database.readable_location)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        ) as child:
            os.setpriority(os.PRIO_PROCESS, child.pid, _LOWEST_PRIORITY)
            try:
                text, log = child.communicate(timeout=_LIMIT_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()
                text, log = "", f"the compiler did not finish in {_LIMIT_SECONDS} s"
        if child.returncode:
            raise subprocess.SubprocessError(log or f"the compiler ended with {child.returncode}")
        return text
