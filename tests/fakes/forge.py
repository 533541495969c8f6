"""A pull request as a story tells it, whichever forge holds it. Each fake forge renders these in its own API."""

import hashlib
import itertools
from dataclasses import dataclass, field

from kiro.clock import Clock
from tests.fakes.server import FakeServer

OWNER = "owner"  # the login that the fake's token belongs to


@dataclass
class Run:
    id: int
    name: str
    state: str  # running, passed, failed, cancelled or skipped
    required: bool = False
    log: object = "error: it failed\n"  # text, or a function that gives an iterator of bytes


@dataclass
class Note:
    id: int
    author: str
    body: str
    at: float
    bot: bool = False
    outsider: bool = False


@dataclass
class Talk:
    id: int
    path: str
    line: int
    notes: list
    resolved: bool = False


@dataclass
class Vote:
    id: int
    approves: bool
    body: str = ""


@dataclass
class PullRequest:
    """Open, mergeable and without checks until the story says otherwise."""

    forge: "FakeForge"
    number: int
    url: str
    head: str = ""
    title: str = "Add widgets"
    branch: str = "feature"
    base: str = "main"
    state: str = "open"  # open, merged or closed
    draft: bool = False
    conflict: bool = False
    needs_approval: bool = False
    diff: str = "diff --git a/app.py b/app.py\n--- a/app.py\n+++ b/app.py\n@@ -1 +1 @@\n-old\n+new\n"
    runs: dict = field(default_factory=dict)  # by name, for the current head
    failing_on_base: set = field(default_factory=set)
    talks: list = field(default_factory=list)
    votes: dict = field(default_factory=dict)  # by reviewer

    def push(self, head=None):
        """A new head, on which nothing has run yet."""
        self.head = head or hashlib.sha1(str(self.forge.next_id()).encode()).hexdigest()
        self.runs = {}
        return self

    def check(self, name, state, **more):
        """Set a check's state. One that had finished becomes a new run."""
        last = self.runs.get(name)
        run_id = last.id if last and last.state == "running" else self.forge.next_id()
        self.runs = {**self.runs, name: Run(run_id, name, state, **{"required": bool(last and last.required), **more})}
        return self

    def request_changes(self, reviewer="reviewer", body="Please rework this."):
        self.votes[reviewer] = Vote(self.forge.next_id(), False, body)

    def approve(self, reviewer="reviewer"):
        self.votes[reviewer] = Vote(self.forge.next_id(), True)

    def open_thread(self, body="Rename this.", author="reviewer", path="app.py", line=3, **who):
        talk = Talk(self.forge.next_id(), path, line, [])
        self.reply(talk, body, author, **who)
        self.talks.append(talk)
        return talk

    def reply(self, talk, body, author="reviewer", **who):
        talk.notes.append(Note(self.forge.next_id(), author, body, self.forge.clock.now(), **who))

    @property
    def approved(self):
        return any(vote.approves for vote in self.votes.values())


class FakeForge(FakeServer):
    """Holds one repository. It answers only the right paths, parameters and credentials, as the real one would."""

    name = ""  # its section of the settings

    def __init__(self, clock=None, tls=None):
        super().__init__(tls)
        self.clock = clock or Clock()
        self.token = f"{self.name}-token-0123456789"  # change it to make the app's credential a wrong one
        self.public = False  # whether it answers without a credential
        self.page_size = 100  # the most that a page holds, whatever is asked for
        self.pulls = {}
        self.next_id = itertools.count(1000).__next__

    def pull(self, number=None, **fields):
        number = number or len(self.pulls) + 1
        self.pulls[number] = PullRequest(self, number, self.pull_url(number), **fields).push(fields.get("head"))
        return self.pulls[number]

    def pull_url(self, number):
        """The address that a person would paste, on the forge's public host."""
        raise NotImplementedError

    def settings(self):
        """Its section of config.toml, as a dict: `api_url`, and the credential if that is a setting."""
        raise NotImplementedError

    def environ(self):
        """The variables that carry its credential, if any do."""
        return {}

    def rate_limit(self, secs):
        """The Reply with which this forge says to come back in `secs`."""
        raise NotImplementedError

    def webhook(self, pull, secret):
        """The headers and body of a signed webhook saying that a check on `pull` has changed."""
        raise NotImplementedError
