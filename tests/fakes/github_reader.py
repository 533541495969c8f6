"""The GitHub adapter, put in front of the fake."""

from urllib.parse import urlsplit

import pytest

from kiro.forges.base import Access
from kiro.forges.github import FORGE
from kiro.redact import Secrets
from kiro.rules.verdict import classify
from kiro.settings import Settings


class Reader:
    def __init__(self, fake, host="github.com", anonymous=False, hosts=()):
        self.settings = Settings(github=fake.settings(), dashboard={"github_hosts": list(hosts)})
        self.adapter = FORGE.connect(Access(host, anonymous, self.settings, fake.clock, Secrets()))

    def target(self, pull):
        return FORGE.parse(urlsplit(getattr(pull, "url", pull)), self.settings)

    def read(self, *pulls):
        return self.adapter.read([self.target(pull) for pull in pulls])

    def snapshot(self, pull):
        return self.adapter.read_one(self.target(pull))

    def verdict(self, pull, *args):
        return classify(self.snapshot(pull), *args)

    def status(self, pull, *args):
        return self.verdict(pull, *args).status


@pytest.fixture
def reader(github):
    made = Reader(github)
    yield made
    made.adapter.client.close()
