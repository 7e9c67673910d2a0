"""Noticing that the machine has drifted or is busy, by timing a fixed variant again."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from tilewright.compiler.records import Binary
from tilewright.db.records import Outcome

_NOISE = 0.01  # a smaller change of pace is more likely the yardstick's own noise
_RECORD = 0.98  # times the leader's time: a faster trial must prove itself
_JUMP = 0.08  # after a larger one, nobody knows which pace a trial has met
_CONTENDER = 1.5  # times the leader's time: a slower trial would not win at any likely pace
_SECOND_LOOKS = 2
BUSY = 1.15  # times the yardstick's fastest reading
_NEAR_TIE = 0.05
# For the sake of clear losers, the yardstick runs at most so often, and a tenth of the time.
_FRESH_SECONDS = 0.5
_SPARING = 10


@dataclass(frozen=True)
class Yardstick:
    """A kernel's default variant, and the time of its own trial."""

    binary: Binary
    seconds: float


class Pace:
    """How much slower than at its own trial one yardstick runs on one slot."""

    def __init__(self, yardstick: Yardstick, clock: Callable[[], float] = time.monotonic) -> None:
        self.yardstick, self._clock = yardstick, clock
        self.slowdown = self._calmest = 1.0
        self._fresh_until = -math.inf

    def correct(
        self, binary: Binary, outcome: Outcome, rival: float, turn: Callable[[Binary], Outcome]
    ) -> Outcome:
        """Give a trial that has just been timed its slowdown. `turn` times a binary briefly."""
        seconds, before = outcome.seconds, self.slowdown
        if seconds is None:
            return outcome
        needs_reading = seconds / before <= _CONTENDER * rival or self._clock() > self._fresh_until
        if needs_reading and not self._read(turn):
            return outcome
        steady = [seconds / self.slowdown]
        has_jumped = not math.isclose(before, self.slowdown, rel_tol=_JUMP)
        may_contend = seconds / max(before, self.slowdown) <= _CONTENDER * rival
        # One disturbed reading must neither crown a trial nor bury it.
        if steady[0] < _RECORD * rival or (has_jumped and may_contend):
            for _ in range(_SECOND_LOOKS):
                again = turn(binary)
                if again.seconds is None:
                    return again
                if self._read(turn):
                    steady.append(again.seconds / self.slowdown)
        believed = statistics.median(steady)
        if self.slowdown > BUSY * self._calmest and rival < math.inf:
            believed = max(believed, min(_at_best_a_tie(believed, rival), seconds / self._calmest))
        return replace(outcome, slowdown=seconds / believed)

    def _read(self, turn: Callable[[Binary], Outcome]) -> bool:
        seconds = turn(self.yardstick.binary).seconds
        if seconds is None:
            return False  # the final will run it again, and record why
        change = seconds / self.yardstick.seconds - 1
        self.slowdown = 1 + math.copysign(max(0, abs(change) - _NOISE), change)
        self._calmest = min(self._calmest, self.slowdown)
        self._fresh_until = self._clock() + max(_FRESH_SECONDS, _SPARING * 3 * seconds)
        return True


def _at_best_a_tie(seconds: float, rival: float) -> float:
    """Just behind the rival, in the same order, so that it is a finalist but not the leader.

    A busy machine is another machine: with one core slowed, an uneven split of the work is best.
    """
    closeness = min(1, seconds / ((1 + _NEAR_TIE) * rival))
    return rival * (1 + _NEAR_TIE * closeness**4)
