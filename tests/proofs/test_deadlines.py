"""No pattern of messages, slow turns and restarts shifts or doubles a loop's deadline."""

from datetime import datetime

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kiro.store.database import db
from tests.fakes.agent import ScriptedAgent, wait
from tests.harness import App

INTERVAL = 100

steps = st.tuples(
    st.sampled_from(["wait", "message", "slow message", "slow cycle", "down", "asleep"]),
    st.sampled_from([1, 30, 99, 100, 101, 250]),
)


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(st.lists(steps, min_size=4, max_size=10))
def test_wakes_fall_exactly_where_the_deadlines_say(tmp_path_factory, clock, story):
    folder = tmp_path_factory.mktemp("story")
    agent = ScriptedAgent(folder / "agent")
    agent.on("", wait("go"))
    agent.release("go")
    app = App(folder, clock, {"agent": {"command": agent.command}}, agent).start()
    try:
        start, expected = clock.now(), []
        chat = app.loop(interval_secs=INTERVAL, max_cycles=0)
        for step, secs in story:
            now = int(clock.now() - start)
            deadlines = [at for at in range(now + 1, now + secs + 1) if at % INTERVAL == 0]
            expected += act(app, agent, chat, step, secs, deadlines, now + secs)
            following = datetime.fromisoformat(chat.record["next_at"]).timestamp() - start
            assert following == (now + secs) // INTERVAL * INTERVAL + INTERVAL
        sent = db.rows("SELECT sent_at FROM turn WHERE automation_id IS NOT NULL ORDER BY id")
        assert [at - start for (at,) in sent] == expected
    finally:
        app.close()


def act(app, agent, chat, step, secs, deadlines, end):
    """Live through one step, and say when it should have woken the agent."""
    if step.startswith("slow"):
        agent.hold("go")
    if step.endswith("message"):
        chat.say("Hello")
    if step == "down":
        app.close()
        app.clock.advance(secs)
        app.restart()
    elif step == "asleep":
        app.sleep(secs)
    else:
        app.advance(secs)
    agent.release("go")
    app.settle()
    if step in ("wait", "message"):
        return deadlines
    return deadlines[:1] if step == "slow cycle" else [end] * bool(deadlines)
