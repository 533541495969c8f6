"""How long a Slack mention takes from leaving the loopback fake to its turn being on disk, on each transport.

Each mention opens a new thread, which costs more than a reply. Turns are held, so no agent starts.
"""

import queue
import statistics
import tempfile
import time
from pathlib import Path

from kiro.clock import Clock
from kiro.store.database import db
from tests.fakes.slack import BOT, CHANNEL, OWNER, SIGNING_SECRET, FakeSlack
from tests.harness import App, until

MESSAGES = 25


def measure() -> dict[str, float]:
    """Median seconds, for each transport."""
    with FakeSlack(Clock()) as slack, tempfile.TemporaryDirectory() as folder:
        config = {"agent": {"name": "none"}, "slack": slack.settings() | {"signing_secret": SIGNING_SECRET}}
        app = App(Path(folder), Clock(), config).start()
        slack.hooks_at = lambda: app.url
        try:
            until(lambda: app.gateway.hub.statuses()[0].connected and app.gateway.workers.idle)
            return _time(app, slack)
        finally:
            app.close()


def _time(app: App, slack: FakeSlack) -> dict[str, float]:
    queued: queue.SimpleQueue[float] = queue.SimpleQueue()
    app.gateway.queue.remind = lambda _: queued.put(time.perf_counter())  # called once the turn is committed
    app.gateway.queue.interrupt()

    def delay(send) -> float:
        event = slack.event(slack.write(CHANNEL, text=f"<@{BOT}> hello", user=OWNER), type="app_mention")
        sent = time.perf_counter()
        send(event)
        return queued.get(timeout=10) - sent

    ways = {"slack_socket": slack.push, "slack_http": slack.webhook}
    medians = {name: statistics.median(delay(send) for _ in range(MESSAGES)) for name, send in ways.items()}
    assert db.rows("SELECT count(*) FROM turn WHERE state = 'queued'") == [(2 * MESSAGES,)]
    return medians


if __name__ == "__main__":
    for name, secs in measure().items():
        print(f"{name}: {secs * 1000:.1f} ms")
