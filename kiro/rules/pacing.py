"""How often one host and credential is probed: early looks, the quota governor, and keeping watches in step."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from kiro.rules.specs import AUTOMATIC_INTERVAL, MonitorSpec

EARLY_SECS = 12
RETRY_SECS = 60
_EARLY_SHARE = 0.1
_ALL_SHARE = 0.5


class Pace(Struct, frozen=True):
    early_secs: float = EARLY_SECS
    stretch: float = 1  # what every other interval is multiplied by

    def gap(self, wanted: int, early: bool) -> float:
        return min(self.early_secs, AUTOMATIC_INTERVAL * self.stretch) if early else wanted * self.stretch


def wanted_gap(spec: MonitorSpec, eager: bool) -> int:
    return spec.interval_secs or (EARLY_SECS if eager else AUTOMATIC_INTERVAL)


def scarce_allowance(remaining: int, secs_to_reset: float) -> float:
    """The quota that a second brings until the reset, once others (the agent's own `gh`) have had their part."""
    return max(remaining, 1) / secs_to_reset if secs_to_reset > 0 else float("inf")


def govern(per_sec: float, early: int, others: Mapping[int, int], cost: Callable[[int], float]) -> Pace:
    """Fit `early` busy pull requests, and `others` counted by interval, into their shares of the allowance."""
    early_cost = cost(early) if early else 0
    early_secs = max(EARLY_SECS, early_cost / (_EARLY_SHARE * per_sec))
    regular = sum(cost(watches) / interval for interval, watches in others.items())
    if early_secs < AUTOMATIC_INTERVAL:
        return Pace(early_secs, max(1, regular / (_ALL_SHARE * per_sec - early_cost / early_secs)))
    # No room for early looks: the busy ones are probed as often as the rest.
    stretch = max(1, (regular + early_cost / AUTOMATIC_INTERVAL) / (_ALL_SHARE * per_sec))
    return Pace(AUTOMATIC_INTERVAL * stretch, stretch)


def slack(gap: float) -> float:
    """How much sooner than due a probe may run, to share a request that is going anyway."""
    return min(gap / 20, 15)


def in_step(at: float, gap: float, beat: float) -> float:
    """The next probe: on the beat that others with this gap keep, if that is within one gap, else a new beat.

    So watches armed at different moments share requests from their second probe on, and none waits longer for it.
    """
    return beat if at + slack(gap) < beat <= at + gap else at + gap
