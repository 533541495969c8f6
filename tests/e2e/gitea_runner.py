"""The smallest CI for the real Gitea: it runs a pull request's unit tests on each new head and posts the result."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

CHECK = "unit-tests"


class Runner:
    """It works from `start` until `close`, which raises any error that stopped it."""

    def __init__(self, pull, folder):
        self._pull, self._clone = pull, pull.source.clone(folder)
        self._stopping, self._thread = threading.Event(), ThreadPoolExecutor(1)
        self._work = None
        self.results = {}  # the status posted for each head, oldest first

    def start(self):
        self._work = self._thread.submit(self._test_each_new_head)

    def close(self):
        self._stopping.set()
        self._thread.shutdown()
        if self._work:
            self._work.result()

    def _test_each_new_head(self):
        while not self._stopping.wait(0.2):
            if (head := self._pull.source.tip(self._pull.branch)) not in self.results:
                self._test(head)

    def _test(self, head):
        self._pull.repository.set_status(head, CHECK, "pending")
        self._clone.git("fetch", "origin")
        self._clone.git("checkout", "--detach", head)
        done = subprocess.run(
            [sys.executable, "-B", "-m", "unittest"], cwd=self._clone.folder, env={}, capture_output=True, text=True
        )
        state = "failure" if done.returncode else "success"
        errors = [line for line in done.stderr.splitlines() if "Error" in line]
        self._pull.repository.set_status(head, CHECK, state, description="; ".join(errors))
        self.results[head] = state
