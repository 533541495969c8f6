"""A relay in front of the real Gitea, for tests that must know exactly what a probe was told."""

import re
from urllib.parse import urlencode

import requests

from tests.fakes.server import FakeServer, Reply
from tests.harness import PATIENCE_SECS


class Relay(FakeServer):
    """It passes reads on and changes nothing. `pulls_read` holds each reply about a pull request itself."""

    def __init__(self, gitea):
        super().__init__()
        self._gitea, self.pulls_read = gitea, []

    def handle(self, request):
        with requests.Session() as http:
            http.trust_env = False
            reply = http.request(
                request.method,
                f"{self._gitea.url}{request.path}?{urlencode(request.query)}",
                headers={name: request.headers[name] for name in ("Accept", "Authorization")},
                allow_redirects=False,
                timeout=PATIENCE_SECS,
            )
        if reply.ok and re.search(r"/pulls/\d+$", request.path):
            self.pulls_read.append(reply.json())
        kept = ("Content-Type", "Link", "Location", "X-Total-Count")
        return Reply(
            reply.content, reply.status_code, {name: reply.headers[name] for name in kept if name in reply.headers}
        )
