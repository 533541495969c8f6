"""A test that takes `forge` runs once against each forge's fake, with `app` set up to read it."""

import ssl

import pytest
import trustme

from tests.fakes.agent import call
from tests.fakes.azure import FakeAzure
from tests.fakes.bitbucket import FakeBitbucket
from tests.fakes.github import FakeGitHub
from tests.fakes.gitlab import FakeGitLab
from tests.fakes.reader import Reader
from tests.fakes.server import FakeServer, Reply


@pytest.fixture(params=[FakeGitHub, FakeGitLab, FakeAzure, FakeBitbucket], ids=lambda kind: kind.name)
def forge(request, clock, monkeypatch):
    with request.param(clock) as fake:
        for name, value in fake.environ().items():
            monkeypatch.setenv(name, value)
        yield fake


@pytest.fixture
def config(request, agent):
    if "forge" not in request.fixturenames:
        return {"agent": {"command": agent.command}, "github": request.getfixturevalue("github").settings()}
    forge = request.getfixturevalue("forge")
    return {"agent": {"command": agent.command}, forge.name: forge.settings()}


@pytest.fixture
def fake(github):
    """The forge that `reader` reads. Another forge's tests override it."""
    return github


@pytest.fixture
def reader(fake):
    with Reader(fake) as made:
        yield made


@pytest.fixture
def pull(fake):
    return fake.pull()


@pytest.fixture
def stranger():
    """Another host, which answers anything."""
    with FakeServer() as server:
        server.outage = Reply("error: from elsewhere\n")
        yield server


@pytest.fixture
def tls(tmp_path):
    """For a server with a certificate from a private CA, whose own certificate is in `tmp_path / "ca.pem"`."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return context


@pytest.fixture
def evidence(agent):
    """Have a conversation's agent call monitor_evidence, and give what it was told."""

    def fetch(chat, kind, **more):
        before = len(agent.tool_results)
        agent.on("fetch it now", call("monitor_evidence", kind=kind, **more))
        chat.say("fetch it now")
        return agent.tool_results[before].text

    return fetch
