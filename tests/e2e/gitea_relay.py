"""A relay in front of the real Gitea, which records requests and can alter replies."""

import re

import requests

from tests.fakes.server import FakeServer, Reply
from tests.harness import PATIENCE_SECS


class Relay(FakeServer):
    """Passes each request on to Gitea. With `rechecking`, pull requests read as on a server whose queue is stuck."""

    def __init__(self, gitea):
        super().__init__()
        self.gitea, self.rechecking = gitea, False
        self.pulls_read = []  # each of Gitea's own replies about a pull request itself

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
        if reply.status_code == 200 and re.search(r"/pulls/\d+$", request.path):
            self.pulls_read.append(reply.json())
        body = reply.content.replace(b'"mergeable":true', b'"mergeable":false') if self.rechecking else reply.content
        kept = {name: reply.headers[name] for name in ("X-Total-Count", "Location") if name in reply.headers}
        return Reply(body, reply.status_code, kept)

    def relayed(self, url):
        return url.replace(f":{self.gitea.port}", f":{self.port}")

    def settings(self, token=None):
        return {"servers": [{"url": self.relayed(self.gitea.url), "token": token}]}
