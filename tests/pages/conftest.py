import pytest

from tests.pages.visitor import Visitor


@pytest.fixture
def stranger(app):
    visitor = Visitor(app)
    with visitor.http:
        yield visitor


@pytest.fixture
def visitor(stranger):
    return stranger.log_in()
