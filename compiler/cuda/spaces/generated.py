"""The schedules of all the stages of a kernel that have no template."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from tilewright.compiler.cuda.spaces.fused import FusedRows
from tilewright.compiler.cuda.spaces.section import Section
from tilewright.compiler.cuda.spaces.single import SingleStage
from tilewright.compiler.graph.contraction import contraction_of
from tilewright.compiler.records import KnobValue
from tilewright.compiler.schedule import Step
from tilewright.compiler.space import Knobs
from tilewright.compiler.spaces.problem import Problem

_MOST_STARTS = 6


class GeneratedSchedules:
    """Knobs for each launch. With several, a knob's name starts with its stage: `stage2_team`."""

    def __init__(self, problem: Problem, skipped: Collection[int] = ()) -> None:
        sections = list(_sections(problem, skipped))
        self._sections = {
            f"stage{section.numbers[0]}_" if len(sections) > 1 else "": section
            for section in sections
        }
        self.choices: dict[str, tuple[KnobValue, ...]] = {
            prefix + name: values
            for prefix, section in self._sections.items()
            for name, values in section.choices.items()
            if len(values) > 1
        }

    @cached_property
    def starts(self) -> tuple[Knobs, ...]:
        """Legal points, the best first."""
        guesses = {prefix: _legal_guesses(x) for prefix, x in self._sections.items()}
        if not all(guesses.values()):
            return ()
        count = min(_MOST_STARTS, max(map(len, guesses.values()), default=1))
        return tuple(
            {
                prefix + name: value
                for prefix, own in guesses.items()
                for name, value in own[rank if rank < len(own) else 0].items()
                if prefix + name in self.choices
            }
            for rank in range(count)
        )

    def violation(self, knobs: Knobs) -> str | None:
        return next(filter(None, (x.violation(own) for x, own in self._settings(knobs))), None)

    def steps(self, knobs: Knobs) -> list[Step]:
        return [step for section, own in self._settings(knobs) for step in section.steps(own)]

    def _settings(self, knobs: Knobs) -> Iterator[tuple[Section, Knobs]]:
        for prefix, section in self._sections.items():
            choices = section.choices.items()
            yield section, {name: knobs[prefix + name] if x[1:] else x[0] for name, x in choices}


def _legal_guesses(section: Section) -> Sequence[Knobs]:
    distinct: dict[tuple[Step, ...], Knobs] = {}
    for knobs in section.guesses():
        if not section.violation(knobs):
            distinct.setdefault(tuple(section.steps(knobs)), knobs)
    return list(distinct.values())


def _sections(problem: Problem, skipped: Collection[int]) -> Iterator[Section]:
    """From each stage on, the longest run that can be fused, or else the stage alone."""
    stages, first = problem.stages.stages, 0

    def may_fuse(number: int) -> bool:
        return number not in skipped and not contraction_of(stages[number])

    while first < len(stages):
        run = list(itertools.takewhile(may_fuse, range(first, len(stages))))
        fused = (FusedRows.of(problem, range(first, last + 1)) for last in reversed(run[1:]))
        section = next(filter(None, fused), None)
        if first not in skipped:
            yield section or SingleStage(problem, first)
        first += len(section.numbers) if section else 1
