"""What surrounds the server: an unreliable forge with busy pull requests, and an agent that misbehaves on cue."""

import itertools
import threading
import time
from collections import Counter, deque

from tests.fakes import agent as steps
from tests.fakes.github import FakeGitHub
from tests.fakes.server import Reply

# What the agent does on a prompt that holds "act-NAME", and how often in a hundred that is asked for.
ACTS = {
    "plain": (55, [steps.say("Done.")]),
    "slow": (14, [steps.say("Working."), steps.pause(1), steps.say("Done.")]),
    "stray": (12, [steps.run("sleep 900 >/dev/null 2>&1 &"), steps.pause(1), steps.say("Left it running.")]),
    "tool": (4, [steps.call("monitor_inspect"), steps.say("Looked.")]),
    "garbage": (4, [steps.garbage(), steps.say("Done.")]),
    "die": (4, [steps.say("About to"), steps.crash()]),
    "fail": (2, [steps.fail("The model is overloaded")]),
    "hang": (2, [steps.hang()]),
    **{f"flood{what}": (0.6, [steps.flood(what)]) for what in ("text", "calls", "thoughts", "stderr", "line")},
}
_MAX_PROBLEMS = 4  # so that one wake has room to name them all


def pick_act(random):
    return "act-" + random.choices(list(ACTS), [weight for weight, _ in ACTS.values()])[0]


def moody_agent(folder):
    agent = steps.ScriptedAgent(folder)
    for name, (_, script) in ACTS.items():
        agent.on(rf'(^message \d+ |new: "[^"]*|\nGoal: [^\n]*)\bact-{name}\b', *script)
    return agent


class Forge(FakeGitHub):
    """Each problem has a name of its own, `problemN`, by which wakes are traced."""

    def __init__(self, random):
        super().__init__()
        self.random, self.stormy = random, True
        self.requests, self.counts = deque(maxlen=1), Counter()
        self.points.limit = self.core.limit = 10**9
        self._down_until, self._down_with = 0, None
        self._numbers = itertools.count(1)
        self._story_lock = threading.Lock()  # a reading must not see half of a push

    def handle(self, request):
        if len(request.body) < int(request.headers.get("Content-Length", 0)):
            return Reply(status=400)  # its sender was killed
        fault = self._fault()
        self.counts[fault] += 1
        if fault == "refused":
            return self._down_with()
        with self._story_lock:
            reply = super().handle(request)
        if fault == "slow":
            time.sleep(self.random.uniform(0.5, 3))
        reply.truncate = fault == "truncated"
        return reply

    def _fault(self):
        if not self.stormy:
            return "answered"
        if time.monotonic() < self._down_until:
            return "refused"
        return self.random.choices(["answered", "slow", "truncated"], [92, 4, 4])[0]

    def go_down(self, secs):
        self.counts["outages"] += 1
        ways = [lambda: Reply("Unavailable", 503), lambda: Reply("<html>Unicorn!", 200), lambda: self.rate_limit(1)]
        self._down_with, self._down_until = self.random.choice(ways), time.monotonic() + secs

    def stir(self):
        """Something happens to one pull request."""
        pull, chance = self.random.choice(list(self.pulls.values())), self.random.random()
        with self._story_lock:
            if chance < 0.3 or len(problems(pull)) >= _MAX_PROBLEMS:
                pull.push().check("build", "running")
                pull.talks, pull.votes = [], {}
                self.counts["pushes"] += 1
            elif chance < 0.5:
                pull.check("build", "passed")
            else:
                self._add_problem(pull)

    def calm_down(self):
        """No more faults or running checks, and one last problem on every pull request."""
        self.stormy = False
        with self._story_lock:
            for pull in self.pulls.values():
                pull.check("build", "passed")
                self._add_problem(pull)

    def _add_problem(self, pull):
        name = f"problem{next(self._numbers)}-{pick_act(self.random)}"
        self.counts["problems"] += 1
        self.random.choice(
            [
                lambda: pull.check(name, "failed"),
                lambda: pull.open_thread(path=name),
                lambda: pull.request_changes(name),
            ]
        )()


def problems(pull):
    failed = [name for name, run in pull.runs.items() if run.state == "failed"]
    return {name.partition("-")[0] for name in (*failed, *(talk.path for talk in pull.talks), *pull.votes)}
