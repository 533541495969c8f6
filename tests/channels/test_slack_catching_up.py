# ruff: noqa: F811
"""What was said while we slept, were down or were cut off."""

import json
import threading

import pytest

from kiro.store.database import db
from tests.channels.slack_app import app, both_ways, slack, start, transport  # noqa: F401
from tests.fakes.server import Reply
from tests.fakes.slack import OWNER, STRANGER, error, rate_limited
from tests.harness import until


def heard(app, root):
    return app.chat_at(root).texts("user")


def stall(slack, method):
    """Keeps a method from answering. Returns the events for "it was called" and "let it answer"."""
    called, go = threading.Event(), threading.Event()

    def stalled(request):
        called.set()
        go.wait(30)

    slack.failing[method] = stalled
    return called, go


@both_ways
@pytest.mark.parametrize("gap", ["sleep", "downtime"])
def test_a_missed_stop_lands_before_any_wake_or_turn(app, slack, agent, clock, gap):
    root = slack.mention("!status")
    chat = app.chat_at(root)
    chat.loop(interval_secs=60)
    slack.delivering = False
    slack.reply(root, "and another thing")
    slack.reply(root, "!stop")
    called, go = stall(slack, "conversations.replies")

    if gap == "downtime":
        app.close()
        clock.advance(120)
        app.start()
    else:
        clock.jump(120)
        app.gateway.sweep()
    assert called.wait(30)
    until(lambda: db.rows("SELECT 1 FROM automation WHERE wake_due"), "the cycle to fall due")
    app.gateway.sweep()
    assert not app.has_slot(chat) and chat.wakes == []
    go.set()
    app.ready()

    assert chat.ending[1] == "user_stop" and chat.wakes == []
    assert [prompt.text for prompt in agent.prompts] == ["and another thing"]


@pytest.mark.parametrize("how", ["refresh", "close", "cut"])
def test_a_new_connection_catches_up_and_a_live_message_hides_no_missed_one(start, slack, monkeypatch, how):
    monkeypatch.setattr("kiro.channels.slack.socket_mode._PING_SECS", 0.5)
    app = start().ready()
    root = slack.mention("!status")
    app.settle()
    slack.delivering = False
    slack.reply(root, "missed")
    slack.delivering = True
    slack.reply(root, "live")

    if how == "refresh":
        slack.frame(json.dumps({"type": "disconnect", "reason": "warning"}))
    else:
        slack.hang_up(politely=how == "close")
    until(lambda: len(heard(app, root)) == 3)
    slack.reply(root, "after")
    app.settle()

    assert heard(app, root) == ["!status", "live", "missed", "after"]
    assert (slack.connections, app.status.connected, app.status.trouble) == (2, True, "")


def test_socket_mode_being_turned_off_is_said(app, slack):
    slack.frame(json.dumps({"type": "disconnect", "reason": "link_disabled"}))
    assert until(lambda: "Socket Mode is off" in app.status.trouble)


def test_missed_messages_come_in_order_and_once_across_pages(app, slack):
    root, dm = slack.mention("!status"), slack.dm("!status")
    slack.delivering = False
    missed = [f"!status {number}" for number in range(20)]
    for text in missed:
        slack.reply(root, text)
        slack.dm(text)
    slack.reply(root, "stranger's words", user=STRANGER)
    app.sleep(600)
    app.sleep(600)

    assert heard(app, root) == heard(app, dm) == ["!status", *missed]


def test_a_missed_reply_under_an_older_message_of_a_dm_is_found(app, slack):
    dm = slack.dm("!status")
    app.settle()
    app.sleep(600)
    slack.delivering = False
    slack.reply(slack.posted(OWNER)[0], "!stop")
    app.sleep(600)

    assert heard(app, dm) == ["!status", "!stop"]


def test_a_message_that_the_inbox_has_forgotten_is_not_taken_again(app, slack, clock):
    root = slack.mention("!status")
    slack.reply(root, "!stop")
    app.settle()
    clock.advance(40 * 86400)
    slack.dm("!status")
    app.sleep(600)

    assert heard(app, root) == ["!status", "!stop"]


def test_live_automations_are_read_first_and_only_recent_idle_threads(app, slack):
    watched = slack.mention("!status")
    app.chat_at(watched).loop(interval_secs=86400)
    idle = [slack.mention("!status") for _ in range(22)]
    app.settle()
    app.sleep(600)

    read = [given["ts"] for given in slack.calls("conversations.replies")]
    assert read == [root["ts"] for root in [watched, *idle[:1:-1]]]


def test_a_rate_limit_or_a_deleted_thread_does_not_end_the_catching_up(app, slack):
    root, deleted = slack.mention("!status"), slack.mention("!status")
    app.settle()
    slack.messages.remove(deleted)
    slack.delivering = False
    slack.reply(root, "!stop")
    slack.faults.append(rate_limited(0))
    app.sleep(600)

    assert heard(app, root) == ["!status", "!stop"]
    assert (app.status.trouble, len(slack.calls("conversations.replies"))) == ("", 3)


@pytest.mark.parametrize(
    ("fault", "trouble"),
    [(Reply("<html>", 502), "HTTP 502"), (error("missing_scope", needed="groups:history"), "groups:history")],
)
def test_catching_up_that_fails_is_shown_and_tried_again(app, slack, fault, trouble):
    dm, root = slack.dm("!status"), slack.mention("!status")
    app.settle()
    slack.delivering = False
    slack.reply(root, "!stop")
    slack.dm("!stop")
    slack.failing["conversations.replies"] = fault
    app.sleep(600)
    assert trouble in app.status.trouble
    assert (heard(app, root), heard(app, dm)) == (["!status"], ["!status", "!stop"])

    slack.failing.clear()
    app.sweep()
    assert (heard(app, root), app.status.trouble) == (["!status", "!stop"], "")


def test_a_catch_up_that_began_before_a_second_gap_does_not_let_turns_go(app, slack, agent, clock):
    root = slack.mention("!status")
    chat = app.chat_at(root)
    chat.loop(interval_secs=60)
    first_called, first_go = stall(slack, "conversations.replies")
    app.gateway.hub.catch_up()
    assert first_called.wait(30)

    second_called, second_go = stall(slack, "conversations.replies")
    clock.jump(120)
    app.gateway.sweep()
    until(lambda: db.rows("SELECT 1 FROM automation WHERE wake_due"), "the cycle to fall due")
    first_go.set()
    assert second_called.wait(30)
    assert not app.has_slot(chat) and chat.wakes == []

    slack.delivering = False
    slack.reply(root, "!stop")
    second_go.set()
    app.settle()
    assert agent.prompts == []
