"""Telling a real conflict from one that GitHub still reports after it was resolved."""

from msgspec.structs import replace

from kiro.clock import Clock
from kiro.forges.base import ForgeError
from kiro.forges.cache import Cache
from kiro.forges.github.rest import Rest
from kiro.rules.snapshot import Snapshot
from kiro.rules.specs import Target


class Conflicts:
    """GitHub caches its answer, and can go on saying CONFLICTING after a push that merged the base.

    That would wake the agent for the conflict that it has just resolved. A head that contains the whole base cannot
    conflict with it, so each conflict is checked against a comparison of the two.
    """

    def __init__(self, rest: Rest, clock: Clock) -> None:
        self._rest = rest
        self._believed = Cache[bool](clock, float("inf"))

    def confirm(self, target: Target, snapshot: Snapshot) -> Snapshot:
        """The snapshot, with an impossible conflict turned into "unknown"."""
        if snapshot.mergeable != "conflict":
            return snapshot
        # "Impossible" is not cached: the base can move at any time, and bring a real conflict.
        believed = self._believed.get_or_load(
            target.url, lambda: self._is_possible(target, snapshot), (snapshot.head, snapshot.base), cacheable=bool
        )
        return snapshot if believed else replace(snapshot, mergeable="unknown")

    def _is_possible(self, target: Target, snapshot: Snapshot) -> bool:
        try:
            return self._rest.commits_behind(target, snapshot.base, snapshot.head) > 0
        except ForgeError:
            return True  # with no comparison, GitHub's word stands
