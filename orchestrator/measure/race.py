"""A final: variants take turns until each has fallen behind the leader, or ties with it.

Two variants are compared by the ratio of their times within a round, which drift hardly touches.
A round counts only if both ran near their own best, so a busy spell decides nothing.
"""

import statistics
from collections.abc import Callable, Mapping

from tilewright.db.records import Outcome, Status, median_interval

FEWEST_ROUNDS, USUAL_ROUNDS, MOST_ROUNDS = 3, 25, 60
_ROUNDS_FOR_AN_INTERVAL = 6
_CLEAR_LOSS = 1.1  # behind by this in every round, a variant needs only the fewest rounds
_TIE = 0.01
_DISTURBED = 1.12  # times a variant's own calm time

_Times = dict[int, float]  # by round


def race(
    count: int,
    turn: Callable[[int, bool], Outcome],
    has_time: Callable[[], bool],
    usual: Mapping[int, float],
) -> list[Outcome]:
    """`turn(n, is_first)` times variant n. The winner's outcome has the least `steady_seconds`.

    While a variant runs well behind its `usual` time, the machine is busy and nothing is settled.
    """
    times: dict[int, _Times] = {entrant: {} for entrant in range(count)}
    failures: dict[int, Outcome] = {}
    running = list(times)
    for lap in range(MOST_ROUNDS):
        if not running or (lap >= FEWEST_ROUNDS and not has_time()):
            break
        first = lap % len(running)  # so that none always follows the same one
        for entrant in running[first:] + running[:first]:
            outcome = turn(entrant, lap == 0)
            if outcome.seconds is None:
                failures[entrant] = outcome
                del times[entrant]
            else:
                times[entrant][lap] = outcome.seconds
        is_busy = any(_calm_seconds(times[n]) > _DISTURBED * usual[n] for n in times if n in usual)
        running = list(times) if is_busy else _still_running(times)
    results = failures | _outcomes(times)
    return [results[entrant] for entrant in range(count)]


def _still_running(times: dict[int, _Times]) -> list[int]:
    """Judged anew after each round: one that lost in what proves a slow spell comes back."""
    if not times:
        return []
    leader = _leader(times)
    rivals = [n for n in times if n != leader and not _is_settled(times[n], times[leader])]
    has_interval = len(_calm(times[leader])) >= _ROUNDS_FOR_AN_INTERVAL
    return sorted([leader, *rivals]) if rivals or not has_interval else []


def _is_settled(rival: _Times, leader: _Times) -> bool:
    ratios = _ratios(_calm(rival), _calm(leader))
    if len(ratios) < _ROUNDS_FOR_AN_INTERVAL:
        return len(ratios) >= FEWEST_ROUNDS and min(ratios) > _CLEAR_LOSS
    low, high = median_interval(ratios)
    return low > 1 or (low > 1 - _TIE and high < 1 + _TIE)


def _leader(times: dict[int, _Times]) -> int:
    leader, *challengers = sorted(times, key=lambda entrant: _calm_seconds(times[entrant]))
    for challenger in challengers:
        if _ratio(times[challenger], times[leader]) < 1:
            leader = challenger
    return leader


def _outcomes(times: dict[int, _Times]) -> dict[int, Outcome]:
    """Variants ran in different rounds, so each gets its slowdown against the winner's rounds."""
    if not times:
        return {}
    winner = _leader(times)
    fastest = statistics.median(_samples(times[winner]))
    outcomes = {}
    for entrant, own in times.items():
        behind = 1.0 if entrant == winner else max(_ratio(own, times[winner]), 1 + 1e-6)
        slowdown = statistics.median(_samples(own)) / (fastest * behind)
        outcomes[entrant] = Outcome(Status.OK, _samples(own), slowdown=slowdown)
    return outcomes


def _ratio(rival: _Times, leader: _Times) -> float:
    """From calm rounds if there are enough. All variants share the first rounds."""
    ratios = _ratios(_calm(rival), _calm(leader))
    return statistics.median(ratios if len(ratios) >= FEWEST_ROUNDS else _ratios(rival, leader))


def _ratios(rival: _Times, leader: _Times) -> list[float]:
    return [seconds / leader[lap] for lap, seconds in rival.items() if lap in leader]


def _samples(own: _Times) -> tuple[float, ...]:
    calm = _calm(own)
    return tuple((calm if len(calm) >= FEWEST_ROUNDS else own).values())


def _calm(own: _Times) -> _Times:
    limit = _DISTURBED * _calm_seconds(own)
    return {lap: seconds for lap, seconds in own.items() if seconds <= limit}


def _calm_seconds(own: _Times) -> float:
    """Near the fastest, but not the one lucky sample."""
    return sorted(own.values())[(len(own) + 2) // 5]
