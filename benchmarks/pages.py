"""Every page and refresh of the dashboard, on a small instance and on a large one.

Two servers run as processes. The small one has 10 automations and a conversation of 10 messages; the large one 1,000
and 10,000, which are written straight into its database. In both, a fifth of the watches have ended unseen and a
fifth need the person. Each request goes to one and then to the other, and the medians of the client's waits are
compared. A refresh "after a change" has to read and draw every region; one "with a new message" also renders Markdown
that no cache holds.
"""

import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.meters import timed
from benchmarks.rig import ample, real_server, run_checks, stored, wait_for_probes, watch_all
from tests.fakes.github import FakeGitHub
from tests.harness import Chat
from tests.pages.visitor import Tab, Visitor

_ROUNDS = 25
_REPLY = "Reply %d: the **parser** failed on `None`.\n\n- one thing\n- another\n\n```\nmake test\n```"
# Of every ten: four make up two quiet cycles, then a person, a tool, a wake and three replies.
_ADD_MESSAGES = """
WITH RECURSIVE n(i) AS (SELECT ?2 UNION ALL SELECT i + 1 FROM n WHERE i < ?3)
INSERT INTO message (conversation_id, revision, role, kind, quiet, at, text, detail)
SELECT ?1, i, CASE i % 10 WHEN 5 THEN 'user' WHEN 6 THEN 'tool' ELSE iif(i % 10 IN (1, 3, 7), 'wake', 'agent') END,
  '', i % 10 BETWEEN 1 AND 4, ?4, printf(?5, i), '' FROM n
"""


def measure() -> list[tuple[str, float, float]]:
    """For each page and refresh: its name, its seconds on the small instance, and on the large one."""
    times = defaultdict(lambda: ([], []))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kiro-pages-")))
        sites = [_Site(stack, folder / "small", 10, 10), _Site(stack, folder / "large", 1000, 10_000)]
        for _ in range(_ROUNDS):
            for index, site in enumerate(sites):
                for name, action in site.requests():
                    times[name][index].append(timed(action))
        for _ in range(_ROUNDS):  # last, since it makes the conversation grow
            for index, site in enumerate(sites):
                times["Conversation: refresh with a new message"][index].append(timed(site.new_message()))
    return [(name, median(small), median(large)) for name, (small, large) in times.items()]


class _Site:
    def __init__(self, stack, folder, automations, messages):
        github = stack.enter_context(ample(FakeGitHub()))
        self.server = stack.enter_context(real_server(folder, github))
        pulls = [run_checks(github.pull(), 6) for _ in range(automations)]
        for pull in pulls[::5]:
            pull.state = "merged"
        for pull in pulls[1::5]:
            pull.check("lint", "failed")
        self.chat = Chat(self.server, watch_all(self.server, pulls, interval_secs=3600)[-1])
        wait_for_probes(self.server, 1)
        stored(self.server, "DELETE FROM message WHERE conversation_id = ?", self.chat.id)
        stored(self.server, _ADD_MESSAGES, self.chat.id, 1, messages, time.time(), _REPLY)
        self.revision = messages

        self.visitor = Visitor(self.server).log_in()
        pages = {
            "Overview": "/",
            "Overview, needs you": "/?show=needs",
            "Overview, search": "/?q=widgets",
            "Conversation": self.chat.path,
            "Record": f"/records/{self.chat.record['id']}",
            "Conversations": "/conversations",
            "New conversation": "/conversations/new",
            "Schedules": "/schedules",
            "New schedule": "/schedules/new",
            "Set-up": "/setup",
        }
        self.tabs = {name: Tab(self.visitor, path) for name, path in pages.items()}

    def requests(self):
        for name, tab in self.tabs.items():
            yield f"{name}: page", partial(self._get, tab.path)
            yield f"{name}: refresh after a change", partial(tab.refresh, **{"X-Stamp": ""})
        yield "Any page: unchanged refresh", tab.refresh
        yield "Conversation: earlier messages", partial(self._get, f"{self.chat.path}/earlier")
        yield "Conversation: quiet cycles", partial(self._get, f"{self.chat.path}/quiet")
        yield "Set-up: findings", partial(self._get, "/setup/findings")

    def new_message(self):
        """Add a reply, and return the refresh that fetches it."""
        self.revision += 10
        stored(self.server, _ADD_MESSAGES, self.chat.id, self.revision, self.revision, time.time(), _REPLY)

        def refresh():
            assert f"Reply {self.revision}:" in self.tabs["Conversation"].refresh(**{"X-Stamp": ""}).text

        return refresh

    def _get(self, path):
        assert self.visitor.get(path).status_code == 200, path
