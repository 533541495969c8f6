"""The peer: the real `gh pr checks --watch`, against a loopback proxy that plays GitHub.

`gh` talks plain HTTP to the host `github.localhost`, and sends that through HTTP_PROXY. It is shown the checks of the
same fake pull request that the server reads, with the fields that it asks for. Its output is thrown away, which costs
it less than a terminal would.
"""

import re
import shutil
import subprocess
from contextlib import contextmanager

from benchmarks.meters import cpu_secs
from tests.fakes.github import PROJECT
from tests.fakes.github_story import LONG_AGO, Extras, Story
from tests.fakes.server import FakeServer, Reply
from tests.harness import until

PROGRAM = shutil.which("gh")
_WARM_UP_TICKS = 3


class Proxy(FakeServer):
    def __init__(self, pull):
        super().__init__()
        self.pull, self.pid = pull, None
        self.ticks = []  # gh's CPU time as each request for the checks arrived

    def handle(self, request):
        query = request.json()["query"]
        if "PullRequestByNumber" in query:
            found = {"id": "PR_1", "number": self.pull.number, "headRefName": self.pull.branch}
            return Reply({"data": {"repository": {"pullRequest": found}}})
        if types := re.findall(r"(\w+): __type", query):
            return Reply({"data": {name: {"fields": [{"name": "event"}]} for name in types}})
        assert "PullRequestStatusChecks" in query, f"gh asked for something new: {query}"
        self.ticks.append(cpu_secs(self.pid))
        contexts = {
            "nodes": [_check_run(run) for run in Story(self.pull, Extras()).contexts],
            "pageInfo": {"hasNextPage": False, "endCursor": "end"},
        }
        commits = {"nodes": [{"commit": {"statusCheckRollup": {"contexts": contexts}}}]}
        return Reply({"data": {"node": {"statusCheckRollup": commits}}})

    def steady_ticks(self):
        """CPU seconds for each tick after start-up, and how many ticks that was."""
        ticks = self.ticks[_WARM_UP_TICKS:]
        return (ticks[-1] - ticks[0]) / (len(ticks) - 1), len(ticks) - 1


def _check_run(run):
    workflow_run = run["checkSuite"]["workflowRun"]
    return {
        **{name: run[name] for name in ("__typename", "name", "status", "conclusion", "detailsUrl", "isRequired")},
        "checkSuite": {
            "workflowRun": {"event": workflow_run["event"], "workflow": {"name": workflow_run["workflow"]["name"]}}
        },
        "startedAt": LONG_AGO,
        "completedAt": LONG_AGO if run["conclusion"] else None,
    }


def _environment(home):
    off = {"GH_NO_UPDATE_NOTIFIER": "1", "GH_NO_EXTENSION_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false"}
    return {"HOME": str(home), "GH_HOST": "github.localhost", "GH_TOKEN": "dummy", "DO_NOT_TRACK": "1", **off}


def version(home):
    return subprocess.check_output([PROGRAM, "--version"], env=_environment(home), text=True).split()[2]


@contextmanager
def watching(home, pull, interval_secs):
    """Gives the Proxy, once gh is past its start-up."""
    command = [PROGRAM, "pr", "checks", str(pull.number), "-R", PROJECT, "--watch", "--interval", str(interval_secs)]
    with Proxy(pull) as proxy:
        env = _environment(home) | {"HTTP_PROXY": proxy.url, "HTTPS_PROXY": proxy.url}
        with subprocess.Popen(command, cwd=home, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as gh:
            proxy.pid = gh.pid
            try:
                until(lambda: len(proxy.ticks) >= _WARM_UP_TICKS or gh.poll() is not None, "gh to start")
                assert gh.poll() is None, "gh stopped watching"
                yield proxy
            finally:
                gh.terminate()
