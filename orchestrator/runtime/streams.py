"""Which context a call on a GPU gets. A call's work outlasts it, so that depends on its stream."""

import threading
from ctypes import c_void_p
from functools import lru_cache, partial

from tilewright.orchestrator.runtime.contexts import Context, ContextPool, Entries
from tilewright.orchestrator.runtime.driver import Driver
from tilewright.orchestrator.runtime.signature import Extents, Signature

_PER_THREAD_STREAM = 2  # this one handle is a different stream in each thread
_REMEMBERED_STREAMS = 64


class StreamPools:
    """The contexts of one function on one GPU. They share the weights of `origin`, if any."""

    def __init__(
        self, signature: Signature, entries: Entries, driver: Driver, device: int, *, shares: bool
    ) -> None:
        def create(origin: Context | None, limits: Extents) -> Context:
            with driver.using(device):
                return Context(signature, entries, limits, origin)

        self.origin = create(None, (0,) * signature.symbols) if shares else None
        self._create = create_one = partial(create, self.origin)
        self._driver = driver
        self._of_stream = lru_cache(_REMEMBERED_STREAMS)(lambda *_: ContextPool(create_one))
        self._of_capture: dict[tuple[int, int], ContextPool] = {}
        # A graph has a context's addresses built in, and may be replayed at any time on any
        # stream. So such a context serves no other call, and lives as long as the function.
        self.captured: list[Context] = []

    def pool(self, stream: c_void_p) -> tuple[ContextPool, bool]:
        """The pool for a call on the stream, and whether that call is being captured."""
        handle = stream.value
        if not handle or (capture := self._driver.capture_of(stream)) is None:
            thread = threading.get_ident() if handle == _PER_THREAD_STREAM else 0
            return self._of_stream(handle, thread), False
        if (capture, handle) not in self._of_capture:
            self._of_capture[capture, handle] = ContextPool(
                partial(_create_and_keep, self._create, self.captured)
            )
        return self._of_capture[capture, handle], True


def _create_and_keep(create: partial[Context], kept: list[Context], limits: Extents) -> Context:
    kept.append(context := create(limits))
    return context
