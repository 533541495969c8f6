import re

from kiro.store.database import db
from kiro.web.pages.transcript import PAGE
from tests.fakes.agent import say, wait
from tests.harness import until
from tests.pages.visitor import Html, Tab


def write(app, chat, texts):
    with db.write():
        for text in texts:
            app.gateway.transcript.add(chat.id, "agent", text)


def numbers(source):
    return [int(number) for number in re.findall(r"Line (\d+)", source)]


def test_an_unchanged_refresh_is_empty_and_tells_the_time(app, clock, github, visitor):
    chat = app.watch(github.pull().check("tests", "running"))
    for path in ("/", chat.path, "/conversations", "/records/1", "/schedules"):
        tab = Tab(visitor, path)
        clock.advance(1)
        for headers in ({}, {"X-Stamp": "from before a write that changed nothing here"}):
            reply = tab.refresh(**headers)
            assert (reply.status_code, float(reply.headers["X-Now"])) == (204, clock.now()), path


def test_a_refresh_sends_only_what_changed(app, agent, visitor):
    agent.on("go", say("First half, "), wait("more"), say("second half."))
    chat = app.chat(title="Streaming")
    write(app, chat, ["Long ago"])
    tab = Tab(visitor, chat.path)

    chat.say("go")
    until(lambda: "First half" in tab.refresh().text, "the start of the reply")
    agent.release("more")
    until(lambda: not chat.state["busy"], "the turn to end")

    rest = Html(tab.refresh())
    assert "First half, second half." in rest.text and "Long ago" not in rest.text
    assert "goal-forms" not in rest.values("id") and len(rest.values("data-order")) == 1


def test_earlier_pages_give_every_message_once(app, visitor):
    chat = app.chat()
    write(app, chat, (f"Line {number}" for number in range(2 * PAGE + 1)))
    page, seen = visitor.read(chat.path), []
    while True:
        assert len(numbers(page.text)) <= PAGE
        seen = numbers(page.text) + seen
        if not (earlier := [path for path in page.values("hx-get") if "/earlier" in path]):
            break
        page = visitor.read(earlier[0])
    assert seen == list(range(2 * PAGE + 1))


def test_a_tab_that_fell_far_behind_catches_up_in_steps(app, visitor):
    chat = app.chat()
    tab = Tab(visitor, chat.path)
    write(app, chat, (f"Line {number}" for number in range(450)))
    steps = [numbers(tab.refresh().text) for _ in range(4)]
    assert [number for step in steps for number in step] == list(range(450))
    assert max(map(len, steps)) == 200


def test_a_run_of_quiet_cycles_is_one_fold_that_opens(app, agent, visitor):
    agent.on("cycle", say("NOTHING_NEW"))
    agent.on("cycle 3 ", say("Something happened."))
    chat = app.loop(interval_secs=60)
    tab = Tab(visitor, chat.path)
    app.advance(60 * 17)

    page = visitor.read(chat.path)
    assert re.findall(r"\d+ quiet cycles|Something happened", page.text) == [
        "2 quiet cycles",
        "Something happened",
        "14 quiet cycles",
    ]
    refreshed = Html(tab.refresh())
    assert "NOTHING_NEW Kiro" not in refreshed.text and "14 quiet cycles" in refreshed.text
    folds = [path for path in page.values("hx-get") if "/quiet" in path]
    assert [path for path in refreshed.values("hx-get") if "/quiet" in path] == folds

    inside = visitor.read(folds[1])
    before = visitor.read(inside.values("hx-get")[0])
    assert re.findall(r"loop: cycle (\d+)", before.text + inside.text) == [str(cycle) for cycle in range(4, 18)]
