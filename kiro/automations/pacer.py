"""One lane's pace: what its quota allows at present, and the beats that its watches keep."""

from collections.abc import Iterable

from kiro.forges.base import Adapter
from kiro.rules.pacing import LanePace, govern, scarce_allowance
from kiro.rules.state import Automation, Monitor
from kiro.store.records import count_by_interval

_RECOUNT_SECS = 5  # counting the lane's watches takes a pass over them all, so not for every batch


class Pacer:
    def __init__(self, lane: str) -> None:
        self._lane = lane
        self._beats: dict[tuple[int, bool], float] = {}
        self._counts: list[tuple[int, bool, int]] = []
        self._counted_at = float("-inf")
        self.pace = LanePace(beats=self._beats)

    def review(self, adapter: Adapter | None, now: float) -> None:
        quota = adapter.quota if adapter else None
        if not adapter or not quota:
            self.pace = LanePace(beats=self._beats)
            return
        if not 0 <= now - self._counted_at < _RECOUNT_SECS:
            self._counted_at, self._counts = now, count_by_interval(self._lane)
        # Until they are counted, assume one busy watch: the first must not look early on a quota too small for it.
        early = sum(watches for _, is_early, watches in self._counts if is_early) or 1
        others = {interval: watches for interval, is_early, watches in self._counts if not is_early}
        steady = govern(quota.limit / quota.window_secs, early, others, adapter.cost)
        scarce = govern(scarce_allowance(quota.remaining, quota.reset_at - now), early, others, adapter.cost)
        self.pace = LanePace(steady, scarce, quota.reset_at, quota.reported, self._beats)

    def keep_beats(self, read: Iterable[Automation], at: float) -> None:
        """Note when the monitors that were just read will be again, so that others can join them."""
        alike = {(one.interval, one.early): one for one in read if isinstance(one, Monitor) and one.state == "active"}
        for key, one in alike.items():
            self._beats[key], _ = self.pace.next_probe(one.spec, one.early, at)
