# ruff: noqa: F811
"""What comes in from Slack: the whole story, who is heard, and what makes a turn."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from kiro.channels.slack import webhooks
from kiro.store.database import db
from tests.channels.slack_app import app, both_ways, slack, start, transport  # noqa: F401
from tests.fakes.agent import ask, call, say, wait
from tests.fakes.server import Reply
from tests.fakes.slack import BOT, CHANNEL, OWNER, SIGNING_SECRET, STRANGER, buttons, shown
from tests.fakes.webex import FakeWebex
from tests.harness import until


def prompts(agent):
    return [prompt.text for prompt in agent.prompts]


@both_ways
@pytest.mark.parametrize("where", ["thread", "dm"])
def test_ask_arm_restart_wake_approve_end(app, slack, agent, github, where):
    pull = github.pull().check("tests", "running")
    agent.on("tests", ask("git push"), say("**Fixed** it."))
    agent.on(r"babysit (\S+)", call("monitor_watch", target=r"\1"), say("Watching."))

    root = (slack.mention if where == "thread" else slack.dm)(f"babysit <{pull.url}|this one>")
    place = root if where == "thread" else OWNER
    app.advance(120)
    chat, armed = app.chat_at(root), slack.texts(place)
    assert chat.record["state"] == "active" and "Watching." in armed

    app.restart()
    app.ready().advance(600)
    assert slack.texts(place) == armed

    pull.check("tests", "failed")
    app.advance(120)
    request = slack.posted(place)[-1]
    assert "git push" in shown(request)
    assert list(buttons(request)) == ["Allow once", "Always allow", "Reject"]

    slack.press(request, "Allow once")
    app.settle()
    assert agent.answers == ["allow_once"]
    assert not buttons(request) and shown(request).endswith("Allowed once.")
    assert slack.texts(place)[-1] == "*Fixed* it."
    assert agent.prompts[1].history == [f"babysit {pull.url}"]

    pull.push().check("tests", "passed")
    app.advance(400)
    assert chat.ending == ("success", "review_ready")
    assert "has stopped" in slack.texts(place)[-1]
    assert slack.posted() == slack.posted(place)
    assert len(agent.prompts) == 2


@both_ways
def test_a_mention_starts_a_thread_and_replies_go_on_in_it(app, slack, agent):
    first = slack.mention("one")
    slack.reply(first, "two")
    slack.reply(first, "three", subtype="thread_broadcast")
    app.settle()
    second = slack.mention("apart")
    slack.reply(slack.say("lunch?"), "not for the app")
    app.settle()

    assert [(prompt.text, prompt.history) for prompt in agent.prompts] == [
        ("one", []),
        ("two", ["one"]),
        ("three", ["one", "two"]),
        ("apart", []),
    ]
    assert (slack.texts(first), slack.texts(second)) == (["OK"] * 3, ["OK"])


def test_a_mention_in_an_older_thread_is_answered_there_without_reading_its_past(app, slack, agent):
    root = slack.say("an old topic")
    slack.reply(root, "said before the app was asked")
    slack.reply(root, f"<@{BOT}> help")
    app.settle()
    app.restart()
    app.ready()

    assert prompts(agent) == ["help"]
    assert slack.texts(root) == ["OK"]


def test_a_dm_is_one_conversation_threads_and_all(app, slack, agent):
    slack.reply(slack.dm("one"), "two")
    slack.dm("three")
    app.settle()

    assert agent.prompts[-1].history == ["one", "two"]
    assert slack.texts(OWNER) == ["OK"] * 3


def test_a_closed_thread_starts_afresh_only_on_a_mention(app, slack, agent):
    root = slack.mention("one")
    app.settle()
    app.gateway.conversations.close(app.chat_at(root).id)
    slack.reply(root, "among ourselves")
    slack.reply(root, f"<@{BOT}> again")
    app.settle()
    app.sleep(600)

    assert [(prompt.text, prompt.history) for prompt in agent.prompts] == [("one", []), ("again", [])]


@both_ways
def test_repeats_edits_and_bots_make_no_turn(app, slack, agent):
    root = slack.mention("once")
    app.settle()
    later = {"ts": "9999999999.000001", "thread_ts": root["ts"]}
    for event in (
        slack.event(root),
        slack.event(root, type="app_mention"),
        slack.event(root, type="app_mention", edited={"user": OWNER}, **later),
        slack.event({"type": "message", "channel": CHANNEL, **later}, subtype="message_changed", message=root),
        slack.event(root, subtype="message_deleted", **later),
        slack.event(root, subtype="channel_join", **later),
        slack.event(root, bot_id="B0OTHER", **later),
        slack.event(root, user=BOT, **later),
        slack.event(slack.posted()[0]),
        slack.event({"type": "team_join", "user": {"id": OWNER}}),
    ):
        assert slack.deliver(event)
    app.restart()
    assert app.ready() and slack.deliver(slack.event(root))
    app.settle()

    assert prompts(agent) == ["once"]
    assert db.rows("SELECT user_id FROM stranger") == []


def test_a_mention_alone_or_a_file_gets_one_hint_and_no_turn(app, slack, agent):
    bare = slack.mention("")
    slack.dm("", subtype="file_share", files=[{"id": "F1"}])
    slack.mention("", user=STRANGER)
    app.settle()

    assert agent.prompts == [] and len(slack.posted()) == 2
    assert "!watch" in slack.texts(bare)[0] and "not read" in slack.texts(OWNER)[0]


def test_commands_need_no_model(app, slack, agent, github):
    pull = github.pull().check("tests", "running")
    root = slack.mention(f"!watch <{pull.url}>")
    app.settle()
    slack.reply(root, "!status")
    slack.reply(root, f"<@{BOT}> !stop")
    slack.dm("!stop")
    app.settle()

    assert app.chat_at(root).ending[1] == "user_stop"
    assert len(slack.texts(root)) == 3
    assert slack.texts(OWNER) == ["This conversation has no monitor or loop."]
    assert agent.prompts == []


@both_ways
def test_a_stranger_is_not_heard_even_after_being_allowed(app, slack, agent):
    root = slack.mention("mine")
    slack.reply(root, "stranger's words", user=STRANGER)
    slack.mention("stranger's words", user=STRANGER)
    slack.dm("stranger's words", user=STRANGER)
    slack.say("passing by", user="U0BYSTANDER")
    app.settle()
    assert db.rows("SELECT user_id FROM stranger") == [(STRANGER,)]

    app.restart(slack={"allowed_users": [OWNER, STRANGER]})
    app.ready()

    assert prompts(agent) == ["mine"] and slack.texts() == ["OK"]
    assert db.rows("SELECT text FROM message WHERE text LIKE '%stranger%'") == []


@both_ways
def test_slack_is_acknowledged_while_the_agent_still_works(app, slack, agent):
    agent.on("slow", wait("go"), say("Done."))

    assert slack.deliver(slack.event(slack.write(CHANNEL, text="slow", user=OWNER), type="app_mention"))
    app.settle()
    assert agent.blocked == ["go"] and slack.posted() == []


def test_a_socket_is_acknowledged_before_the_turn_is_handed_on(app, slack, agent, monkeypatch):
    remind, seen = app.gateway.queue.remind, []

    def watched(conversation_id):
        seen.append(until(lambda: set(slack.acknowledged), "an acknowledgement", patience=5))
        remind(conversation_id)

    monkeypatch.setattr(app.gateway.queue, "remind", watched)
    envelope_id = slack.push(slack.event(slack.write(CHANNEL, text="hello", user=OWNER), type="app_mention"))
    until(lambda: agent.prompts)

    assert seen == [{envelope_id}]


@pytest.mark.parametrize("transport", ["http"])
def test_a_webhook_is_answered_before_the_turn_is_handed_on(app, slack, agent, monkeypatch):
    queue, order = app.gateway.queue, []
    remind, answer = queue.remind, webhooks.Webhooks.answer

    def watched(*arguments):
        response = answer(*arguments)
        close = response.close  # the server calls it once it has written the reply
        response.close = lambda: (order.append("reply"), close())
        return response

    monkeypatch.setattr(webhooks.Webhooks, "answer", watched)
    monkeypatch.setattr(queue, "remind", lambda key: (order.append("turn"), remind(key)))
    monkeypatch.setattr(webhooks, "_REPLY_SECS", 3600)  # so that only the reply itself lets the turn go
    slack.dm("hello")
    until(lambda: agent.prompts)

    assert order == ["reply", "turn"]


@both_ways
def test_a_message_that_cannot_be_stored_is_not_acknowledged_and_its_retry_is_taken(app, slack, agent):
    event = slack.event(slack.write(CHANNEL, text="keep this", user=OWNER), type="app_mention")
    db.rows("CREATE TRIGGER no_room BEFORE INSERT ON turn BEGIN SELECT RAISE(ABORT, 'database or disk is full'); END")
    assert not slack.deliver(event)
    assert db.rows("SELECT * FROM conversation") == []

    db.rows("DROP TRIGGER no_room")
    assert slack.deliver(event)
    app.settle()
    assert prompts(agent) == ["keep this"]


def test_a_message_too_long_for_the_agent_is_answered_with_the_cause(app, slack, agent):
    slack.dm("x" * 400_000)
    app.settle()

    assert agent.prompts == [] and "not taken" in slack.texts(OWNER)[0]


def test_conversations_take_their_agent_and_policy_from_settings(start, slack, agent):
    agent.on("push", ask("git push"))
    app = start(policy="allow_all").ready()
    slack.mention("push")
    app.settle()
    assert agent.answers == ["allow_once"] and not any(map(buttons, slack.posted()))

    app.restart(slack={"agent": "none", "policy": "ask"})
    app.ready()
    slack.mention("push")
    app.settle()
    assert db.rows("SELECT agent, policy FROM conversation ORDER BY id") == [("", "allow_all"), ("none", "ask")]
    assert len(agent.prompts) == 1


@pytest.mark.parametrize("transport", ["http"])
class TestWebhooks:
    def test_the_challenge_is_answered(self, app, slack):
        assert slack.webhook({"type": "url_verification", "challenge": "abc"}).json() == {"challenge": "abc"}

    def test_a_bad_or_stale_signature_is_refused(self, app, slack, agent):
        event = slack.event(slack.write(CHANNEL, text="hello", user=OWNER), type="app_mention")
        for fault in (
            {"secret": "another"},
            {"age": 301},
            {"age": -301},
            {"headers": {"X-Slack-Signature": None}},
            {"headers": {"X-Slack-Signature": "v0=é"}},
            {"headers": {"X-Slack-Request-Timestamp": "soon"}},
            {"headers": {"X-Slack-Request-Timestamp": "9" * 400}},
        ):
            assert slack.webhook(event, **fault).status_code == 401, fault
        assert db.rows("SELECT * FROM conversation") == []
        assert slack.webhook(event, age=299).ok

    def test_a_signed_body_that_makes_no_sense_is_no_crash(self, app, slack):
        bodies = (b"{", b"", b"[]", b'{"type": "block_actions", "actions": []}')
        assert [slack.webhook(body).status_code for body in bodies] == [422, 422, 200, 200]

    def test_a_mention_is_understood_while_the_web_api_is_down(self, start, slack, agent):
        slack.outage = Reply("down", 503)
        app = start()
        root = slack.mention("!status")
        assert app.chat_at(root).texts("user") == ["!status"]


def test_webhooks_are_refused_without_a_signing_secret(app, slack):
    assert slack.webhook({"type": "url_verification", "challenge": "abc"}, secret="").status_code == 401


def test_with_an_app_token_and_a_signing_secret_both_routes_work(start, slack, agent):
    app = start(signing_secret=SIGNING_SECRET).ready()
    root = slack.mention("by socket")
    slack.transport = "http"
    assert slack.deliver(slack.event(root))
    slack.reply(root, "by webhook")
    app.settle()

    assert prompts(agent) == ["by socket", "by webhook"]


@pytest.mark.parametrize(
    ("changes", "connected", "remedy"),
    [
        ({"bot_token": None}, False, "Set slack.bot_token"),
        ({"app_token": None}, False, "slack.app_token for Socket Mode, or slack.signing_secret"),
        ({"bot_token": "xoxb-wrong"}, False, "refuses slack.bot_token"),
        ({"app_token": "xapp-wrong"}, False, "refuses slack.app_token"),
        ({"bot_token": "xoxb-cut\nin-two"}, False, "slack.bot_token holds a space"),
        ({"allowed_users": []}, True, "Nobody is answered"),
        ({"allowed_users": ["@sam"]}, True, "member ids"),
        ({"notify_user": STRANGER}, True, "cannot press"),
    ],
)
def test_incomplete_settings_name_their_remedy_and_harm_nothing_else(start, caplog, changes, connected, remedy):
    app = start(**changes)
    until(lambda: remedy in app.status.trouble, remedy, patience=10)
    chat = app.chat()
    app.call("POST", f"{chat.path}/messages", {"text": "hello"})

    assert until(lambda: chat.replies) == ["OK"]
    assert app.status.connected == connected
    assert "Traceback" not in caplog.text and "xoxb-c" not in caplog.text


@pytest.mark.parametrize("bot_token", [None, "xoxb-wrong"])
def test_a_broken_slack_takes_no_other_channel_down(start, config, bot_token):
    with FakeWebex() as webex:
        config["webex"] = webex.settings()
        app = start(bot_token=bot_token)

        def statuses():
            return {status.name: (status.connected, bool(status.trouble)) for status in app.gateway.hub.statuses()}

        assert until(lambda: statuses() == {"slack": (False, True), "webex": (True, False)})


def test_a_frame_that_makes_no_sense_leaves_the_connection_up(app, slack, agent):
    slack.frame("not json")
    slack.dm("still here")
    app.settle()

    assert prompts(agent) == ["still here"] and slack.connections == 1


_IMPORTED = """
import json, sys
from pathlib import Path
from kiro.gateway import Gateway
from kiro.instance import Instance
from kiro.server import Server
from kiro.settings import Settings
server = Server(Gateway(Instance(Path(sys.argv[1])), Settings(**json.loads(sys.argv[2]))), 0)
server.start()
names = ("slack_sdk", "discord", "discord_webhook", "aiohttp", "kiro.channels.slack", "kiro.channels.webex")
print(*[name for name in names if name in sys.modules])
server.close()
"""


@pytest.mark.parametrize(("configured", "imported"), [(False, []), (True, ["slack_sdk", "kiro.channels.slack"])])
def test_only_a_configured_channel_is_imported(tmp_path, slack, configured, imported):
    settings = json.dumps({"slack": slack.settings() if configured else {"allowed_users": [OWNER]}})
    command = [sys.executable, "-c", _IMPORTED, str(tmp_path / "instance"), settings]
    ran = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)

    assert ran.stdout.split() == imported
