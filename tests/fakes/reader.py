"""One forge's adapter, pointed at its fake, without the rest of the app."""

from urllib.parse import urlsplit

from kiro.forges.base import Access, ForgeError
from kiro.forges.registry import forge, parse_target
from kiro.redact import Secrets
from kiro.rules.verdict import classify
from kiro.settings import Settings


class Reader:
    def __init__(self, fake, anonymous=False, host=None, hosts=None, **section):
        self.fake, self.secrets = fake, Secrets()
        host = host or urlsplit(fake.pull_url(1)).netloc
        allowed = {f"{fake.name}_hosts": hosts or [host]} if fake.name in ("github", "gitlab") else {}
        self.settings = Settings(**{fake.name: fake.settings() | section}, dashboard=allowed)
        self.adapter = forge(fake.name).connect(Access(host, anonymous, self.settings, fake.clock, self.secrets))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.adapter.client.close()

    def target(self, pull):
        return parse_target(getattr(pull, "url", pull), self.settings)

    def read(self, pull):
        """A Snapshot, or the ForgeError in its place."""
        return self.read_all(pull)[0]

    def read_all(self, *pulls):
        return self.adapter.read([self.target(pull) for pull in pulls])

    def snapshot(self, pull):
        return self.adapter.read_one(self.target(pull))

    def error(self, pull):
        result = self.read(pull)
        assert isinstance(result, ForgeError), result
        return result

    def verdict(self, pull, *how):
        return classify(self.snapshot(pull), *how)

    def status(self, pull, *how):
        return self.verdict(pull, *how).status

    def codes(self, pull, *how):
        return [reason.code for reason in self.verdict(pull, *how).reasons]

    def judge(self, pull, *how):
        """The verdict's status, then the code of each reason."""
        verdict = self.verdict(pull, *how)
        return " ".join([verdict.status, *(reason.code for reason in verdict.reasons if reason.status != "ready")])

    def requests_for(self, pull):
        before = len(self.fake.requests)
        self.snapshot(pull)
        return len(self.fake.requests) - before

    def log(self, pull, name=None):
        """Of the check with that name, or else of the first."""
        check = next(check for check in self.read(pull).checks if name in (None, check.name))
        return b"".join(self.adapter.log(self.target(pull), check)).decode()

    def diff(self, pull):
        return b"".join(self.adapter.diff(self.target(pull))).decode()
