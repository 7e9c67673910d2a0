"""Small search spaces whose times are formulas."""

import math

from tilewright.compiler.records import Variant
from tilewright.compiler.space import Family, Space
from tilewright.db.records import Outcome, Status, Trial


def family(name, choices, starts=None, legal=lambda knobs: True, ignored=()):
    def variant(point):
        assert legal(dict(point.knobs))
        knobs = tuple(pair for pair in point.knobs if pair[0] not in ignored)
        return Variant("kernel", "target", None, (("family", name), *knobs), (), point)

    choices = {knob: tuple(values) for knob, values in choices.items()}
    if starts is None:
        starts = [{knob: values[0] for knob, values in choices.items()}]
    return Family(
        name, choices, tuple(starts), lambda knobs: None if legal(knobs) else "too big", variant
    )


def line(length):
    return Space((family("line", {"x": range(length)}),))


def tiles():
    """Two families and 262,144 points, of which about a fifth are legal."""
    choices = {knob: range(1, 17) for knob in "abcd"} | {"order": ("mn", "nm")}
    return Space(
        tuple(
            family(name, choices, legal=lambda knobs: knobs["a"] * knobs["b"] <= 18)
            for name in ("plain", "packed")
        )
    )


def tile_seconds(variant):
    """1 at its best."""
    knobs = dict(variant.point.knobs)
    ideal = {"a": 6, "b": 3, "c": 11, "d": 5}
    distance = sum(abs(math.log(knobs[knob] / value)) for knob, value in ideal.items())
    return 1 + distance / 2 + (knobs["order"] == "mn") / 3 + (variant.point.family == "plain") / 3


def outcome(seconds):
    return Outcome(Status.OK, (seconds,)) if seconds else Outcome(Status.CRASHED)


def run(search, count, seconds=lambda variant: 1):
    trials = []
    while len(trials) < count and (variant := search.ask()):
        trials.append(Trial(len(trials), variant, outcome(seconds(variant))))
        search.tell(variant, trials[-1].outcome)
    return trials
