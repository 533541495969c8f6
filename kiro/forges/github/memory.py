"""What was worked out from an earlier reply, kept while the thing it came from is unchanged."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

from kiro.clock import Clock

T = TypeVar("T")

_MOST = 2000


class Memory(Generic[T]):
    def __init__(self, clock: Clock, secs: float) -> None:
        self._clock, self._secs = clock, secs
        self._kept: dict[Hashable, tuple[object, float, T]] = {}
        self._lock = threading.Lock()

    def recall(self, key: Hashable, version: object = None) -> T | None:
        kept = self._kept.get(key)
        return kept[2] if kept and kept[0] == version and 0 <= self._clock.now() - kept[1] < self._secs else None

    def keep(self, key: Hashable, value: T, version: object = None) -> None:
        with self._lock:
            self._kept.pop(key, None)
            self._kept[key] = version, self._clock.now(), value
            if len(self._kept) > _MOST:
                del self._kept[next(iter(self._kept))]
