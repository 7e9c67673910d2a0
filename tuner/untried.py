"""The part of a search space that is still worth proposing: legal, and not yet taken."""

import itertools
import math
import random
from collections.abc import Iterable, Iterator, Sequence

from tilewright.compiler.records import Point, Variant
from tilewright.compiler.space import Family, Knobs, Space

_DRAWS_PER_POINT = 8  # before settling for fewer points than were asked for
# Building a variant takes a millisecond, so a family whose points nearly all give the same few
# variants cannot be listed in full. It counts as exhausted after this many repeats in a row.
_MAX_REPEATS = 2000


class Untried:
    def __init__(self, space: Space, taken: Iterable[str], rng: random.Random) -> None:
        self._families = {family.name: family for family in space.families if family.starts}
        self._taken = set(taken)  # ids of variants
        self._rng = rng
        self._variant_ids: dict[Point, str] = {}
        self._built: Variant | None = None
        self._spares: list[Point] = []
        self._sweep = interleave([self._sweep_family(each) for each in self._families.values()])

    def variant(self, point: Point) -> Variant | None:
        """The variant at `point`, unless that is illegal or taken."""
        family = self._families[point.family]
        if not self.may_be_new(point) or family.violation(dict(point.knobs)):
            return None
        if self._built is None or self._built.point != point:
            self._built = family.variant(point)
            self._variant_ids[point] = self._built.id
        return None if self._built.id in self._taken else self._built

    def may_be_new(self, point: Point) -> bool:
        """A quick test: only building the variant shows whether another point has given it."""
        return self._variant_ids.get(point) not in self._taken

    def take(self, variant: Variant) -> None:
        self._taken.add(variant.id)

    def release(self, variant: Variant) -> None:
        self._taken.discard(variant.id)
        self._spares.append(variant.point)

    def any_point(self) -> Point | None:
        """Some point with a new variant, however few are left. None means that there is none."""
        while self._spares:
            if self.may_be_new(self._spares[-1]):
                return self._spares[-1]
            self._spares.pop()
        if (point := next(self._sweep, None)) is not None:
            self._spares.append(point)
        return point

    def random_points(self, count: int) -> list[Point]:
        """Up to `count` legal points that may be new, drawn from every family alike."""

        def draw() -> tuple[Family, Knobs]:
            family = self._rng.choice(families)
            return family, {knob: self._rng.choice(each) for knob, each in family.choices.items()}

        families = list(self._families.values())
        return self._select((draw() for _ in range(count * _DRAWS_PER_POINT)), count)

    def neighbours(self, point: Point) -> list[Point]:
        """The legal points that may be new and differ from `point` in one knob or its family."""
        family, knobs = self._families[point.family], dict(point.knobs)
        changes = ({knob: value} for knob, values in family.choices.items() for value in values)
        draws: list[tuple[Family, Knobs]] = [(family, knobs | change) for change in changes]
        for other in self._families.values():
            shared = {k: value for k, value in knobs.items() if value in other.choices.get(k, ())}
            draws.append((other, {**other.starts[0], **shared}))
        return self._select(draws)

    def mutations(self, points: Sequence[Point], count: int) -> list[Point]:
        """Up to `count` legal points that may be new, each a few knobs from one of `points`."""

        def draw() -> tuple[Family, Knobs]:
            parent = self._rng.choice(points)
            family, knobs = self._families[parent.family], dict(parent.knobs)
            free = [knob for knob, values in family.choices.items() if len(values) > 1]
            for knob in self._rng.sample(free, min(len(free), self._rng.choice((2, 2, 3)))):
                knobs[knob] = self._rng.choice(family.choices[knob])
            return family, knobs

        return self._select((draw() for _ in range(count * _DRAWS_PER_POINT)), count)

    def _select(
        self, draws: Iterable[tuple[Family, Knobs]], count: int | None = None
    ) -> list[Point]:
        legal = (family.point(knobs) for family, knobs in draws if not family.violation(knobs))
        return list(itertools.islice(filter(self.may_be_new, legal), count))

    def _sweep_family(self, family: Family) -> Iterator[Point]:
        repeats = 0
        for knobs in _shuffled_product(family, self._rng):
            if family.violation(knobs) or not self.may_be_new(point := family.point(knobs)):
                continue
            if self.variant(point):
                repeats = 0
                yield point
            elif (repeats := repeats + 1) > _MAX_REPEATS + len(self._taken):
                return


def interleave(sources: Iterable[Iterable[Point]]) -> Iterator[Point]:
    """The first of each source, then the second of each, and so on; none is read ahead."""
    active = [iter(source) for source in sources]
    while active:
        source = active.pop(0)
        if (point := next(source, None)) is not None:
            active.append(source)
            yield point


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
