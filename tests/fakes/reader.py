"""One forge's adapter, pointed at its fake, without the rest of the app."""

from kiro.forges.base import Access
from kiro.forges.registry import forge, parse_target
from kiro.redact import Secrets
from kiro.rules.verdict import classify
from kiro.settings import Settings


class Reader:
    def __init__(self, fake, anonymous=False, **section):
        self.fake, self.secrets = fake, Secrets()
        self.settings = Settings(**{fake.name: fake.settings() | section})
        host = parse_target(fake.pull_url(1), self.settings).host
        self.adapter = forge(fake.name).connect(Access(host, anonymous, self.settings, fake.clock, self.secrets))

    def target(self, pull):
        return parse_target(pull.url, self.settings)

    def read(self, pull):
        """A Snapshot, or the ForgeError in its place."""
        return self.adapter.read([self.target(pull)])[0]

    def judge(self, pull, *how):
        """The verdict's status, then the code of each reason."""
        verdict = classify(self.adapter.read_one(self.target(pull)), *how)
        return " ".join([verdict.status, *(reason.code for reason in verdict.reasons if reason.status != "ready")])

    def requests_for(self, pull):
        before = len(self.fake.requests)
        self.adapter.read_one(self.target(pull))
        return len(self.fake.requests) - before

    def log(self, pull):
        return b"".join(self.adapter.log(self.target(pull), self.read(pull).checks[0])).decode()

    def diff(self, pull):
        return b"".join(self.adapter.diff(self.target(pull))).decode()
