"""Who may arm what, and when it takes effect."""

import pytest

from tests.fakes.agent import call, fail, wait


@pytest.fixture
def pull(github):
    return github.pull().check("tests", "running")


def test_arming_says_when_it_ends_and_probes_at_once(app, pull):
    chat = app.watch(pull)
    assert "after 4 h" in chat.notices[0] and "8 wakes" in chat.notices[0]
    assert chat.status == "pending"


def test_a_wrong_address_shows_at_once(app, github):
    chat = app.watch(github.pull_url(404))
    assert chat.ending == ("blocked", "not_found")
    assert "Check the address" in chat.notices[-1]


def test_what_can_be_refused_is_refused_in_the_tools_reply(app, agent, github, pull):
    agent.on(
        "watch",
        call("monitor_watch", target="https://git.example.com/a/b/-/merge_requests/1"),
        call("monitor_watch", target=pull.url, max_agent_turns=0),
        call("monitor_watch", target=pull.url, interval=5),
        call("monitor_watch", target=pull.url),
        call("loop_start", goal="Another thing"),
    )
    app.chat().say("watch it")
    texts = [result.text for result in agent.tool_results]
    assert [result.is_error for result in agent.tool_results] == [True, True, True, False, True]
    assert 'gitlab_hosts = ["git.example.com"]' in texts[0]
    assert "max_agent_turns: must be a positive whole number" in texts[1]
    assert "did you mean interval_secs" in texts[2]
    assert pull.url in texts[4] and "pending" in texts[4]


@pytest.mark.parametrize("how", ["fails", "is cancelled", "is lost"])
def test_a_request_is_abandoned_with_its_turn(app, agent, github, pull, how):
    agent.on("watch", call("monitor_watch", target=pull.url), fail("no") if how == "fails" else wait("never"))
    chat = app.chat()
    chat.say("watch it")
    if how == "is cancelled":
        chat.do("POST", "/cancel")
    app.restart()
    assert (chat.ending, github.requests) == (("blocked", "arm_abandoned"), [])
    assert "never started" in chat.notices[-1]


def test_stop_then_watch_another_in_one_turn_keeps_the_old_record(app, agent, github, pull):
    other = github.pull(draft=True)
    agent.on("instead", call("monitor_stop"), call("monitor_watch", target=other.url))
    chat = app.watch(pull)
    chat.say("watch the other one instead")
    records = app.call("GET", "/automations")["automations"]
    assert [(one["target"], one["state"], one["reason"]) for one in records] == [
        (pull.url, "ended", "user_stop"),
        (other.url, "active", None),
    ]


def test_a_paused_automation_keeps_its_slot(app, pull):
    chat = app.watch(pull)
    chat.act("pause")
    status, message = chat.refusal("POST", "/loop", {"goal": "Something else"})
    assert status == 409 and pull.url in message


def test_a_subagent_conversation_is_pointed_to_schedules(app, pull):
    chat = app.chat(kind="subagent")
    for path, body in (("/monitor", {"target": pull.url}), ("/loop", {"goal": "Anything"})):
        status, message = chat.refusal("POST", path, body)
        assert status == 409 and "use a schedule" in message


def test_a_refused_command_is_answered_and_costs_no_turn(app, agent):
    chat = app.chat()
    for text in ("/watch", "/watch not-a-link", "/status", "/STOP"):
        chat.say(text)
    assert agent.prompts == []
    assert ["address" in notice for notice in chat.notices] == [True, True, False, False]


def test_closing_the_conversation_ends_its_monitor(app, pull):
    chat = app.watch(pull)
    chat.do("DELETE", "")
    assert chat.ending == ("unavailable", "conversation_closed")
    assert chat.refusal("POST", "/automation/restart")[0] == 409


def test_a_host_that_left_the_allowlist_is_not_contacted(app, clock):
    app.restart(dashboard={"gitlab_hosts": ["127.0.0.1:1"]})
    chat = app.watch("https://127.0.0.1:1/a/b/-/merge_requests/1")
    app.restart(dashboard={"gitlab_hosts": []})
    app.advance(60)
    assert chat.ending == ("blocked", "permission")
