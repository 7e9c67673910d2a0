"""How a kernel's search stands: the few numbers that outlast its study and its model."""

from dataclasses import dataclass, field


@dataclass
class Standing:
    trial_count: int = 0  # the variants with a result, in this run or before it
    in_flight: int = 0
    exhausted: bool = False  # every legal variant is known to be tried or in flight
    # The trial count and the time at each new best.
    _records: list[tuple[int, float]] = field(default_factory=list)

    @property
    def best_seconds(self) -> float | None:
        return self._records[-1][1] if self._records else None

    def note(self, seconds: float | None) -> None:
        """Count one more result. A failure has no time."""
        self.trial_count += 1
        if seconds is not None and (not self._records or seconds < self._records[-1][1]):
            self._records.append((self.trial_count, seconds))

    def forget_results(self) -> None:
        self.trial_count = 0
        self._records.clear()

    def recent_gain(self, trials: int) -> float:
        """The fraction by which the last `trials` results have cut the best time."""
        if not self._records:
            return 0.0
        earlier = [s for count, s in self._records if count <= self.trial_count - trials]
        return 1 - self._records[-1][1] / min(earlier, default=self._records[0][1])

    def trials_since_gain(self, least: float = 0.01) -> int:
        """How many results ago the best time came within the fraction `least` of what it is."""
        near = (n for n, seconds in self._records if seconds * (1 - least) <= self._records[-1][1])
        return self.trial_count - next(near, 0)
