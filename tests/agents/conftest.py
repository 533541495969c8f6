import pytest

from kiro.agents.presets import choose
from kiro.settings import AgentSettings
from tests.agents.harness import Rig
from tests.fakes.agent import ScriptedAgent


@pytest.fixture
def script(tmp_path):
    return ScriptedAgent(tmp_path / "script")


@pytest.fixture
def rig(tmp_path, clock, script):
    with Rig(tmp_path, clock, choose(AgentSettings(command=script.command))) as rig:
        yield rig


@pytest.fixture
def pose_as(rig, script):
    """Run the scripted agent under a known agent's preset."""

    def pose(name):
        rig.preset = choose(AgentSettings(name=name, command=script.command))

    return pose
