"""Seeded arguments, and the ever tamer ranges to try when a function rejects them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tilewright.compiler.reference.demands import Demand
from tilewright.compiler.reference.scalars import DType, is_floating
from tilewright.compiler.reference.values import Data

_UNIT_VARIANCE = math.sqrt(3)
# The first is signed, so that terms cancel and every branch is taken.
FLOAT_RANGES = ((-_UNIT_VARIANCE, _UNIT_VARIANCE), (-0.125, 0.125), (0.1, 0.9), (1.0, 2.0))
INTEGER_LIMITS = (None, 2**14, 2**10, 2**7, 2**5, 2**3, 2**2, 2, 1)


@dataclass(frozen=True)
class Distribution:
    """Uniform from `low` up to, but without, `high`."""

    dtype: DType
    shape: tuple[int, ...]
    low: float
    high: float

    @staticmethod
    def meeting(
        demand: Demand,
        dtype: DType,
        shape: tuple[int, ...],
        float_range: tuple[float, float],
        integer_limit: int | None,
    ) -> "Distribution":
        if not is_floating(dtype):
            return Distribution(dtype, shape, *_integer_range(demand, dtype, integer_limit))
        low, high = (0.5, 1.5) if demand.is_positive and float_range[0] < 0 else float_range
        # Biases as large as the data would, layer by layer, make all rows of a deep net the same.
        is_bias = demand.is_added and demand.is_broadcast and not demand.is_positive
        scale = 1 / max(math.sqrt(demand.fan_in), 8 if is_bias else 1)
        return Distribution(dtype, shape, low * scale, high * scale)

    def sample(self, seed: Sequence[int]) -> Data:
        generator = np.random.default_rng(seed)
        if not is_floating(self.dtype):
            return np.asarray(
                generator.integers(int(self.low), int(self.high), self.shape, self.dtype)
            )
        precision = np.float64 if self.dtype == np.float64 else np.float32
        values: Data = np.asarray(generator.random(self.shape, precision))
        values *= self.high - self.low
        values += self.low
        return values.astype(self.dtype, copy=False)


def _integer_range(demand: Demand, dtype: DType, limit: int | None) -> tuple[int, int]:
    if dtype == np.bool_:
        low, high = 0, 2
    elif demand.limit is not None:
        low, high = 0, demand.limit
    elif demand.is_small or (demand.becomes_float and dtype.itemsize > 1):
        low, high = -3, 8
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max + 1
    if limit is not None:
        low, high = 0, min(high, limit)
    if demand.is_positive and demand.limit is None:
        low = 1
    return low, max(high, low + 1)
