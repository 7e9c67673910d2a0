"""Who gets into a kernel's final."""

from collections.abc import Mapping
from dataclasses import replace

from tilewright.compiler.records import Variant
from tilewright.db.records import Outcome
from tilewright.orchestrator.measure.drift import BUSY

_PLACES = 7
_PLACES_WITHOUT_A_YARDSTICK = 3  # if other trials had one
_NOISE = 1.3  # a variant this much slower than the leader was not just unlucky
_DRIFT = 1.5


class Leaders:
    """The fastest trials. Those timed without a yardstick are ranked apart.

    Nobody knows what pace the machine had for them, so they must not crowd out the others.
    """

    def __init__(self) -> None:
        self._corrected: list[tuple[float, Variant]] = []
        self._raw: list[tuple[float, Variant]] = []
        self._calmest = 1.0  # the least slowdown that a trial has met

    def note(self, variant: Variant, outcome: Outcome) -> None:
        if (seconds := outcome.steady_seconds) is not None:
            ranking = self._raw if outcome.slowdown is None else self._corrected
            ranking.append((seconds, variant))
            ranking.sort(key=lambda pair: pair[0])
            del ranking[_PLACES:]
            self._calmest = min(self._calmest, outcome.slowdown or 1)

    def finalists(self) -> dict[Variant, float]:
        """With their steady times."""
        raw = self._raw[:_PLACES_WITHOUT_A_YARDSTICK] if self._corrected else self._raw
        rankings = [ranking for ranking in (self._corrected, raw) if ranking]
        fastest = min((ranking[0][0] for ranking in rankings), default=0)
        return {
            variant: seconds
            for ranking in rankings
            for seconds, variant in ranking
            if seconds <= _NOISE * min(ranking[0][0], _DRIFT * fastest)
        }

    def at_the_pace_of_trials(
        self, final: Mapping[str, Outcome], default_id: str, default_seconds: float | None
    ) -> dict[str, Outcome]:
        """Restate a final's slowdowns against the default's trial, so that trials compare with it.

        If the machine was busy throughout, no variant is believed to be faster than in its trial.
        """
        now = final[default_id].steady_seconds if default_id in final else None
        pace = now / default_seconds if now and default_seconds else 1.0
        is_busy = pace > BUSY * self._calmest
        least = {variant.id: seconds for seconds, variant in self._corrected if is_busy}

        def restated(key: str, outcome: Outcome) -> Outcome:
            if outcome.seconds is None or outcome.slowdown is None:
                return outcome
            steady = max(outcome.seconds / (outcome.slowdown * pace), least.get(key, 0))
            return replace(outcome, slowdown=outcome.seconds / steady)

        return {key: restated(key, outcome) for key, outcome in final.items()}
