"""How long a chat message takes from its arrival to its turn being on disk, against the loopback fakes.

Discord is timed from the gateway sending its frame. Webex is timed from the answer that lists the message, so that
waiting for a poll is left out. Turns are held, so no agent starts.
"""

import queue
import statistics
import tempfile
import time
from pathlib import Path

from kiro.clock import Clock
from kiro.store.database import db
from tests.fakes.discord import FakeDiscord
from tests.fakes.server import Request
from tests.fakes.webex import FakeWebex
from tests.harness import App, until

MESSAGES = 15


def measure() -> dict[str, float]:
    """Median seconds, for each channel."""
    with FakeDiscord() as discord, FakeWebex() as webex, tempfile.TemporaryDirectory() as folder:
        config = {"agent": {"name": "none"}, "discord": discord.settings(), "webex": webex.settings()}
        app = App(Path(folder), Clock(), config).start()
        try:
            until(lambda: all(status.connected for status in app.gateway.hub.statuses()) and app.gateway.workers.idle)
            return _time(app, discord, webex)
        finally:
            app.close()


def _time(app: App, discord: FakeDiscord, webex: FakeWebex) -> dict[str, float]:
    queued: queue.SimpleQueue[float] = queue.SimpleQueue()
    app.gateway.queue.remind = lambda _: queued.put(time.perf_counter())  # called once the turn is committed
    app.gateway.queue.interrupt()
    listed: list[float] = []

    def note_listing(request: Request) -> None:
        if request.path.endswith("/messages"):
            listed.append(time.perf_counter())

    webex.outage = note_listing
    times: dict[str, list[float]] = {"discord": [], "webex": []}
    for number in range(MESSAGES):
        sent = time.perf_counter()
        discord.say(f"Message {number}")
        times["discord"].append(queued.get(timeout=10) - sent)
        webex.say(f"Message {number}")
        app.gateway.hub.channels["webex"].catch_up()
        times["webex"].append(queued.get(timeout=10) - listed[-1])
    assert db.rows("SELECT count(*) FROM turn WHERE state = 'queued'") == [(2 * MESSAGES,)]
    return {name: statistics.median(values) for name, values in times.items()}


if __name__ == "__main__":
    for name, secs in measure().items():
        print(f"{name}: {secs * 1000:.1f} ms")
