"""One damaged record stops no other, and can still be listed and stopped."""

import pytest

from kiro.store.database import db
from tests.channels.bridges import Person
from tests.fakes.webex import FakeWebex, error

DAMAGE = {
    "cut short": '\'{"type": "mon\'',
    "another shape": "'[[7]]'",
    "not UTF-8": "CAST(x'7bff00fe' AS TEXT)",
    "its settings": "json_set(state_json, '$.spec', 7)",
    "its wake": "json_set(state_json, '$.wake', 'soon')",
    "a time past all calendars": "json_set(state_json, '$.next_at', 1e18)",
    "its end": "json_set(state_json, '$.ends_at', 1e18)",
    "a field's name": """replace(state_json, '"state":', '"statf":')""",
    "a state that is not the record's": "json_set(state_json, '$.state', 'pending')",
}


@pytest.fixture
def damage(app, github, caplog):
    """Damage one of a monitor and a loop, and show that the sound pair beside them goes on."""

    def run(kind, table, change):
        pulls = [github.pull().check("tests", "running") for _ in range(2)]
        monitors = [app.watch(pull, interval_secs=60) for pull in pulls]
        loops = [app.loop(interval_secs=60) for _ in range(2)]
        victim = {"monitor": monitors, "loop": loops}[kind][0]
        with db.write():
            assert db.rows(f"UPDATE {table} SET {change} WHERE rowid = ? RETURNING 1", victim.record["id"])
        assert len(app.call("GET", "/automations")["automations"]) == 4

        for pull in pulls:
            pull.check("tests", "failed")
        app.advance(120)
        app.restart()
        victim.say("are you there?")
        app.advance(60)
        assert (len(monitors[1].wakes), len(loops[1].wakes)) == (1, 3)
        assert "OK" in victim.replies
        assert len(app.call("GET", "/automations")["automations"]) == 4
        assert victim.wakes or victim.record["need"] or victim.record["reason"], "it is silently dead"
        assert len(victim.notices) == len(set(victim.notices))

        victim.say("/status")
        if victim.record["state"] != "ended":
            victim.act("stop")
        assert "has stopped" in "".join(victim.notices)
        assert [record.message for record in caplog.records if record.exc_info] == []
        return victim

    return run


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("kind", ["monitor", "loop"])
def test_a_record_that_cannot_be_read_calls_for_the_person(damage, kind, how):
    victim = damage(kind, "automation", f"state_json = {DAMAGE[how]}")
    assert victim.wakes == []
    assert any("damaged" in notice for notice in victim.notices)
    assert victim.ending == ("user_stop", "user_stop")


def test_a_state_that_can_be_read_but_not_written_calls_for_the_person(damage, caplog):
    caplog.set_level("CRITICAL", "kiro.automations.engine")  # the refused write is logged, rightly
    victim = damage("monitor", "automation", "state_json = json_set(state_json, '$.spec.interval_secs', -60)")
    assert any("damaged" in notice for notice in victim.notices)


def test_a_damaged_record_can_be_paused_stopped_and_restarted_and_refuses_the_rest(app, github):
    chat = app.watch(github.pull().check("tests", "running"))
    with db.write():
        db.rows(f"UPDATE automation SET state_json = {DAMAGE['its wake']}")
    assert chat.act("pause")["state"] == "paused"
    for action in ("resume", "check", "retry"):
        status, message = chat.refusal("POST", f"/automation/{action}")
        assert status == 409 and "damaged" in message
    chat.act("stop")
    chat.act("restart")
    assert chat.status == "pending"


def test_a_damaged_reading_stops_no_other_record(damage):
    assert damage("monitor", "reading", f"snapshot_json = {DAMAGE['cut short']}").ending == ("user_stop", "user_stop")


def test_text_that_is_not_utf8_stops_nothing(damage):
    assert len(damage("monitor", "automation", "label = CAST(x'ff' AS TEXT)").wakes) == 1


def test_a_record_whose_forge_is_unknown_ends_with_a_notice(app, github):
    chat = app.watch(github.pull().check("tests", "running"), interval_secs=60)
    with db.write():
        db.rows("UPDATE automation SET lane = 'nonsense', state_json = json_set(state_json, '$.lane', 'nonsense')")
    app.sweep()
    app.advance(300)
    assert chat.record["state"] == "ended"
    assert "has stopped" in chat.notices[-1]


def test_a_damaged_message_does_not_block_the_outbox(app):
    with FakeWebex() as webex:
        app.restart(webex=webex.settings())
        person = Person(app, webex)
        webex.send_faults.append(error(503))
        person.say("hello")
        with db.write():
            assert db.rows(f"UPDATE outgoing SET buttons_json = {DAMAGE['cut short']} RETURNING 1")
        person.say("/status")
        person.wait_out(60)
        assert any("no monitor or loop" in text for text in webex.texts)
