"""Reading the real Gitea: with the adapter alone, and through a relay that records requests and can alter replies."""

import time

import requests

from kiro.forges.base import ForgeError
from kiro.forges.registry import Forges, lane_of, parse_target
from kiro.redact import Secrets
from kiro.rules.verdict import classify
from kiro.settings import Settings
from tests.fakes.agent import call
from tests.fakes.server import FakeServer, Reply
from tests.harness import PATIENCE_SECS, until

LINES = "".join(f"line {number}\n" for number in range(1, 31))


def edited(**changes):
    """LINES with some replaced: `edited(l3="new")` changes line 3."""
    return "".join(f"{changes.get(f'l{number}', f'line {number}')}\n" for number in range(1, 31))


def eventually(condition, what="Gitea to catch up"):
    """Gitea does part of the work of a push in the background, in real time."""
    return until(lambda: condition() or time.sleep(0.1), what)


def reasons(chat):
    return chat.record["classification"]["reasons"]


def evidence(agent, chat, kind, **more):
    """What the conversation's agent is told when it calls monitor_evidence."""
    before = len(agent.tool_results)
    agent.on("fetch it now", call("monitor_evidence", kind=kind, **more))
    chat.say("fetch it now")
    return agent.tool_results[before].text


class Relay(FakeServer):
    """Passes each request on to Gitea. With `rechecking`, pull requests read as on a server whose queue is stuck."""

    def __init__(self, gitea):
        super().__init__()
        self.gitea, self.rechecking = gitea, False

    def handle(self, request):
        with requests.Session() as session:
            session.trust_env = False
            reply = session.get(
                f"http://127.0.0.1:{self.gitea.port}{request.path}",
                params=request.query,
                headers={"Authorization": request.headers["Authorization"]},
                allow_redirects=False,
                timeout=PATIENCE_SECS,
            )
        body = reply.content.replace(b'"mergeable":true', b'"mergeable":false') if self.rechecking else reply.content
        kept = {name: reply.headers[name] for name in ("X-Total-Count", "Location") if name in reply.headers}
        return Reply(body, reply.status_code, kept)

    def relayed(self, url):
        return url.replace(f":{self.gitea.port}", f":{self.port}")

    def settings(self, token=None):
        return {"servers": [{"url": self.relayed(self.gitea.url), "token": token}]}


class Reader:
    """The adapter without the rest of the app. It reads through `relay`, with `token`."""

    def __init__(self, relay, clock, token=None):
        self.relay, self.settings = relay, Settings(gitea=relay.settings(token))
        self.forges = Forges(self.settings, clock, Secrets())

    def target(self, pull):
        return parse_target(self.relay.relayed(pull.url), self.settings)

    def adapter(self, pull):
        return self.forges.adapter(lane_of(self.target(pull), "dashboard"))

    def read(self, pull):
        """A Snapshot, or the ForgeError in its place."""
        return self.adapter(pull).read([self.target(pull)])[0]

    def snapshot(self, pull):
        result = self.read(pull)
        assert not isinstance(result, ForgeError), result.message
        return result

    def reasons(self, pull, objective="review_ready"):
        return [reason.text for reason in classify(self.snapshot(pull), objective).reasons]

    def requests_for(self, pull):
        before = len(self.relay.requests)
        self.snapshot(pull)
        return len(self.relay.requests) - before

    def log(self, pull, name):
        check = next(check for check in self.snapshot(pull).checks if check.name == name)
        return b"".join(self.adapter(pull).log(self.target(pull), check)).decode()
