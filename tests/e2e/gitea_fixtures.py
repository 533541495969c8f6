"""Fixtures for the tests of the Gitea adapter. A test module takes them all with `from ... import *`."""

from contextlib import ExitStack, closing

import pytest

from tests.e2e.gitea_reading import LINES, Reader, Relay, edited

__all__ = ["author", "config", "pull", "read_as", "reader", "relay", "repository", "reviewer", "watch"]


@pytest.fixture
def author(gitea):
    return gitea.user("author")


@pytest.fixture
def reviewer(gitea, repository):
    repository.add(user := gitea.user("reviewer"))
    return user


@pytest.fixture
def repository(author):
    made = author.create_repository()
    made.commit("main", {"src/app.py": LINES})
    return made


@pytest.fixture
def pull(repository):
    """It changes line 3 of src/app.py."""
    return repository.open_pull({"src/app.py": edited(l3="ours")})


@pytest.fixture
def relay(gitea):
    with Relay(gitea) as running:
        yield running


@pytest.fixture
def read_as(relay, clock):
    """Makes a new adapter, with nothing cached, that reads with a token or without."""
    with ExitStack() as stack:

        def make(token):
            made = Reader(relay, clock, token)
            stack.enter_context(closing(made.forges))
            return made

        yield make


@pytest.fixture
def reader(read_as, author):
    return read_as(author.token)


@pytest.fixture
def config(agent, relay, author):
    return {"agent": {"command": agent.command}, "gitea": relay.settings(author.token)}


@pytest.fixture
def watch(app, relay):
    return lambda pull, **arguments: app.watch(relay.relayed(pull.url), **arguments)
