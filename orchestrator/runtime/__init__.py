"""Calls built libraries from Python. Needs NumPy and ml_dtypes, and nothing of the tuner."""

from tilewright.orchestrator.runtime.function import Function
from tilewright.orchestrator.runtime.loader import Library, load

__all__ = ["Function", "Library", "load"]
