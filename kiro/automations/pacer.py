"""One lane's pace: what its quota allows at present, and the beat that its watches keep."""

from kiro.forges.base import Adapter
from kiro.rules.pacing import Pace, govern, in_step, scarce_allowance, wanted_gap
from kiro.rules.specs import MonitorSpec
from kiro.store.database import db

_RECOUNT_SECS = 5  # counting the lane's watches takes a pass over them all, so not for every batch


class Pacer:
    def __init__(self, lane: str) -> None:
        self._lane = lane
        self._steady = self._scarce = Pace()
        self._reset_at, self._reported = 0.0, True
        self._beats: dict[tuple[int, bool], float] = {}
        self._counts: list[tuple[int, bool, int]] = []
        self._counted_at = float("-inf")

    def review(self, adapter: Adapter | None, now: float) -> None:
        quota = adapter.quota if adapter else None
        if not adapter or not quota:
            self._steady = self._scarce = Pace()
            return
        if not 0 <= now - self._counted_at < _RECOUNT_SECS:
            self._counted_at = now
            self._counts = db.rows(
                "SELECT gap, early, count(DISTINCT target) FROM automation WHERE state = 'active' AND lane = ? "
                "GROUP BY gap, early",
                self._lane,
            )
        # Until they are counted, assume one busy watch: the first must not look early on a quota too small for it.
        early = sum(watches for _, is_early, watches in self._counts if is_early) or 1
        others = {gap: watches for gap, is_early, watches in self._counts if not is_early}
        self._steady = govern(quota.limit / quota.window_secs, early, others, adapter.cost)
        self._scarce = govern(scarce_allowance(quota.remaining, quota.reset_at - now), early, others, adapter.cost)
        self._reset_at, self._reported = quota.reset_at, quota.reported

    def next_probe(self, spec: MonitorSpec, eager: bool, at: float) -> tuple[float, int | None]:
        """When to probe next, and the gap if the quota has stretched it."""
        wanted, early = wanted_gap(spec, eager), eager and spec.interval_secs is None
        gap: float = wanted
        if self._reported or spec.interval_secs is None:
            gap = max(self._steady.gap(wanted, early), min(self._scarce.gap(wanted, early), self._reset_at + 1 - at))
        beat = self._beats[wanted, early] = in_step(at, gap, self._beats.get((wanted, early), 0))
        return beat, round(gap) if gap >= wanted + 1 else None
