"""Acknowledging over HTTP. The reply must go between the write and the turn, so another thread takes the payload."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from flask import Response

from kiro.errors import StorageError

_STORE_SECS = 15  # longer than a write can wait for the database
_REPLY_SECS = 3  # Slack's own timeout; after it, the turn stops waiting for our reply to be sent


class Webhooks:
    def __init__(
        self, take: Callable[[Any, Callable[[], None]], None], in_background: Callable[[Callable[[], None]], None]
    ) -> None:
        """`take` gets each payload, and the function that acknowledges it."""
        self._take, self._in_background = take, in_background
        self._waiting: deque[tuple[Any, Future[None], threading.Event]] = deque()

    def answer(self, payload: Any) -> Response:
        """Waits for the write alone. One that fails raises here, so that Slack sends the payload again."""
        stored: Future[None] = Future()
        replied = threading.Event()
        self._waiting.append((payload, stored, replied))
        self._in_background(self._take_all)
        try:
            stored.result(_STORE_SECS)
        except TimeoutError:
            replied.set()
            raise StorageError("The message was not stored in time. Send it again.") from None
        response = Response()
        response.call_on_close(replied.set)
        return response

    def _take_all(self) -> None:
        while self._waiting:
            self._take_one(*self._waiting.popleft())

    def _take_one(self, payload: Any, stored: Future[None], replied: threading.Event) -> None:
        def acknowledge() -> None:
            stored.set_result(None)
            replied.wait(_REPLY_SECS)

        try:
            self._take(payload, acknowledge)
        except Exception as error:
            if stored.done():
                raise  # the payloads queued behind this one have each scheduled another run
            stored.set_exception(error)
