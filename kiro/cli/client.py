"""The command line's side of the API. It uses the standard library alone, to start quickly."""

import json
import sys
import time
from collections.abc import Callable
from http.client import HTTPConnection, HTTPException
from typing import Any

from kiro.errors import Refused, UserError
from kiro.instance import Instance

_START_SECS = 30
_REPLY_SECS = 660  # making a worktree of a large repository takes a while


class NotRunning(Refused):
    def __init__(self, instance: Instance) -> None:
        super().__init__(
            "not_running",
            f"Kiro Monitor is not running for {instance.folder}, so nothing is being watched. "
            "Start it with `kiro-monitor`; stored watches then go on.",
        )


class Client:
    def __init__(self, instance: Instance) -> None:
        """Raises NotRunning."""
        url = instance.announced_url()
        if not url:
            raise NotRunning(instance)
        self.url, self._instance = url, instance
        self._connection = HTTPConnection(url.removeprefix("http://"), timeout=_REPLY_SECS)
        try:
            self._connection.connect()
        except OSError:
            raise NotRunning(instance) from None

    def call(self, method: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {self._instance.token()}", "Content-Type": "application/json"}
        try:
            self._connection.request(method, f"/api{path}", None if body is None else json.dumps(body), headers)
            reply = self._connection.getresponse()
            answer = json.loads(reply.read())
        except (OSError, HTTPException, ValueError) as error:
            raise Refused(
                "no_answer", f"The server at {self.url} gave no usable answer ({error}). Restart it."
            ) from None
        if reply.status >= 400:
            raise UserError(answer["error"]["code"], answer["error"]["message"])
        return answer


def wait_for_server(instance: Instance, failed: Callable[[], bool] = lambda: False) -> Client:
    deadline = time.monotonic() + _START_SECS
    while True:
        try:
            return Client(instance)
        except NotRunning:
            if failed() or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def ensure_server(instance: Instance) -> tuple[Client, bool]:
    """A client, and whether a server had to be started for it. That one outlives the terminal."""
    try:
        return Client(instance), False
    except NotRunning:
        pass
    import subprocess
    from pathlib import Path

    instance.create()
    output = instance.folder / "start.log"
    output.touch(mode=0o600)
    with output.open("w") as errors:
        server = subprocess.Popen(
            [sys.executable, "-m", "kiro", "serve", "--no-browser", "--instance", str(instance.folder)],
            cwd=Path(__file__).parents[2],  # finds this very package, and keeps the person's clone off the import path
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            start_new_session=True,
        )
    try:
        return wait_for_server(instance, lambda: bool(server.poll())), True
    except NotRunning:
        why = output.read_text(errors="replace").strip().removeprefix("Error: ") or f"See {instance.log}."
        raise Refused("not_started", f"The server did not start. {why}") from None
