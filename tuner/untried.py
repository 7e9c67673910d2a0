"""The part of a search space that is still worth proposing: legal, and not yet taken."""

import itertools
import math
import random
from collections.abc import Iterable, Iterator

from tilewright.compiler.records import Point, Variant
from tilewright.compiler.space import Family, Knobs, Space

_RANDOM_DRAWS = 256  # before settling for the sweep's next point
# Building a variant takes time, so a family whose points nearly all give the same few variants
# cannot be listed in full. It counts as exhausted after this many repeats in a row.
_MAX_REPEATS = 2000


class Untried:
    def __init__(self, space: Space, rng: random.Random) -> None:
        self._families = {family.name: family for family in space.families if family.starts}
        self._rng = rng
        # Comparing variants is much quicker than working out an id, but a renamed template
        # makes them unequal.
        self._taken: set[Variant] = set()
        self._taken_ids: set[str] = set()
        self._last: Variant | None = None
        self._spares: list[Variant] = []
        families = self._families.values()
        self._scattered = _interleave(self._sweep(x, _shuffled_product(x, rng)) for x in families)
        self._ordered = (point for x in families for point in self._sweep(x, _product(x)))

    def variant(self, point: Point) -> Variant | None:
        """The variant at `point`, unless that is illegal or taken."""
        if self._last is None or self._last.point != point:
            family = self._families[point.family]
            if family.violation(dict(point.knobs)):
                return None
            self._last = family.variant(point)
        is_taken = self._last in self._taken or self._last.id in self._taken_ids
        return None if is_taken else self._last

    def take(self, variant: Variant) -> None:
        self._taken.add(variant)
        self._taken_ids.add(variant.id)
        self._spares = [spare for spare in self._spares if spare.id != variant.id]

    def release(self, variant: Variant) -> None:
        self._taken.discard(variant)
        self._taken_ids.discard(variant.id)
        self._spares.append(variant)

    def any_point(self) -> Point | None:
        """Some point with a new variant, however few are left. None means that there is none."""
        if not self._spares and (variant := next(self._scattered, None)):
            self._spares.append(variant)
        return self._spares[-1].point if self._spares else None

    def random_point(self) -> Point | None:
        """Drawn from every family alike."""
        families = list(self._families.values())
        for _ in range(_RANDOM_DRAWS):
            family = self._rng.choice(families)
            knobs = tuple((knob, self._rng.choice(each)) for knob, each in family.choices.items())
            if self.variant(point := Point(family.name, knobs)):
                return point
        return self.any_point()

    def next_in_order(self) -> Point | None:
        """Family by family, with the last knob changing fastest."""
        variant = next(self._ordered, None)
        return variant.point if variant else self.any_point()

    def _sweep(self, family: Family, settings: Iterable[Knobs]) -> Iterator[Variant]:
        repeats = 0
        for knobs in settings:
            if family.violation(knobs):
                continue
            if variant := self.variant(family.point(knobs)):
                repeats = 0
                yield variant
            elif (repeats := repeats + 1) > _MAX_REPEATS + len(self._taken):
                return


def _interleave(sources: Iterable[Iterator[Variant]]) -> Iterator[Variant]:
    """The first of each source, then the second of each, and so on; none is read ahead."""
    active = list(sources)
    while active:
        source = active.pop(0)
        if (variant := next(source, None)) is not None:
            active.append(source)
            yield variant


def _product(family: Family) -> Iterator[Knobs]:
    for values in itertools.product(*family.choices.values()):
        yield dict(zip(family.choices, values, strict=True))


def _shuffled_product(family: Family, rng: random.Random) -> Iterator[Knobs]:
    """Every combination of knob values once, scattered, without holding them in memory."""
    size = math.prod(map(len, family.choices.values()))
    stride = next(n for n in itertools.count(size * 618 // 1000) if math.gcd(n, size) == 1)
    first = rng.randrange(size)
    for step in range(size):
        number, knobs = (first + step * stride) % size, {}
        for knob, values in family.choices.items():
            number, position = divmod(number, len(values))
            knobs[knob] = values[position]
        yield knobs
