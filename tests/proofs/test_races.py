"""Stop, update, probe and the end of a turn, on many threads at once."""

import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from kiro.store.database import db
from kiro.store.records import Record
from tests.fakes.agent import ask
from tests.harness import Api


def at_once(app, jobs):
    """Run each job on a thread of its own, with a connection of its own."""

    def run(job):
        try:
            return job(Api(app.url, app.token))
        finally:
            db.close()

    with ThreadPoolExecutor(len(jobs)) as threads:
        results = list(threads.map(run, jobs))
    app.settle()
    return results


def statuses(app, method, path, body=None):
    return Counter(at_once(app, [lambda api: api.request(method, path, body).status_code] * 12))


def test_of_many_who_arm_stop_or_restart_at_once_one_wins(app, github):
    chat = app.chat()
    assert statuses(app, "POST", f"{chat.path}/monitor", {"target": github.pull(draft=True).url}) == {201: 1, 409: 11}
    for action in ("stop", "restart"):
        assert statuses(app, "POST", f"{chat.path}/automation/{action}") == {200: 1, 409: 11}


def test_an_approval_answered_by_many_is_answered_once(app, agent):
    agent.on("go", ask("git push"))
    chat = app.chat()
    chat.say("go")
    assert statuses(app, "POST", f"/approvals/{chat.approvals[0]['id']}", {"decision": "allow_once"}) == {
        200: 1,
        409: 11,
    }
    assert agent.answers == ["allow_once"]


@pytest.mark.parametrize("seed", range(3))
def test_a_storm_of_operations_doubles_and_loses_nothing(app, agent, github, caplog, seed):
    pulls = [github.pull().check("tests", "failed") for _ in range(3)]
    chats = [app.watch(pull, max_agent_turns=1000) for pull in pulls]
    said = []

    def storm(dice):
        def job(api):
            for _ in range(30):
                pull, chat = dice.choice(list(zip(pulls, chats, strict=True)))
                what = dice.choice(
                    ["push", "probe", "probe", "check", "update", "say", "pause", "resume", "stop", "restart"]
                )
                if what == "push":
                    pull.push().check("tests", "failed")
                elif what == "probe" and (record := Record.live(chat.id)):
                    app.gateway.prober.probe_now(record)
                elif what == "update":
                    assert (
                        api.request(
                            "PATCH", f"{chat.path}/automation", {"interval_secs": dice.randint(50, 99)}
                        ).status_code
                        < 500
                    )
                elif what == "say":
                    said.append(text := f"message {dice.random()}")
                    api.call("POST", f"{chat.path}/messages", {"text": text})
                elif what != "probe":
                    assert api.request("POST", f"{chat.path}/automation/{what}").status_code < 500

        return job

    at_once(app, [storm(random.Random(seed * 100 + thread)) for thread in range(8)])
    for chat in chats:
        for action in ("restart", "resume", "check"):
            app.request("POST", f"{chat.path}/automation/{action}")
    app.settle()

    wakes = db.rows("SELECT automation_id, text FROM message WHERE role = 'wake'")
    woken = Counter((record_id, re.search(r'head "(\w+)"', text)[1]) for record_id, text in wakes)
    assert max(woken.values()) == 1
    assert all((chat.record["id"], pull.head) in woken for chat, pull in zip(chats, pulls, strict=True))
    assert sorted(prompt.text for prompt in agent.prompts if prompt.text.startswith("message")) == sorted(said)
    after_the_end = (
        "SELECT 1 FROM message w JOIN message e USING (automation_id) "
        "WHERE w.role = 'wake' AND e.kind = 'ended' AND w.id > e.id"
    )
    assert db.rows(after_the_end) == db.rows("SELECT 1 FROM turn WHERE state != 'finished'") == []
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []
