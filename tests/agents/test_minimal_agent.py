import sys

from tests.agents import minimal_agent


def test_an_agent_with_no_capabilities_arms_and_is_woken_with_a_recap_after_a_restart(app, github):
    app.restart(agent={"command": [sys.executable, minimal_agent.__file__]})
    pull, chat = github.pull().check("tests", "running"), app.chat()
    chat.say(f"babysit {pull.url}")
    assert chat.record["state"] == "active"

    app.restart()
    pull.check("tests", "failed")
    app.advance(120)

    _, woken = chat.replies
    assert f"[user] babysit {pull.url}" in woken and "tests" in woken
