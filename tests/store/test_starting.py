"""A database that cannot be used at start-up: one plain line, and the file as it was."""

import os
import sqlite3
from contextlib import closing

import pytest

from kiro.errors import StorageError
from kiro.store.database import db
from tests.harness import until
from tests.process import ServerProcess
from tests.store.formats import VERSIONS, restore


@pytest.fixture
def server(tmp_path, instance, agent, github):
    """Its database has a message waiting, so a start that got far enough would begin a turn."""
    restore(VERSIONS[-1], instance)
    made = ServerProcess(tmp_path, {"agent": {"command": agent.command}, "github": github.settings()}, github.environ())
    made.configure()
    yield made
    made.stop()


@pytest.fixture
def refusal(server, instance, agent, github):
    def start():
        before = instance.database.read_bytes()
        done = server.run("serve", "--no-browser")
        [line] = done.stderr.splitlines()
        assert done.returncode == 1 and "kiro.db" in line
        assert instance.database.read_bytes() == before
        assert (agent.pids, github.requests) == ([], [])
        return line

    return start


def recovers(server, agent):
    server.start()
    return until(lambda: any(prompt.text.endswith("a waiting message") for prompt in agent.prompts))


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def test_a_full_disk(server, refusal, agent):
    command = server.command
    server.env["PYTHONDONTWRITEBYTECODE"] = "1"  # under the limit, Python would leave cut-off files in the checkout
    server.command = ("sh", "-c", 'ulimit -f 2 && exec "$@"', "sh", *command)
    assert "free space" in refusal()
    server.command = command
    assert recovers(server, agent)


def test_a_locked_database(server, instance, agent):
    with closing(sqlite3.connect(instance.database)) as other:
        other.execute("BEGIN IMMEDIATE")  # reading the file here, as `refusal` does, would drop this lock
        done = server.run("serve", "--no-browser")
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and "Another program holds it" in line
    assert agent.pids == []
    assert recovers(server, agent)


def test_a_database_that_sqlite_will_only_read(server, refusal, instance, agent):
    overwrite(instance.database, 18, b"\x03")  # the header's write version, which binds root too
    assert "writable" in refusal()
    overwrite(instance.database, 18, b"\x02")
    assert recovers(server, agent)


def test_a_read_only_file(server, refusal, instance, agent):
    instance.database.chmod(0o400)
    if os.access(instance.database, os.W_OK):
        pytest.skip("file modes do not bind root")
    assert "writable" in refusal()
    instance.database.chmod(0o600)
    assert recovers(server, agent)


def test_a_file_that_is_not_a_database(refusal, instance):
    instance.database.write_text("Dear diary,\n" * 100)
    assert "not a database. Restore a backup" in refusal()


def test_a_file_that_was_cut_short(refusal, instance):
    os.truncate(instance.database, instance.database.stat().st_size // 2)
    assert "Restore a backup" in refusal()


def test_a_database_from_a_newer_version(refusal, instance):
    with closing(sqlite3.connect(instance.database)) as other, other:
        other.execute("INSERT INTO schema_migration (name, applied) VALUES ('9001_future', '2040-01-01')")
    assert "newer Kiro Monitor. Upgrade" in refusal()
    assert not (instance.folder / "backups").exists()


def test_a_python_whose_sqlite_is_too_old(instance, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 36, 0))
    with pytest.raises(StorageError, match=r"needs SQLite 3\.37"):
        db.open(instance.database)
