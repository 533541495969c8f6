import sys
from pathlib import Path

from kiro.agents.events import Finished, Permission
from kiro.agents.presets import choose
from kiro.settings import AgentSettings
from tests.agents.harness import TOKEN, Rig, Turn


def test_an_agent_on_the_official_sdk_works_against_our_client(tmp_path, clock):
    command = [sys.executable, str(Path(__file__).with_name("sdk_agent.py"))]
    with Rig(tmp_path, clock, choose(AgentSettings(name="claude", command=command))) as rig:
        described = f"default {rig.tools.url} Bearer {TOKEN}"
        turn = rig.turn("describe")
        assert (turn.text, turn.finished) == (described, Finished("completed"))
        assert rig.turn("git push", allow=True).text == "allow_once"
        assert rig.turn("git push", allow=False).text == "reject_once"

        turn = Turn(rig.acquire(), "git push")
        assert turn.next(Permission).call.command == "git push"
        turn.agent.cancel()
        assert turn.finish().finished.result == "cancelled"

        turn.agent.kill()
        assert rig.acquire(session_id="sdk-session").resumed
        assert rig.turn("describe").text == described
