"""How often one host and credential is probed: early looks, the quota's shares, and keeping watches in step."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from kiro.rules.specs import AUTOMATIC_INTERVAL, MonitorSpec

EARLY_SECS = 12
RETRY_SECS = 60
WEBHOOK_BURST_SECS = 3  # webhooks this close together are one burst
MAX_SLACK_SECS = 15
_EARLY_SHARE = 0.1
_ALL_SHARE = 0.5


class Pace(Struct, frozen=True):
    """The intervals that fit into an allowance of requests."""

    early_secs: float = EARLY_SECS
    stretch: float = 1  # what every other interval is multiplied by

    def interval(self, wanted: int, early: bool) -> float:
        return min(self.early_secs, AUTOMATIC_INTERVAL * self.stretch) if early else wanted * self.stretch


class LanePace(Struct, frozen=True):
    steady: Pace = Pace()  # what the whole quota allows
    scarce: Pace = Pace()  # what is left of it allows, until the reset
    reset_at: float = 0
    reported: bool = True  # False if the quota is only a documented figure, which paces automatic intervals alone
    beats: Mapping[tuple[int, bool], float] = {}  # the next probe of the watches with each (interval, early)

    def next_probe(self, spec: MonitorSpec, early: bool, at: float) -> tuple[float, int | None]:
        """When to probe next, and the interval if the quota has stretched it.

        A watch joins the beat of others like it if that comes within its interval. So watches that were armed at
        different moments share requests from their second probe on, and none waits longer for it.
        """
        wanted = EARLY_SECS if early else spec.interval
        secs: float = wanted
        if self.reported or spec.interval_secs is None:
            until_reset = min(self.scarce.interval(wanted, early), self.reset_at + 1 - at)
            secs = max(self.steady.interval(wanted, early), until_reset)
        beat = self.beats.get((wanted, early), 0)
        return beat if at + slack(secs) < beat <= at + secs else at + secs, round(secs) if secs >= wanted + 1 else None


def scarce_allowance(remaining: int, secs_to_reset: float) -> float:
    """The requests per second that are left until the reset, after what others (the agent's own `gh`) have used."""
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


def slack(interval: float) -> float:
    """How much sooner than due a probe may run, to share a request that is being made anyway."""
    return min(interval / 20, MAX_SLACK_SECS)


def next_webhook_probe(now: float, last: float | None) -> float:
    """When a webhook's probe runs: at once for the first of a burst, and once more for all the rest.

    `last` is when the last such probe ran, or will.
    """
    if last is None or abs(now - last) > WEBHOOK_BURST_SECS:
        return now
    return last if now < last else last + WEBHOOK_BURST_SECS
