"""`make demo`: the real app, against the tests' fake GitHub and scripted agent. It needs no account and no clicks."""

import argparse
import signal
import sys
import tempfile
import textwrap
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path

from tests.fakes.agent import ScriptedAgent, call, edit, pause, run, say, usage
from tests.fakes.github import FakeGitHub
from tests.harness import until
from tests.process import ServerProcess
from tests.repository import Repository

_BUG, _FIX = "return sum(prices[1:])", "return sum(prices)"
_LOG = """\
$ pytest
collected 42 items
FAILED test_basket.py::test_total - AssertionError: assert 5 == 7
1 failed, 41 passed in 0.31s
##[error]Process completed with exit code 1.
"""
_SETTLE_SECS = 8


class Demo:
    def __init__(self, folder, github, pace):
        """`pace` scales every pause."""
        self.pace = pace
        self.repository = Repository(folder, {"basket.py": f"def total(prices):\n    {_BUG}\n"})
        self.pull = github.pull(42, title="Add up the basket", head=self.repository.head)
        self.agent = ScriptedAgent(folder / "agent")
        config = {
            "agent": {"command": self.agent.command},
            "github": github.settings(),
            "monitor": {"interval_secs": 2 if pace else 1, "settle_secs": round(_SETTLE_SECS * pace)},
        }
        self.server = ServerProcess(folder, config, github.environ())
        self.server.configure()
        (self.server.instance.folder / "DEMO").touch()
        self._script_agent()

    def open(self, browser):
        place = {"folder": str(self.repository.clone), "policy": "allow_all"}
        self.chat = self.server.chat(title="Demo: add up the basket", **place)
        link = f"{self.server.login_link}&next={self.chat.path}"
        print(f"Dashboard: {link}\n", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()

    def play(self):
        pull, chat = self.pull, self.chat
        self._start_checks()
        self._tell(f"You have opened {pull.url}, and its checks are running.", 5)

        chat.say(f"Keep an eye on {pull.url}")
        self._tell('You ask the agent: "Keep an eye on it."')
        self._await(lambda record: record["classification"], "the first reading")
        self._tell("The agent has started a monitor and ended its turn. The monitor probes GitHub with no model.", 6)
        pull.check("lint", "passed")
        self._tell("lint passes. That is no work for the agent, so it sleeps on.", 6)
        self._tell(f"So far: {self._spend()}.", 2)

        pull.check("build", "passed").check("tests", "failed", log=_LOG)
        self._tell("tests fails.")
        until(lambda: chat.wakes, "the wake")
        self._tell("That is new work: the same conversation is woken, once. The agent reads the log.")
        until(lambda: self.repository.head != pull.head, "the push")
        pull.push(self.repository.head)
        self._start_checks()
        self._tell(f"The agent has pushed {pull.head[:7]}. The checks run again, and the agent sleeps.", 8)

        for name in pull.runs:
            pull.check(name, "passed")
        self._tell("All green. The monitor looks once more, in case a check registers late.")
        outcome = self._await(lambda record: record["outcome"], "the ending")
        assert outcome == "success", f"the monitor ended as {chat.ending}"
        self._tell(f"Ready for review. You get a notice, which costs no turn. In all: {self._spend()}.")

    def _script_agent(self):
        think = pause(2.5 * self.pace)
        self.agent.on(
            "tests",
            say("`tests` failed. I will read its log.\n\n"),
            think,
            call("monitor_evidence", kind="logs", name="tests"),
            think,
            say("`total` skips the first price.\n\n"),
            edit("basket.py", _BUG, _FIX),
            think,
            run('git commit -am "Count the first price" && git push origin HEAD:feature'),
            say("Fixed and pushed: `total` now counts every price."),
            usage(5200),
        )
        self.agent.on(
            r"^Keep an eye on (\S+)",
            think,
            call("monitor_watch", target=r"\1"),
            say("I am watching it, and will be woken only if it needs work."),
        )

    def _start_checks(self):
        for name in ("lint", "build", "tests"):
            self.pull.check(name, "running", required=True)

    def _await(self, condition, what):
        def met():
            time.sleep(0.1)
            return any(records := self.server.call("GET", "/automations")["automations"]) and condition(records[0])

        return until(met, what)

    def _spend(self):
        spent = self.chat.record["usage"]
        return f"probes {spent['probes']}, wakes {spent['agent_turns']}"

    def _tell(self, text, secs=0):
        print(textwrap.fill(text, 100, initial_indent="[demo] ", subsequent_indent=" " * 7), flush=True)
        time.sleep(secs * self.pace)


def main():
    parser = argparse.ArgumentParser(prog="make demo DEMO_ARGS=", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="play it without pauses, and exit at the end")
    parser.add_argument("--no-browser", action="store_true", help="do not open the dashboard")
    options = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    print("DEMO. Kiro Monitor is real; GitHub is a local fake and the agent follows a script. Nothing is kept.")
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="kiro-demo-") as folder, FakeGitHub() as fake:
        demo = Demo(Path(folder), fake, pace=0 if options.quick else 1)
        with demo.server:
            demo.open(browser=not options.no_browser)
            try:
                demo.play()
            except AssertionError as error:  # a click on Stop or Pause is enough
                print(f"[demo] The story has left its script: {error}.")
                if options.quick:
                    sys.exit(1)
            if not options.quick:
                print("\nThe demo is over. Look around; Ctrl-C ends it. `make run` starts the real thing.", flush=True)
                threading.Event().wait()


if __name__ == "__main__":
    main()
