"""What the database refuses by itself, whatever program writes to it."""

import sqlite3

import peewee
import pytest

from kiro.store.database import db
from tests.store.formats import VERSIONS, contents, restore

ENDED = "(SELECT min(id) FROM automation WHERE state = 'ended')"
ACTIVE = "(SELECT min(id) FROM automation WHERE state = 'active')"


@pytest.fixture
def refuses(instance):
    restore(VERSIONS[-1], instance)
    db.open(instance.database)

    def check(sql, why):
        before = contents(instance.database)
        with pytest.raises((peewee.IntegrityError, sqlite3.IntegrityError), match=why), db.write():
            db.rows(sql)
        assert contents(instance.database) == before
        assert not db.trouble

    return check


def copy_of(table, row_id, verb="INSERT", **changes):
    columns = [name for _, name, *_ in db.rows(f"PRAGMA table_info({table})")]
    values = ", ".join(({"id": "NULL"} | changes).get(name, name) for name in columns)
    return f"{verb} INTO {table} SELECT {values} FROM {table} WHERE id = {row_id}"


def test_a_key_is_accepted_once_in_a_baseline(refuses):
    refuses(copy_of("accepted_key", 1), "UNIQUE")
    assert db.rows(copy_of("accepted_key", 1, baseline="baseline + 1") + " RETURNING id")


@pytest.mark.parametrize("state", ["pending", "active", "paused"])
def test_a_conversation_has_one_live_automation(refuses, state):
    refuses(copy_of("automation", ACTIVE, state=f"'{state}'"), "UNIQUE")


def test_a_conversation_has_one_running_turn(refuses):
    refuses("UPDATE turn SET state = 'sent' WHERE state = 'queued'", "UNIQUE")


def test_an_ended_record_cannot_be_changed_deleted_or_replaced(refuses):
    refuses(f"UPDATE automation SET note = 'rewritten' WHERE id = {ENDED}", "read-only")
    refuses(f"DELETE FROM automation WHERE id = {ENDED}", "read-only")
    refuses(copy_of("automation", ENDED, "REPLACE", id="id", note="'rewritten'"), "read-only")
    refuses(f"UPDATE OR REPLACE automation SET id = {ENDED} WHERE id = {ACTIVE}", "read-only")


def test_an_active_record_has_a_due_time(refuses):
    refuses(f"UPDATE automation SET due_at = NULL WHERE id = {ACTIVE}", "CHECK")
    refuses("UPDATE automation SET state = 'active' WHERE state = 'paused'", "CHECK")


@pytest.mark.parametrize("change", ["interval_secs = 0", "due_at = 1.8e12", "ends_at = 1.8e12"])
def test_a_record_takes_no_value_that_would_stop_the_others(refuses, change):
    refuses(f"UPDATE automation SET {change} WHERE id = {ACTIVE}", "CHECK")


def test_a_record_ends_only_with_a_reason(refuses):
    refuses(f"UPDATE automation SET state = 'ended' WHERE id = {ACTIVE}", "CHECK")


def test_a_row_cannot_point_at_nothing(refuses):
    refuses(f"UPDATE automation SET conversation_id = 999 WHERE id = {ACTIVE}", "FOREIGN KEY")


def test_no_column_takes_a_value_of_the_wrong_type(refuses, instance):
    for table in contents(instance.database).keys() - {"schema_migration"}:
        for _, column, kind, _, _, is_key in db.rows(f"PRAGMA table_info({table})"):
            wrong, row = "x'00'" if kind == "TEXT" else "'soon'", ACTIVE if table == "automation" else "rowid"
            if not is_key:
                refuses(f"UPDATE {table} SET {column} = {wrong} WHERE rowid = {row}", "cannot store")
