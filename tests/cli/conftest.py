import pytest

from kiro.clock import Clock
from tests.process import ServerProcess


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def server(tmp_path, config, github):
    """Set up, but not started."""
    server = ServerProcess(tmp_path, config, github.environ())
    server.configure()
    yield server
    server.stop()
    if server.instance.announced():  # one that `watch` started
        server.run("shutdown")


@pytest.fixture
def command(server):
    """Runs the command, checks its exit status and that there is no traceback, and returns all that it printed."""

    def command(*arguments, fails=False, **where):
        done = server.run(*arguments, **where)
        printed = done.stdout + done.stderr
        assert "Traceback" not in printed and bool(done.returncode) == fails, printed
        return printed

    return command
