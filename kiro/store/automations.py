"""Monitors and loops, with what they have read, accepted and spent."""

from collections import defaultdict
from typing import Any, TypeVar

import msgspec
from peewee import AutoField, BooleanField, FloatField, IntegerField, TextField

from kiro.errors import Refused
from kiro.rules.budgets import Usage
from kiro.rules.memory import LoopMemory, MonitorMemory
from kiro.rules.snapshot import Snapshot
from kiro.rules.specs import LoopSpec, MonitorSpec, Spec
from kiro.rules.verdict import Reason
from kiro.store.base import Model, marks
from kiro.store.database import db

T = TypeVar("T")


class Corrupt(Refused):
    def __init__(self, automation_id: int) -> None:
        super().__init__("corrupt", f"Record {automation_id} is damaged and cannot be read. Stop it and arm it again.")


class Automation(Model):
    id = AutoField()
    conversation_id = IntegerField()
    kind = TextField()  # monitor or loop
    state = TextField()  # pending, active, paused or ended
    generation = IntegerField(default=0)  # rises with every change, so that a probe which raced one can tell
    baseline = IntegerField(default=1)
    label = TextField(default="")  # "owner/repo#7", or the start of the goal
    title = TextField(default="")  # the pull request's own

    target = TextField(null=True)
    lane = TextField(null=True)
    project = TextField(null=True)
    number = IntegerField(null=True)
    head = TextField(default="")

    arming_turn_id = IntegerField(null=True)
    created_at = FloatField()
    started_at = FloatField(null=True)  # moved forward by each pause, so that the runtime counts from here
    paused_at = FloatField(null=True)
    ends_at = FloatField(null=True)
    next_at = FloatField(null=True)  # the next probe or cycle
    due_at = FloatField(null=True)  # the earlier of next_at and ends_at: the truth that timers follow
    cued_at = FloatField(null=True)
    gap = IntegerField()  # the seconds that it wants between probes
    early = BooleanField(default=False)  # that gap is an early look
    hurry = BooleanField(default=False)  # someone is waiting for the next probe, so it goes first
    wake_due = BooleanField(default=False)

    probes = IntegerField(default=0)
    status = TextField(null=True)
    error = TextField(default="")  # the last probe's or wake's, until a good one
    need = TextField(default="")  # why it needs the person
    can_retry = BooleanField(default=False)

    outcome = TextField(null=True)
    reason = TextField(null=True)
    note = TextField(default="")
    ended_at = FloatField(null=True)

    spec_json = TextField()
    memory_json = TextField()
    tally_json = TextField(default="{}")
    reasons_json = TextField(default="[]")

    @classmethod
    def live(cls, conversation_id: int) -> "Automation | None":
        return cls.first("conversation_id = ? AND state != 'ended'", conversation_id)

    @classmethod
    def latest(cls, conversation_id: int) -> "Automation | None":
        """The live record if there is one, since nothing is armed after it."""
        return cls.first("conversation_id = ? ORDER BY id DESC", conversation_id)

    @classmethod
    def active(cls, automation_id: int) -> "Automation | None":
        return cls.first("id = ? AND state = 'active'", automation_id)

    @classmethod
    def due_for_wake(cls, automation_id: int) -> "Automation | None":
        return cls.first("id = ? AND state = 'active' AND wake_due", automation_id)

    @property
    def awaits_merge(self) -> bool:
        """It ended as ready, with the merge still to come."""
        return self.reason in ("review_ready", "merge_ready")

    @property
    def in_wake(self) -> bool:
        """Whether one of its own wakes is running."""
        return bool(
            db.rows(
                "SELECT 1 FROM turn WHERE conversation_id = ? AND state = 'sent' AND automation_id = ?",
                self.conversation_id,
                self.id,
            )
        )

    @property
    def spec(self) -> Spec:
        return self.loop_spec if self.kind == "loop" else self.monitor_spec

    @property
    def monitor_spec(self) -> MonitorSpec:
        return self._decode(self.spec_json, MonitorSpec)

    @property
    def loop_spec(self) -> LoopSpec:
        return self._decode(self.spec_json, LoopSpec)

    @property
    def memory(self) -> MonitorMemory | LoopMemory:
        """A copy: pass it to `remember` after changing it."""
        return self.loop_memory if self.kind == "loop" else self.monitor_memory

    @property
    def monitor_memory(self) -> MonitorMemory:
        return self._decode(self.memory_json, MonitorMemory)

    @property
    def loop_memory(self) -> LoopMemory:
        return self._decode(self.memory_json, LoopMemory)

    def remember(self, memory: MonitorMemory | LoopMemory) -> None:
        self.memory_json = encode(memory)

    @property
    def reasons(self) -> list[Reason]:
        return self._decode(self.reasons_json, list[Reason])

    @property
    def tally(self) -> dict[str, int]:
        """How many checks are in each state."""
        return self._decode(self.tally_json, dict[str, int])

    @property
    def snapshot(self) -> Snapshot | None:
        """The latest one. It has a table of its own, so that a quiet probe does not rewrite it."""
        rows = db.rows("SELECT snapshot_json FROM reading WHERE automation_id = ?", self.id)
        return self._decode(rows[0][0], Snapshot) if rows else None

    @property
    def usage(self) -> Usage:
        return usage_of([self.id]).get(self.id, Usage())

    def _decode(self, text: str, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(text, type=shape)
        except (msgspec.DecodeError, TypeError):
            raise Corrupt(self.id) from None


class Event(Model):
    """One line of the timeline: a change, never a mere probe."""

    id = AutoField()
    automation_id = IntegerField()
    at = FloatField()
    kind = TextField()  # a verdict's status, or armed, changed, wake, turn, error, needs_you or ended
    text = TextField()
    why = TextField(default="")


class AcceptedKey(Model):
    id = AutoField()
    automation_id = IntegerField()
    baseline = IntegerField()
    key = TextField()
    head = TextField()
    turn_id = IntegerField(null=True)  # None where the wake was a notice


def encode(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def usage_of(ids: list[int]) -> dict[int, Usage]:
    """Summed from turns, so that a turn can finish after its record has ended. Absent means nothing spent."""
    rows = db.rows(
        "SELECT automation_id, count(*), total(tokens), total(cached_tokens), "
        "total(result IS NOT NULL AND tokens IS NULL) FROM turn "
        f"WHERE automation_id IN ({marks(ids)}) AND result IS NOT 'undelivered' GROUP BY automation_id",
        *ids,
    )
    return {key: Usage(turns, int(tokens), int(cached), not unknown) for key, turns, tokens, cached, unknown in rows}


def told_of(ids: list[int]) -> dict[int, dict[str, str]]:
    """The keys accepted in each monitor's present baseline, with the head on which each was."""
    told: dict[int, dict[str, str]] = defaultdict(dict)
    for automation_id, key, head in db.rows(
        "SELECT a.id, k.key, k.head FROM automation a JOIN accepted_key k "
        f"ON k.automation_id = a.id AND k.baseline = a.baseline WHERE a.id IN ({marks(ids)})",
        *ids,
    ):
        told[automation_id][key] = head
    return told
