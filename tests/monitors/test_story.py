from tests.fakes.agent import call, say, wait


def test_a_watch_from_asking_to_ready(app, agent, github):
    pull = github.pull().check("tests", "running")
    agent.on(r"keep an eye on (\S+)", call("monitor_watch", target=r"\1"), wait("armed"), say("Watching."))
    chat = app.chat()

    chat.say(f"keep an eye on {pull.url}")
    assert "pending" in agent.tool_results[0].text
    assert chat.record["state"] == "pending"
    assert github.requests == []

    agent.release("armed")
    app.advance(120)
    assert (chat.record["state"], chat.status, chat.wakes) == ("active", "pending", [])

    pull.check("tests", "failed")
    app.advance(12)
    [wake] = chat.wakes
    assert "tests" in wake and pull.head in wake
    assert agent.prompts[1].history == [f"keep an eye on {pull.url}"]

    app.restart()
    app.advance(60)
    pull.push().check("tests", "passed")
    app.advance(300)
    assert chat.ending == ("success", "review_ready")
    assert len(agent.prompts) == 2
    assert "has stopped" in chat.notices[-1]
    usage = chat.record["usage"]
    assert (usage["agent_turns"], usage["tokens"], usage["token_usage_known"]) == (1, 100, True)


def test_a_loop_from_asking_to_its_goal(app, agent):
    agent.on("follow", call("loop_start", goal="See the deploy through", interval_secs=60))
    agent.on("cycle", say("NOTHING_NEW"))
    agent.on("cycle 3", call("monitor_stop", reason="goal_met"), say("Deployed."))
    chat = app.chat()

    chat.say("follow the deploy")
    app.advance(600)

    assert chat.ending == ("success", "goal_met")
    assert chat.record["usage"]["cycles"] == 3
    assert [message["quiet"] for message in chat.state["messages"] if message["role"] == "wake"] == [True, True, False]
