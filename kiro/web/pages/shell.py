"""What surrounds every page: the recent conversations, and what needs the person."""

from typing import Any, NamedTuple

from flask import request

from kiro.rules.endings import ENDINGS
from kiro.rules.text import one_line
from kiro.store.automations import Automation
from kiro.store.base import marks
from kiro.store.conversations import Conversation
from kiro.store.database import db
from kiro.web.context import gateway
from kiro.web.pages.cards import Activity, Badge, badge_of

RECENT = 12
_ALERTS = 5  # of each kind

_NEEDY = """
SELECT count(*) FROM (SELECT conversation_id FROM approval WHERE state = 'open'
UNION SELECT conversation_id FROM automation WHERE need != ''
UNION SELECT id FROM conversation INDEXED BY conversation_unseen WHERE unseen_ending IS NOT NULL)
"""


class Entry(NamedTuple):
    conversation: Conversation
    badge: Badge | None


class Alert(NamedTuple):
    """Something for a browser notification."""

    key: str
    conversation_id: int
    title: str
    text: str


def context() -> dict[str, Any]:
    [(needy,)] = db.rows(_NEEDY)
    return {
        "recent": entries(Conversation.find(f"closed_at IS NULL ORDER BY active_at DESC, id DESC LIMIT {RECENT}")),
        "needy": needy,
        "alerts": _alerts() if needy else [],
        "demo": (gateway().instance.folder / "DEMO").exists(),
        "path": request.path,
    }


def entries(conversations: list[Conversation]) -> list[Entry]:
    ids, activity = [conversation.id for conversation in conversations], Activity.read()
    newest = f"id IN (SELECT max(id) FROM automation WHERE conversation_id IN ({marks(ids)}) GROUP BY conversation_id)"
    latest = {automation.conversation_id: automation for automation in Automation.find(newest, *ids)}
    return [Entry(one, activity.badge(one.id) or badge_of(latest.get(one.id))) for one in conversations]


def _alerts() -> list[Alert]:
    asked = db.rows(
        "SELECT id, conversation_id, title FROM approval INDEXED BY approval_open WHERE state = 'open' "
        f"ORDER BY id DESC LIMIT {_ALERTS}"
    )
    stalled = db.rows(
        "SELECT id, conversation_id, label, need FROM automation INDEXED BY automation_need WHERE need != '' "
        f"ORDER BY (SELECT active_at FROM conversation WHERE id = conversation_id) DESC LIMIT {_ALERTS}"
    )
    ended = db.rows(
        "SELECT a.id, c.id, label, reason FROM conversation c INDEXED BY conversation_unseen "
        "JOIN automation a ON a.id = unseen_ending WHERE unseen_ending IS NOT NULL "
        f"ORDER BY active_at DESC LIMIT {_ALERTS}"
    )
    return [
        *(Alert(f"approval {key}", chat, "Approval needed", title) for key, chat, title in asked),
        *(
            Alert(f"need {key} {one_line(need, 80)}", chat, f"{label} needs you", one_line(need))
            for key, chat, label, need in stalled
        ),
        *(Alert(f"ended {key}", chat, label, ENDINGS[reason].headline) for key, chat, label, reason in ended),
    ]
