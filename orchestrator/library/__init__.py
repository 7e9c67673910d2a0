"""Links compiled kernels into a library that runs without Tilewright."""

from tilewright.orchestrator.library.builder import build_library
from tilewright.orchestrator.library.publish import check_destination
from tilewright.orchestrator.library.records import Build, BuildError, Choice

__all__ = ["Build", "BuildError", "Choice", "build_library", "check_destination"]
