"""Background threads, one for each kind of work, so that slow work of one kind never delays another."""

import logging
import threading
import time
from collections.abc import Callable

from kiro.errors import StorageError
from kiro.store.database import db

_LINGER_SECS = 60  # an idle thread stays this long, to keep its database connection for the next round

log = logging.getLogger(__name__)


class Workers:
    def __init__(self) -> None:
        self.closed = False
        self._lock = threading.Lock()
        self._wanted: dict[str, Callable[[], object]] = {}
        self._running: set[str] = set()
        self._threads: dict[str, tuple[threading.Thread, threading.Condition]] = {}

    def kick(self, name: str, work: Callable[[], object]) -> None:
        """Run `work` on the thread called `name`. Kicks that arrive while it runs make one more run."""
        with self._lock:
            if self.closed:
                return
            self._wanted[name] = work
            if name not in self._threads:
                signal = threading.Condition(self._lock)
                thread = threading.Thread(target=self._serve, args=(name, signal), name=name, daemon=True)
                thread.start()
                self._threads[name] = thread, signal
            self._threads[name][1].notify()

    @property
    def idle(self) -> bool:
        with self._lock:
            return not self._wanted and not self._running

    def close(self, patience_secs: float = 3) -> None:
        with self._lock:
            self.closed = True
            threads = list(self._threads.values())
            for _, signal in threads:
                signal.notify()
        deadline = time.monotonic() + patience_secs
        for thread, _ in threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _serve(self, name: str, signal: threading.Condition) -> None:
        while work := self._next(name, signal):
            try:
                work()
            except StorageError as error:
                log.error("%s: %s", name, error.message)
            except Exception:
                log.exception("%s failed; the next sweep runs it again", name)
        db.close()

    def _next(self, name: str, signal: threading.Condition) -> Callable[[], object] | None:
        with self._lock:
            self._running.discard(name)
            if not signal.wait_for(lambda: self.closed or name in self._wanted, _LINGER_SECS) or self.closed:
                del self._threads[name]
                return None
            self._running.add(name)
            return self._wanted.pop(name)
