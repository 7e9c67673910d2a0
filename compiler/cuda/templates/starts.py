"""Finds the points of a space that an estimate of their time likes best."""

import functools
import itertools
import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence

from tilewright.compiler.records import KnobValue
from tilewright.compiler.space import Knobs

_MOST_DRAWS = 1000
_LEGAL_DRAWS = 60

_Values = tuple[KnobValue, ...]


def cheapest_points(
    choices: Mapping[str, Sequence[KnobValue]], cost: Callable[[Knobs], float | None], count: int
) -> list[tuple[float, Knobs]]:
    """Up to `count` legal points, the cheapest first. `cost` is None for an illegal one.

    Each knob's first choice is its default, which it keeps unless another value is cheaper.
    """
    options = list(choices.values())

    @functools.cache
    def rank(values: _Values) -> tuple[float, int]:
        changed = sum(value != each[0] for value, each in zip(values, options, strict=True))
        estimate = cost(dict(zip(choices, values, strict=True)))
        return math.inf if estimate is None else estimate, changed

    def descend(values: _Values) -> _Values:
        for place, each in itertools.chain(enumerate(options), enumerate(options)):
            nearby = [(*values[:place], value, *values[place + 1 :]) for value in each]
            values = min([values, *nearby], key=rank)
        return values

    legal = (values for values in _draws(options) if rank(values)[0] < math.inf)
    seeds = sorted(itertools.islice(legal, _LEGAL_DRAWS), key=rank)[:count]
    found = sorted(dict.fromkeys(map(descend, seeds)), key=rank)
    return [(rank(values)[0], dict(zip(choices, values, strict=True))) for values in found]


def _draws(options: Sequence[Sequence[KnobValue]]) -> Iterator[_Values]:
    """The default point, then others in a fixed random order: all of them, if they are few."""
    size = math.prod(map(len, options))
    for number in [0, *random.Random(0).sample(range(1, size), min(size - 1, _MOST_DRAWS))]:
        values = []
        for each in options:
            number, place = divmod(number, len(each))
            values.append(each[place])
        yield tuple(values)
