"""What a quiet probe uses besides CPU: requests, subprocesses, turns and disk.

The whole app runs in this process on a simulated clock, with default settings, the forges' real quotas and the
scripted agent. Requests are counted at the fake, a "not modified" included, over 25 simulated minutes after the first
probe. Subprocesses are counted by Python's audit hook; the GitHub login comes from a stand-in for `gh`, so asking for
it again would show.

For the rounds, 100 GitHub watches with a 300 s interval are armed at seeded, random moments over five minutes, and
are measured from 35 minutes later. The database's size is its pages in use, before and after ten rounds.
"""

import random
import sys

from benchmarks.report import Figure
from benchmarks.rig import FORGES, probes, run_checks, simulated_app, stored
from tests.fakes.agent import ScriptedAgent
from tests.fakes.clock import FakeClock
from tests.fakes.github import FakeGitHub

_STARTS = ("subprocess.Popen", "os.system", "os.fork")
_INTERVAL = 300
_ROUNDS = 10


class _LoggedInWithGh(FakeGitHub):
    def environ(self):
        return {}


def run(folder):
    started = []
    sys.addaudithook(lambda event, _: event in _STARTS and started.append(event))
    stand_in = folder / "home" / "bin" / "gh"
    stand_in.write_text(f"#!/bin/sh\necho {FakeGitHub.name}-token-0123456789\n")
    stand_in.chmod(0o755)
    for title, fake in (FORGES | {"GitHub": _LoggedInWithGh}).items():
        with fake(FakeClock()) as forge:
            yield from _one_watch(folder / forge.name, title, forge, started)
    assert started, "the audit hook did not see the login being read"
    with FakeGitHub(FakeClock()) as github:
        yield from _rounds(folder / "rounds", github)


def _one_watch(folder, title, forge, started):
    agent = ScriptedAgent(folder / "agent")
    with simulated_app(folder, forge, agent) as app:
        chat = app.watch(run_checks(forge.pull()))
        before = probes(app), len(forge.requests), len(started)
        app.advance(1500)
        assert chat.status == "pending" and not chat.record["error"], chat.record
        count, requests, subprocesses = (
            now - then for now, then in zip((probes(app), len(forge.requests), len(started)), before, strict=True)
        )
    most = 1 if title == "GitHub" else 4
    yield Figure(f"{title}: requests for a quiet probe", requests / count, at_most=most, detail=f"{count:.0f} probes")
    yield Figure(f"{title}: subprocesses", subprocesses, at_most=0)
    yield Figure(f"{title}: turns", len(agent.prompts), at_most=0)


def _rounds(folder, github):
    chance = random.Random(1)
    with simulated_app(folder, github) as app:
        for _ in range(100):
            app.advance(chance.uniform(0, 2 * _INTERVAL / 100))
            app.watch(run_checks(github.pull()), interval_secs=_INTERVAL)
        app.advance(7 * _INTERVAL)  # past the one notice that nothing has changed in half an hour
        count, requests, size = probes(app), len(github.requests), _bytes(app)
        app.advance(_ROUNDS * _INTERVAL)
        count, requests, size = probes(app) - count, len(github.requests) - requests, _bytes(app) - size
    yield Figure("Requests for a warm round of 100 GitHub watches", requests / count * 100, at_most=5)
    yield Figure(f"Growth of the database in {count:,.0f} quiet probes", size, "B", at_most=0)


def _bytes(app):
    return stored(
        app,
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
    )
