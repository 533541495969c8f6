"""The app beside a fake Slack. A test module imports the fixtures, and `both_ways` runs a test on each transport."""

import pytest

from kiro.store.database import db
from tests.fakes.slack import FakeSlack
from tests.harness import App, Chat, until

both_ways = pytest.mark.parametrize("transport", ["socket", "http"])


class SlackApp(App):
    status = property(lambda self: self.gateway.hub.statuses()[0])

    def ready(self):
        until(lambda: self.status.connected, "Slack to connect")
        self.settle()
        return self

    def chat_at(self, message):
        """The open conversation of a thread's first message, or of any message of a DM."""
        addresses = (message["channel"], f"{message['channel']}:{message['ts']}")
        [(key,)] = db.rows("SELECT id FROM conversation WHERE address IN (?, ?) AND closed_at IS NULL", *addresses)
        return Chat(self, key)

    def retry(self, secs=60):
        """Let the outbox's waits run out."""
        self.clock.advance(secs)
        self.sweep()


@pytest.fixture
def transport():
    return "socket"


@pytest.fixture
def slack(clock, transport):
    with FakeSlack(clock, transport) as fake:
        yield fake


@pytest.fixture
def start(tmp_path, clock, config, agent, slack):
    """Starts the app with the fake's settings, changed as given."""
    running = SlackApp(tmp_path, clock, config, agent)
    slack.hooks_at = lambda: running.url

    def start(**changes):
        config["slack"] = slack.settings() | changes
        return running.start()

    yield start
    running.close()


@pytest.fixture
def app(start):
    return start().ready()
