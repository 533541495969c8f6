"""A person's turns with the agent: streaming, cancelling, resuming, and agents that misbehave."""

import psutil
import pytest

from kiro.store.messages import Message
from tests.fakes.agent import ask, crash, fail, flood, garbage, hang, run, say, update, wait
from tests.harness import until


def test_a_reply_shows_while_it_streams(app, agent):
    agent.on("hello", say("One, "), wait("more"), say("two."))
    chat = app.chat()
    chat.say("hello")
    until(lambda: chat.replies == ["One, "])
    assert chat.state["busy"]
    agent.release("more")
    app.settle()
    assert (chat.replies, chat.state["busy"], chat.state["title"]) == (["One, two."], False, "hello")


def test_tool_calls_stand_between_the_texts(app, agent):
    agent.on("go", say("Before."), run("echo seen"), say("After."))
    chat = app.chat(policy="allow_all")
    chat.say("go")
    messages = Message.find("conversation_id = ? ORDER BY id", chat.id)
    assert [message.role for message in messages] == ["user", "agent", "tool", "agent"]
    assert (messages[2].kind, "echo seen" in messages[2].detail) == ("completed", True)


def test_a_tool_call_that_was_cut_off_does_not_stay_pending(app, agent):
    agent.on("go", update(sessionUpdate="tool_call", toolCallId="1", title="make", status="in_progress"), wait("never"))
    app.chat().say("go")
    app.restart()
    assert [message.kind for message in Message.find("role = 'tool'")] == ["unfinished"]


def test_messages_are_taken_in_order_and_outlive_a_restart(app, agent):
    agent.on("first", wait("never"))
    chat = app.chat()
    for text in ("first", "second", "third"):
        chat.say(text)
    app.restart()
    assert [prompt.text for prompt in agent.prompts] == ["first", "second", "third"]
    assert "result is unknown" in chat.notices[0]


def test_the_session_is_resumed_after_idling_and_after_a_restart(app, agent, clock):
    chat = app.chat()
    chat.say("one")
    clock.advance(301)
    app.sweep()
    until(lambda: not psutil.pid_exists(agent.pids[0]))
    chat.say("two")
    app.restart()
    chat.say("three")
    assert (agent.prompts[2].history, len(agent.pids), chat.notices) == (["one", "two"], 3, [])


def test_a_session_that_cannot_resume_gets_a_recap_once(app, agent):
    chat = app.chat()
    chat.say("The widget is blue.")
    agent.set(cannot_resume=True)
    app.restart()
    chat.say("What colour?")
    chat.say("Thanks.")
    assert "[user] The widget is blue." in agent.prompts[1].text and agent.prompts[1].text.count("What colour?") == 1
    assert agent.prompts[2].text == "Thanks."
    assert ["could not resume" in notice for notice in chat.notices] == [True]


def test_cancel_ends_the_turn_and_the_next_one_works(app, agent):
    agent.on("slow", wait("never"), say("Unreachable."))
    chat = app.chat()
    chat.say("slow")
    chat.do("POST", "/cancel")
    chat.say("again")
    assert chat.replies == ["OK"]
    assert chat.refusal("POST", "/cancel")[0] == 409


def test_an_agent_that_ignores_a_cancel_is_killed_after_ten_seconds(app, agent, clock):
    agent.on("slow", hang())
    chat = app.chat()
    chat.say("slow")
    chat.do("POST", "/cancel")
    assert chat.state["busy"]
    until(lambda: clock.advance(1) or not chat.state["busy"])
    until(lambda: not psutil.pid_exists(agent.pids[0]))


def test_a_persons_turn_is_limited_in_silence_not_in_length(app, agent, clock):
    agent.on("slow", wait("a"), say("Still here."), wait("b"))
    chat = app.chat()
    chat.say("slow")
    clock.advance(1700)
    agent.release("a")
    until(lambda: chat.replies)
    clock.advance(1700)
    chat.say("/status")
    assert chat.state["busy"]
    clock.advance(100)
    until(lambda: not chat.state["busy"])
    assert "silent for 30 min" in chat.notices[-1]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (crash("segmentation fault"), "segmentation fault"),
        (fail("quota used up"), "quota used up"),
        (flood(), "more than"),
    ],
)
def test_a_turn_that_goes_wrong_names_the_cause_and_keeps_what_was_said(app, agent, clock, step, cause):
    agent.on("go", garbage(), say("So far."), step)
    chat = app.chat()
    app.call("POST", f"{chat.path}/messages", {"text": "go"})
    until(lambda: clock.advance(0.5) or chat.notices)
    assert cause in chat.notices[0] and chat.replies[0].startswith("So far.")
    chat.say("again")
    assert chat.replies[-1] == "OK"


@pytest.mark.parametrize(
    ("setting", "remedy"),
    [
        ({"command": ["no-such-agent"]}, "no-such-agent"),
        ({"command": None}, "/watch"),
        ({"command": None, "name": "codex"}, "codex-acp"),
    ],
)
def test_a_missing_agent_is_explained_and_the_message_kept(app, setting, remedy):
    app.restart(agent=setting)
    chat = app.chat()
    chat.say("hello")
    assert (chat.texts("user"), chat.state["busy"]) == (["hello"], False)
    assert remedy in chat.notices[0]


def test_a_known_agent_that_ignores_our_tools_is_pointed_out_once(app):
    app.restart(agent={"name": "gemini"})
    chat = app.chat()
    chat.say("one")
    chat.say("two")
    assert ["trust" in notice for notice in chat.notices] == [True]


def test_only_so_many_agents_work_at_once_and_waiting_for_approval_is_not_work(app, agent):
    app.restart(agent={"max_running": 1})
    agent.on("ask", ask("git push"))
    agent.on("slow", wait("go"))
    for text in ("ask", "slow", "third"):
        app.chat().say(text)
    assert [prompt.text for prompt in agent.prompts] == ["ask", "slow"]
    agent.release("go")
    app.settle()
    assert len(agent.prompts) == 3


def test_closing_ends_the_turn_and_the_agent_and_keeps_the_transcript(app, agent):
    agent.on("slow", wait("never"))
    chat = app.chat()
    chat.say("slow")
    chat.say("queued")
    chat.do("DELETE", "")
    until(lambda: not psutil.pid_exists(agent.pids[0]))
    assert (chat.texts("user"), len(agent.prompts), chat.state["busy"]) == (["slow", "queued"], 1, False)
    assert chat.refusal("POST", "/messages", {"text": "more"})[0] == 409
