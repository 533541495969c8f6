"""A record, made ready to show. Its stored JSON is read here and nowhere else, since it may be damaged."""

from dataclasses import dataclass, field
from typing import NamedTuple

from kiro.rules.budgets import Usage
from kiro.rules.endings import ENDINGS, Ending
from kiro.rules.memory import Memory, MonitorMemory
from kiro.rules.snapshot import Check, Snapshot
from kiro.rules.specs import Spec
from kiro.rules.verdict import Reason
from kiro.store.automations import Automation, Corrupt, usage_of
from kiro.store.base import marks
from kiro.store.database import db

CHECK_ORDER = ("failed", "cancelled", "gated", "unknown", "running", "passed", "skipped")
_LEAST_SHARE = 0.06  # of the bar, or one failure among 500 checks would look all green


class Badge(NamedTuple):
    tone: str  # good, bad, attention, busy, calm or off
    label: str


_BY_STATUS = {
    None: Badge("busy", "First look"),
    "actionable": Badge("bad", "Work to do"),
    "pending": Badge("busy", "Pending"),
    "waiting": Badge("calm", "Waiting"),
    "ready": Badge("good", "Ready"),
    "blocked": Badge("bad", "Blocked"),
}
_BY_ENDING = {
    "merged": Badge("good", "Merged"),
    "goal_met": Badge("good", "Goal met"),
    "success": Badge("good", "Ready"),
    "blocked": Badge("bad", "Blocked"),
    "budget": Badge("attention", "Unfinished"),
    "unavailable": Badge("off", "Unavailable"),
    "user_stop": Badge("off", "Stopped"),
}


class Activity(NamedTuple):
    """The conversations in which a turn runs, and those in which it waits for approval."""

    working: set[int]
    asking: set[int]

    @classmethod
    def read(cls) -> "Activity":
        working = db.rows("SELECT conversation_id FROM turn WHERE state = 'sent'")
        asking = db.rows("SELECT conversation_id FROM approval WHERE state = 'open'")
        return cls({key for (key,) in working}, {key for (key,) in asking})

    def badge(self, conversation_id: int) -> Badge | None:
        if conversation_id in self.asking:
            return Badge("attention", "Needs approval")
        return Badge("busy", "Agent working") if conversation_id in self.working else None


def badge_of(automation: Automation | None) -> Badge | None:
    if automation is None:
        return None
    if automation.state == "ended":
        return _BY_ENDING.get(automation.reason or "") or _BY_ENDING[automation.outcome or ""]
    if automation.state != "active":
        return Badge("off", "Paused") if automation.state == "paused" else Badge("busy", "Starting")
    if automation.need:
        return Badge("attention", "Needs you")
    return Badge("calm", "Looping") if automation.kind == "loop" else _BY_STATUS[automation.status]


@dataclass
class Card:
    record: Automation
    usage: Usage
    badge: Badge | None
    restartable: bool  # it has ended, in a conversation that is open and has had no record since
    unseen: bool
    spec: Spec | None = None  # None if the record is damaged
    memory: Memory | None = None
    reasons: list[Reason] = field(default_factory=list)
    tally: dict[str, int] = field(default_factory=dict)
    snapshot: Snapshot | None = None
    damage: str = ""

    @property
    def ending(self) -> Ending | None:
        return ENDINGS.get(self.record.reason or "")

    @property
    def checks(self) -> list[Check]:
        """The worst first."""
        return sorted(self.snapshot.checks if self.snapshot else (), key=lambda check: CHECK_ORDER.index(check.state))

    @property
    def bar(self) -> list[tuple[str, int, int]]:
        """Each state that a check is in, with its count and its width."""
        least = round(sum(self.tally.values()) * _LEAST_SHARE)
        return [(state, number, max(number, least)) for state in CHECK_ORDER if (number := self.tally.get(state))]

    @property
    def held_up(self) -> bool:
        """Its last probe was turned away by something that counts as no error, such as a rate limit."""
        memory = self.memory
        if self.record.state == "ended" or not isinstance(memory, MonitorMemory):
            return False
        return not (memory.errors or memory.undelivered or memory.failures)


def cards(automations: list[Automation], with_checks: bool = False) -> list[Card]:
    ids = [automation.id for automation in automations]
    usage, activity = usage_of(ids), Activity.read()
    places = {
        key: (bool(current), bool(unseen))
        for key, current, unseen in db.rows(
            "SELECT a.id, closed_at IS NULL AND a.id = (SELECT max(id) FROM automation WHERE conversation_id = c.id), "
            "unseen_ending = a.id FROM automation a JOIN conversation c ON c.id = a.conversation_id "
            f"WHERE a.id IN ({marks(ids)})",
            *ids,
        )
    }
    made = []
    for automation in automations:
        (current, unseen), ended = places[automation.id], automation.state == "ended"
        badge = activity.badge(automation.conversation_id) if automation.state == "active" else None
        card = Card(
            automation, usage.get(automation.id, Usage()), badge or badge_of(automation), current and ended, unseen
        )
        try:
            card.spec, card.memory = automation.spec, automation.memory
            card.reasons, card.tally = automation.reasons, automation.tally
            card.snapshot = automation.snapshot if with_checks else None
        except Corrupt as error:
            card.damage = error.message
        made.append(card)
    return made
