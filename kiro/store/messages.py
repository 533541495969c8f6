"""The messages of a conversation's transcript."""

from typing import Any, Self

from peewee import AutoField, BooleanField, FloatField, IntegerField, TextField

from kiro.store.base import Model
from kiro.store.database import db

END = 10**17  # past every id, and still short enough for an address


class Message(Model):
    id = AutoField()
    conversation_id = IntegerField()
    turn_id = IntegerField(null=True)
    automation_id = IntegerField(null=True)
    revision = IntegerField()  # rises within the conversation whenever a message is added or changed
    role = TextField()  # user, agent, wake, notice or tool
    kind = TextField(default="")  # a notice's: info, error, needs_you, ended or local. A tool call's: its status
    quiet = BooleanField(default=False)  # part of a cycle that had nothing to say
    at = FloatField()
    text = TextField()
    detail = TextField(default="")  # a tool call's input and output

    @classmethod
    def for_recap(cls, conversation_id: int, limit: int) -> list[Self]:
        """What was said in finished turns, newest first."""
        return cls.find(
            "conversation_id = ?1 AND role IN ('user', 'agent', 'wake') AND NOT quiet "
            "AND turn_id IN (SELECT id FROM turn WHERE conversation_id = ?1 AND state = 'finished') "
            "ORDER BY id DESC LIMIT ?2",
            *(conversation_id, limit),
        )

    @classmethod
    def between(cls, conversation_id: int, quiet: bool, after: int, before: int, limit: int) -> list[Self]:
        """The quiet messages between two ids, or the others. Newest first."""
        return cls.find(
            "conversation_id = ? AND quiet = ? AND id > ? AND id < ? ORDER BY id DESC LIMIT ?",
            *(conversation_id, quiet, after, before, limit),
        )

    @classmethod
    def changed(cls, conversation_id: int, since: int, until: int, first_id: int) -> list[Self]:
        """Those added or changed between two revisions. The plus signs keep SQLite on the index of revisions."""
        return cls.find(
            "conversation_id = ? AND revision > ? AND revision <= ? AND +id >= ? ORDER BY +id",
            *(conversation_id, since, until, first_id),
        )


def revision_of(conversation_id: int) -> int:
    [(revision,)] = db.rows("SELECT max(revision) FROM message WHERE conversation_id = ?", conversation_id)
    return int(revision or 0)


def said_after(conversation_id: int, after: int) -> list[Any]:
    """The id, role, text, quiet and time of every message but tool calls."""
    return db.rows(
        "SELECT id, role, text, quiet, at FROM message WHERE conversation_id = ? AND id > ? AND role != 'tool' "
        "ORDER BY id",
        *(conversation_id, after),
    )


def ran_tools(turn_id: int) -> bool:
    return bool(db.rows("SELECT 1 FROM message WHERE turn_id = ? AND role = 'tool' LIMIT 1", turn_id))


def spoken_around(conversation_id: int, message_id: int) -> tuple[int, int]:
    """The ids of the nearest messages on either side that are not quiet; 0 and END where there is none."""
    spoken = "FROM message WHERE conversation_id = ?1 AND quiet = 0"
    [(before, after)] = db.rows(
        f"SELECT (SELECT max(id) {spoken} AND id < ?2), (SELECT min(id) {spoken} AND id > ?2)",
        *(conversation_id, message_id),
    )
    return before or 0, after or END


def quiet_cycles(conversation_id: int, after: int, before: int) -> tuple[int, float] | None:
    """How many quiet cycles lie between two ids, and when the last one spoke."""
    quiet = "FROM message WHERE conversation_id = ?1 AND quiet = 1 AND id > ?2 AND id < ?3"
    found = db.rows(
        f"SELECT (SELECT count(*) {quiet} AND role = 'wake'), at {quiet} ORDER BY id DESC LIMIT 1",
        *(conversation_id, after, before),
    )
    return next(iter(found), None)


def rewrite(conversation_id: int, message_id: int, text: str, kind: str, detail: str) -> None:
    db.rows(
        "UPDATE message SET text = ?, kind = ?, detail = ?, revision = ? WHERE id = ?",
        *(text, kind, detail, revision_of(conversation_id) + 1, message_id),
    )


def mark_tool_calls_unfinished(conversation_id: int, turn_id: int) -> None:
    """For a turn that is over: none of its calls is still running."""
    db.rows(
        "UPDATE message SET kind = 'unfinished', revision = ? "
        "WHERE turn_id = ? AND role = 'tool' AND kind IN ('pending', 'in_progress')",
        *(revision_of(conversation_id) + 1, turn_id),
    )


def mark_quiet(conversation_id: int, turn_id: int) -> None:
    db.rows("UPDATE message SET quiet = 1, revision = ? WHERE turn_id = ?", revision_of(conversation_id) + 1, turn_id)
