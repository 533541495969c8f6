"""When an automation is next due."""

from math import floor

from kiro.rules.memory import LoopMemory, MonitorMemory

HOLD_SECS = 300  # the longest that further failures on one head wait for its other checks
CUE_SECS = 3  # webhooks this close together are one burst


def next_look(at: float, probe_at: float, memory: MonitorMemory, settle_secs: int, cued_at: float | None) -> float:
    """The earliest of the regular probe, the end of settling, the end of a hold, and a webhook's cue.

    `at` is when the last probe began. A moment before that has had its probe, and must not bring on another.
    """
    moments = [probe_at]
    if memory.green_since is not None:
        moments.append(memory.green_since + settle_secs)
    if memory.held_since is not None and memory.held_since + HOLD_SECS > at:
        moments.append(memory.held_since + HOLD_SECS)
    if memory.withheld and memory.unsure_until > at:
        moments.append(memory.unsure_until)
    if cued_at is not None and cued_at > at:
        moments.append(cued_at)
    return min(moments)


def next_cue(now: float, cued_at: float | None) -> float:
    """When a webhook's probe runs: at once for the first of a burst, and once more for all the rest."""
    if cued_at is None or abs(now - cued_at) > CUE_SECS:
        return now
    return cued_at if now < cued_at else cued_at + CUE_SECS


def next_cycle(now: float, memory: LoopMemory, interval: int) -> float:
    """The first of anchor + n × interval that is still ahead.

    Armed at 12:00 with 30 minutes, that is 12:30 at 12:10, and 15:30 after a sleep until 15:10.
    """
    elapsed = max(now, memory.passed, memory.anchor) - memory.anchor
    return memory.anchor + (floor(elapsed / interval + 1e-6) + 1) * interval
