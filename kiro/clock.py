"""The time, as an object that tests replace."""

import time
from datetime import UTC, datetime


class Clock:
    def now(self) -> float:
        """Seconds since the epoch. Runs on while the machine sleeps, and can be set back."""
        return time.time()

    def awake(self) -> float:
        """Seconds from an arbitrary start, not counting the machine's sleep."""
        return time.monotonic()


def iso(moment: float | None) -> str | None:
    return None if moment is None else datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
