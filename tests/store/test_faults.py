"""A database that stops taking writes while the app runs."""

import sqlite3
from contextlib import closing, contextmanager

import psutil
import pytest

from kiro.store.database import db
from tests.fakes.agent import ask, say, wait
from tests.harness import until
from tests.process import ServerProcess
from tests.store.formats import contents

LONG = "Too long for a full disk. " * 4000


class Fault:
    """SQLite's own errors, from limits that it keeps for each connection. File modes would not bind root."""

    WORDS = {"full": "Free some disk space", "locked": "Another program holds it", "read-only": "writable"}

    def __init__(self, kind, app, monkeypatch):
        self.kind, self.words, self._app = kind, self.WORDS[kind], app
        self._pragma = f"max_page_count = {2**30}"
        begin = type(db).begin
        monkeypatch.setattr(type(db), "begin", lambda *given: (db.rows(f"PRAGMA {self._pragma}"), begin(*given)))

    @contextmanager
    def strikes(self):
        mended = self._pragma
        with closing(sqlite3.connect(self._app.instance.database)) as other:
            if self.kind == "locked":
                other.execute("BEGIN IMMEDIATE")
            pragmas = {"full": "max_page_count = 1", "locked": "busy_timeout = 1", "read-only": "query_only = 1"}
            self._pragma = pragmas[self.kind]
            try:
                yield
            finally:
                self._pragma = mended

    def is_reported(self):
        until(lambda: self.words in self._app.gateway.trouble(), "the fault to be reported")
        reply = health(self._app)
        assert (reply.status_code, reply.json()) == (503, {"status": "database"})
        assert self.words in self._app.call("GET", "/automations")["trouble"]


@pytest.fixture(params=Fault.WORDS)
def fault(request, app, monkeypatch, caplog):
    yield Fault(request.param, app, monkeypatch)
    assert [record.message for record in caplog.get_records("call") if record.exc_info] == []


def health(app):
    return app.http.get(f"{app.url}/healthz")


def let_time_pass(app, secs):
    """`advance` would wait for ever, as what is due stays due."""
    app.clock.advance(secs)
    app.gateway.timers.wakeup()
    app.gateway.sweep()
    until(lambda: app.gateway.workers.idle)


def test_a_refused_write_says_why_and_leaves_nothing(app, fault, agent):
    chat = app.loop()
    before = contents(app.instance.database)
    with fault.strikes():
        status, message = chat.refusal("POST", "/messages", {"text": LONG})
        assert status == 503
        assert fault.words in message and "kiro.db" in message
        fault.is_reported()
        assert chat.record["state"] == "active"
    assert contents(app.instance.database) == before

    app.sweep()
    assert (health(app).status_code, app.gateway.trouble()) == (200, "")
    chat.say("again")
    assert [prompt.text for prompt in agent.prompts] == ["again"]


def test_nothing_is_probed_or_woken_until_the_database_is_back(app, fault, agent, github):
    pull = github.pull().check("tests", "running")
    monitor, loop = app.watch(pull, interval_secs=60), app.loop(interval_secs=60)
    pull.check("tests", "failed")
    github.requests.clear()
    with fault.strikes():
        loop.refusal("POST", "/messages", {"text": LONG})
        for _ in range(10):
            let_time_pass(app, 60)
            fault.is_reported()
        assert (github.requests, agent.pids) == ([], [])

    app.sweep()
    assert (len(monitor.wakes), len(loop.wakes), len(agent.prompts)) == (1, 1, 2)


def test_a_reading_that_cannot_be_stored_is_not_fetched_over_and_over(app, fault, agent, github):
    pull = github.pull().check("tests", "running")
    chat = app.watch(pull, interval_secs=60)
    for number in range(90):
        pull.check(f"job {number} {'long ' * 40}", "failed")
    with fault.strikes():
        let_time_pass(app, 60)
        fault.is_reported()
        github.requests.clear()
        for _ in range(10):
            let_time_pass(app, 60)
        assert (github.requests, agent.pids) == ([], [])

    app.sweep()
    assert len(chat.wakes) == len(agent.prompts) == 1


@pytest.mark.parametrize("wake", [False, True])
def test_a_reply_that_finished_meanwhile_is_kept(app, fault, agent, github, wake):
    agent.on("", say("Begun. "), wait("fault"), say(LONG))
    if wake:
        chat = app.watch(github.pull().check("tests", "failed"))
    else:
        (chat := app.chat()).say("first")
    chat.say("second")
    agent.on("second", say("OK"))
    with fault.strikes():
        agent.release("fault")
        until(lambda: not app.has_slot(chat), "the turn to end")
        fault.is_reported()
        let_time_pass(app, 1)
        assert len(agent.prompts) == 1

    app.sweep()
    assert [reply.strip() for reply in chat.replies] == [f"Begun. {LONG}".strip(), "OK"]
    assert db.rows("SELECT result, tokens FROM turn") == [("completed", 100)] * 2
    assert len(agent.prompts) == 2


def test_an_approval_that_cannot_be_stored_is_not_granted(app, fault, agent):
    agent.on("", wait("fault"), ask(f"rm {LONG}"))
    (chat := app.chat()).say("clean up")
    with fault.strikes():
        agent.release("fault")
        until(lambda: not app.has_slot(chat), "the turn to end")
    app.sweep()
    assert agent.answers == ["cancelled"]
    assert fault.words in chat.notices[-1]


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="this system cannot limit another process's files")
def test_the_real_server_outlives_files_that_cannot_grow(tmp_path, agent):
    agent.on("first", wait("fault"), say("Finished meanwhile."))
    with ServerProcess(tmp_path, {"agent": {"command": agent.command}}) as server:
        (chat := server.chat()).say("first")
        until(lambda: agent.blocked)
        process = psutil.Process(server.pid)
        limits = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (4096, limits[1]))
        status, message = chat.refusal("POST", "/messages", {"text": "refused"})
        assert status == 503 and "free space" in message
        agent.release("fault")
        until(lambda: "Conversation 1: The database" in server.output, "the turn's end to be refused")
        assert health(server).status_code == 503

        process.rlimit(psutil.RLIMIT_FSIZE, limits)
        assert health(server).status_code == 200
        chat.say("second")
        until(lambda: not chat.state["busy"])
        assert chat.replies == ["Finished meanwhile.", "OK"]
        assert chat.texts("user") == ["first", "second"]
    assert "Traceback" not in server.output
