"""The compiler as a sandbox runs it."""

import gc
import traceback

from tilewright.compiler.driver import VariantCompiler
from tilewright.compiler.errors import InputError, ScheduleError
from tilewright.compiler.records import Binary, Kernel, Target, Variant


class Compiler:
    def __init__(self) -> None:
        self._compiler = VariantCompiler()
        gc.freeze()  # or every full collection walks all of xDSL's classes

    def compile(self, kernel: Kernel, target: Target, variant: Variant) -> Binary | str:
        """The binary, or the reason why there is none."""
        try:
            return self._compiler.compile(kernel, target, variant)
        except (InputError, ScheduleError) as error:
            return str(error)
        except Exception:  # noqa: BLE001 (a bug in the compiler costs one trial, and is logged)
            return traceback.format_exc()
