"""The GitLab adapter, connected to a fake and asked in a story's terms."""

from urllib.parse import urlsplit

import pytest

from kiro.forges.base import Access, ForgeError
from kiro.forges.gitlab import FORGE
from kiro.redact import Secrets
from kiro.rules.verdict import classify
from kiro.settings import Settings


class Reader:
    def __init__(self, fake, anonymous=False):
        self.settings = Settings(gitlab=fake.settings(), dashboard={"gitlab_hosts": [fake.host]})
        self.secrets = Secrets()
        self.adapter = FORGE.connect(Access(fake.host, anonymous, self.settings, fake.clock, self.secrets))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.adapter.client.close()

    def target(self, pull):
        return FORGE.parse(urlsplit(pull.url), self.settings)

    def read(self, pull):
        return self.adapter.read_one(self.target(pull))

    def status(self, pull, objective="review_ready"):
        return classify(self.read(pull), objective).status

    def codes(self, pull, objective="review_ready"):
        return [reason.code for reason in classify(self.read(pull), objective).reasons]

    def error(self, pull):
        with pytest.raises(ForgeError) as caught:
            self.read(pull)
        return caught.value

    def log(self, pull, name):
        (check,) = (check for check in self.read(pull).checks if check.name == name)
        return b"".join(self.adapter.log(self.target(pull), check))
