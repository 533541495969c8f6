import os
import signal
import tracemalloc
from dataclasses import replace

import pytest

from kiro.agents import connection, turn
from kiro.agents.events import Activity, AgentError, Finished, Permission, Text
from tests.agents.harness import TOKEN, Turn, gone, until
from tests.fakes import agent as steps
from tests.fakes.agent import ask, call, crash, edit, fail, flood, garbage, hang, run, say, stop, update, usage, wait


def test_a_reply_streams_and_reports_tokens_less_cache_reads(rig, script):
    script.on("hi", say("Hel"), garbage(), say("lo"), usage(1000, cached=300))
    assert rig.turn("hi").events == [Text("Hel"), Text("lo"), Finished("completed", "", 700, 300)]


@pytest.mark.parametrize("total", [None, 0, -5, "many", 2**70, True])
def test_usage_that_is_missing_or_absurd_is_unknown(rig, script, total):
    script.on("hi", usage(total))
    assert rig.turn("hi").finished == Finished("completed")


def test_a_long_prompt_arrives_whole(rig, script):
    text = "é\n\u2028" * 200_000
    rig.turn(text)
    assert script.prompts[0].text == text


def test_half_a_surrogate_pair_cannot_reach_the_database(rig, script):
    script.on("hi", say("a\ud800b"))
    assert rig.turn("hi").text == "a?b"


def test_thoughts_are_a_sign_of_life(rig, script):
    script.on("hi", update(sessionUpdate="agent_thought_chunk"))
    assert rig.turn("hi").events[0] == Activity()


@pytest.mark.parametrize("allow", [True, False])
def test_a_command_runs_only_if_allowed_and_the_agent_is_told_once(rig, script, allow):
    script.on("go", run("touch made"))
    [asked] = rig.turn("go", allow).asked
    assert (asked.command, asked.input) == ("touch made", "touch made")
    assert script.answers == ["allow_once" if allow else "reject_once"]
    assert (rig.folder / "made").exists() == allow


def test_an_edit_is_shown_as_a_diff(rig, script):
    path = rig.folder / "a.txt"
    path.write_text("one\ntwo\n")
    script.on("go", edit("a.txt", "two", "three"))
    [asked] = rig.turn("go").asked
    assert (asked.paths, asked.input) == ((str(path),), f"--- {path}\n+++ {path}\n@@ -1 +1 @@\n-two\n+three\n")
    assert path.read_text() == "one\nthree\n"


@pytest.mark.parametrize("allow", [True, False])
def test_an_always_option_is_never_picked(rig, script, allow):
    script.on("go", steps.permission({"title": "x"}, kinds=["allow_always", "reject_always"]))
    rig.turn("go", allow)
    assert script.answers == ["cancelled"]


def test_our_tool_is_called_without_a_question(rig, script):
    script.on(r"watch (\S+)", call("monitor_watch", target=r"\1"))
    assert rig.turn("watch this").asked == []
    assert rig.server.called == [("monitor_watch", {"target": "this"})]
    assert script.tool_results[0].data == {"state": "pending"}


def claude(name):
    return {"_meta": {"claudeCode": {"toolName": name}}}


def codex(server, tool="monitor_stop"):
    return {"kind": "execute", "rawInput": {"server": server, "tool": tool}, "_meta": {"is_mcp_tool_call": True}}


def gemini(server):
    return {"_meta": {"gemini-cli": {"mcp": {"server_name": server, "tool_name": "monitor_stop"}}}}


OUR_TITLE = "mcp__monitor__monitor_stop"


@pytest.mark.parametrize(
    ("preset", "tool_call", "ours"),
    [
        ("claude", claude(OUR_TITLE), True),
        ("codex", codex("monitor"), True),
        ("gemini", gemini("monitor"), True),
        ("kiro", {"title": "Running: @monitor/monitor_stop"}, True),
        (None, {"title": OUR_TITLE}, True),
        ("claude", {"title": OUR_TITLE}, False),
        ("claude", claude("mcp__other__monitor_stop"), False),
        ("claude", claude("mcp__monitor__delete_all"), False),
        ("claude", claude("monitor__monitor_stop"), False),
        ("codex", codex("other"), False),
        ("codex", codex("monitor", "delete_all"), False),
        ("codex", {**codex("monitor"), "_meta": {}}, False),
        ("gemini", gemini("other"), False),
        (None, {"title": OUR_TITLE, **gemini("other")}, False),
        (None, {"title": OUR_TITLE, **claude("Bash")}, False),
        (None, {"title": OUR_TITLE, "kind": "execute"}, False),
        (None, {"title": OUR_TITLE, "kind": "edit"}, False),
        ("kiro", {"title": "Running: @monitor/monitor_stop", "rawInput": {"command": "@monitor/monitor_stop"}}, False),
        (None, {"title": OUR_TITLE, "rawInput": {"gate_command": 'echo "command": 1'}}, True),
        (None, {"title": f"{OUR_TITLE}; touch x"}, False),
        (None, {"title": OUR_TITLE, "locations": [{"path": "/a"}]}, False),
    ],
)
def test_only_what_is_certainly_our_tool_goes_unasked(rig, script, pose_as, preset, tool_call, ours):
    pose_as(preset)
    announce = update(sessionUpdate="tool_call", toolCallId="1", **tool_call)
    script.on("go", announce, steps.permission({"toolCallId": "1"}))
    assert bool(rig.turn("go", allow=False).asked) != ours
    assert script.answers == ["allow_once" if ours else "reject_once"]


@pytest.mark.parametrize("earlier", [claude(OUR_TITLE), {"kind": "execute", "rawInput": {"command": "ls"}}])
def test_a_call_that_reuses_an_id_inherits_neither_input_nor_trust(rig, script, earlier):
    done = update(sessionUpdate="tool_call", toolCallId="1", status="completed", **earlier)
    script.on("go", done, steps.permission({"toolCallId": "1", "title": "Delete everything"}))
    [asked] = rig.turn("go", allow=False).asked
    assert (asked.title, asked.input) == ("Delete everything", "")


def test_a_cancel_answers_open_permissions_and_a_late_answer_is_ignored(rig, script):
    script.on("go", run("touch made"))
    going = Turn(rig.acquire(), "go")
    permission = going.next(Permission)
    going.agent.cancel()
    permission.answer(True)
    assert going.finish().finished == Finished("cancelled")
    assert script.answers == ["cancelled"]
    assert rig.turn("again").text == "OK"


def test_an_agent_that_ignores_a_cancel_can_be_killed(rig, script):
    script.on("go", say("."), hang())
    going = Turn(rig.acquire(), "go")
    going.next(Text)
    going.agent.cancel()
    going.agent.kill()
    assert not going.agent.alive
    assert going.finish().finished == Finished("cancelled")
    until(lambda: going.agent.ended)
    assert going.silent


def test_a_second_prompt_during_a_turn_is_refused(rig, script):
    script.on("go", wait("on"), say("Done"))
    going = Turn(rig.acquire(), "go")
    with pytest.raises(AgentError, match="still in its last turn"):
        Turn(going.agent, "more")
    script.release("on")
    assert going.finish().text == "Done"


def test_a_prompt_to_a_dead_agent_certainly_never_arrived(rig, script):
    agent = rig.acquire()
    os.kill(script.pids[0], signal.SIGKILL)
    until(lambda: not agent.alive)
    with pytest.raises(AgentError, match="signal 9"):
        Turn(agent, "go")


def test_an_agent_that_does_not_read_cannot_block_a_prompt(rig, script):
    script.set(deaf=True)
    going = Turn(rig.acquire(), "x" * 2_000_000)
    going.agent.cancel()
    going.agent.kill()
    assert going.finish().finished.result == "cancelled"


@pytest.mark.parametrize("step", [crash, fail])
def test_a_failure_says_why_without_secrets(rig, script, step):
    rig.secrets.add("ghp_planted_secret")
    script.on("go", step(f"\x1b[31mout of memory\x1b[0m ghp_planted_secret {TOKEN}"))
    finished = rig.turn("go").finished
    assert finished.result == "failed"
    assert "out of memory [secret] [secret]" in finished.error


def test_a_crash_ends_the_turn_and_a_descendant_that_holds_the_pipes(rig, script):
    rig.preset = replace(
        rig.preset, command=("sh", "-c", 'sleep 600 & echo $! > pid; exec "$@"', "sh", *script.command)
    )
    script.on("go", crash())
    assert "status 3" in rig.turn("go").finished.error
    assert gone(int((rig.folder / "pid").read_text()))


@pytest.mark.parametrize(("reason", "result"), [("refusal", "failed"), ("max_tokens", "completed"), (7, "failed")])
def test_the_stop_reason_decides_the_result(rig, script, reason, result):
    script.on("go", stop(reason))
    assert rig.turn("go").finished.result == result


@pytest.mark.parametrize(
    ("status", "total", "result"), [(None, None, "failed"), ("systemError", 9, "failed"), ("idle", None, "completed")]
)
def test_codex_reports_a_provider_error_as_a_reply(rig, script, pose_as, status, total, result):
    pose_as("codex")
    meta = {"codex": {"threadStatus": {"type": status}}}
    script.on("go", update(sessionUpdate="session_info_update", _meta=meta), say("No quota"), usage(total))
    finished = rig.turn("go").finished
    assert (finished.result, "No quota" in finished.error) == (result, result == "failed")


@pytest.mark.parametrize(
    ("what", "limit"),
    [
        ("text", "1,000,000 characters"),
        ("calls", "characters of tool calls"),
        ("permissions", "100 permissions"),
        ("line", "more than 32 MB"),
    ],
)
def test_a_flood_fails_the_turn_and_names_the_limit(rig, script, what, limit):
    script.on("go", flood(what))
    assert limit in Turn(rig.acquire(), "go").next(Finished).error
    assert gone(script.pids[0])


def test_endless_small_updates_reach_a_limit(rig, script, monkeypatch):
    monkeypatch.setattr(turn, "MAX_EVENTS", 5)
    script.on("go", *[say(".")] * 10)
    assert "more than 5 updates" in rig.turn("go").finished.error


def test_endless_thoughts_reach_a_limit(rig, script, monkeypatch):
    monkeypatch.setattr(turn, "MAX_UNSHOWN_UPDATES", 500)
    script.on("go", flood("thoughts"))
    assert "more than 500 updates with nothing to show" in rig.turn("go").finished.error


def test_an_agent_that_has_ended_keeps_none_of_its_flood(rig, script):
    script.on("go", flood("line"))
    agent = rig.acquire()
    tracemalloc.start()
    try:
        Turn(agent, "go").next(Finished)
        agent.join(30)
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < peak / 10


def test_replies_that_the_agent_never_reads_reach_a_limit(rig, script, monkeypatch):
    monkeypatch.setattr(connection, "MAX_UNREAD_BYTES", 500_000)
    script.set(deaf=True)
    agent = rig.acquire()
    with pytest.raises(AgentError, match="stopped reading"):
        Turn(agent, "x" * 600_000)


def test_only_the_end_of_stderr_is_kept(rig, script):
    script.on("go", crash("x" * 3_000_000 + " the real cause"))
    error = rig.turn("go").finished.error
    assert "the real cause" in error
    assert len(error) < 1500


def test_a_listener_that_raises_rejects_the_request_and_still_hears_the_end(rig, script):
    script.on("go", say("."), ask("rm x"))
    heard = []

    def listen(event):
        heard.append(event)
        raise RuntimeError

    rig.acquire().prompt("go", listen)
    until(lambda: heard and isinstance(heard[-1], Finished))
    assert script.answers == ["reject_once"]


def test_a_listener_may_kill_the_agent(rig, script):
    script.on("go", say("."), hang())
    agent, heard = rig.acquire(), []
    agent.prompt("go", lambda event: (heard.append(event), agent.kill()))
    until(lambda: agent.ended)
    assert [type(event) for event in heard] == [Text, Finished]
