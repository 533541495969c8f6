"""Fixtures for the tests of the Gitea adapter. A test module takes them all with `from ... import *`."""

from contextlib import ExitStack, closing

import pytest

from tests.e2e.gitea_reading import LINES, Reader, edited
from tests.e2e.gitea_relay import Relay
from tests.e2e.gitea_repositories import Repository

__all__ = ["author", "config", "pull", "read_as", "reader", "relay", "repository", "reviewer", "seed", "watch"]


@pytest.fixture
def author(gitea):
    return gitea.user("author")


@pytest.fixture
def reviewer(gitea, repository):
    repository.add(user := gitea.user("reviewer"))
    return user


@pytest.fixture(scope="module")
def seed(gitea):
    made = gitea.user("seed").create_repository()
    made.commit("main", {"src/app.py": LINES})
    made.commit("ours", {"src/app.py": edited(l3="ours")}, start="main")
    return made


@pytest.fixture
def repository(author, seed):
    """A copy of `seed`. Forking runs no git hooks, which take most of the time of a commit."""
    return Repository(author, author.fork(seed).full_name)


@pytest.fixture
def pull(repository):
    """It changes line 3 of src/app.py."""
    return repository.open_pull(branch="ours")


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
