import pytest

from kiro.instance import Instance
from kiro.store.database import db


@pytest.fixture
def instance(tmp_path):
    """Where `app` keeps its data, for tests that prepare or open the file themselves."""
    yield Instance(tmp_path / "instance")
    if not db.deferred:
        db.close()
