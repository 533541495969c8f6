"""Writing to a conversation, and to the outbox of whichever chat should hear it. Call inside a write."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from kiro.clock import Clock
from kiro.redact import Secrets
from kiro.rules.text import cut, printable
from kiro.store.automations import encode
from kiro.store.channels import Button, Outgoing
from kiro.store.conversations import CHAT_CHANNELS, Conversation, Message
from kiro.store.database import db

# A `local` notice stays in the dashboard; the rest also go to the conversation's chat, if it has one.
NoticeKind = Literal["info", "error", "needs_you", "ended", "local"]

_MIRRORED = ("approval", "needs_you", "ended")
_RECAP_CHARS = 12_000


@dataclass(frozen=True)
class Mirror:
    """A place where the owner wants to hear of every conversation's approvals, needs and endings."""

    channel: str
    address: str


class Transcript:
    def __init__(self, clock: Clock, secrets: Secrets) -> None:
        self._clock, self._secrets = clock, secrets
        self.mirrors: list[Mirror] = []
        self.on_outgoing: Callable[[str], None] = lambda channel: None

    def clean(self, text: str) -> str:
        return self._secrets.hide(printable(text))

    def add(self, conversation_id: int, role: str, text: str, **fields: object) -> Message:
        now = self._clock.now()
        db.rows("UPDATE conversation SET active_at = ? WHERE id = ?", now, conversation_id)
        message: Message = Message.create(
            conversation_id=conversation_id,
            revision=_next_revision(conversation_id),
            role=role,
            text=self.clean(text),
            at=now,
            **fields,
        )
        return message

    def rewrite(self, message_id: int, conversation_id: int, text: str, kind: str = "", detail: str = "") -> None:
        db.rows(
            "UPDATE message SET text = ?, kind = ?, detail = ?, revision = ? WHERE id = ?",
            *(self.clean(text), kind, self.clean(detail), _next_revision(conversation_id), message_id),
        )

    def settle_tool_calls(self, conversation_id: int, turn_id: int) -> None:
        """The turn is over, so no call of it still runs."""
        db.rows(
            "UPDATE message SET kind = 'unfinished', revision = ? "
            "WHERE turn_id = ? AND role = 'tool' AND kind IN ('pending', 'in_progress')",
            *(_next_revision(conversation_id), turn_id),
        )

    def fold(self, conversation_id: int, turn_id: int) -> None:
        """Mark a cycle that had nothing to say."""
        revision = _next_revision(conversation_id)
        db.rows("UPDATE message SET quiet = 1, revision = ? WHERE turn_id = ?", revision, turn_id)

    def notify(
        self,
        conversation_id: int,
        text: str,
        kind: NoticeKind = "info",
        automation_id: int | None = None,
        buttons: Sequence[Button] = (),
    ) -> None:
        """A line for the person. It costs no turn."""
        self.add(conversation_id, "notice", text, kind=kind, automation_id=automation_id)
        if kind != "local":
            self.send(conversation_id, kind, text, buttons)

    def send(self, conversation_id: int, kind: str, text: str, buttons: Sequence[Button] = ()) -> None:
        """Queue `text` for the conversation's own chat and, if it is of a kind that they carry, for the mirrors."""
        conversation = Conversation.fetch(conversation_id)
        if conversation.channel in CHAT_CHANNELS and conversation.address:
            self.post(conversation.channel, conversation.address, kind, text, buttons, conversation_id)
        for mirror in self.mirrors if kind in _MIRRORED else ():
            named = f"{conversation.title or f'Conversation {conversation_id}'}\n{text}"
            self.post(mirror.channel, mirror.address, kind, named, buttons, conversation_id, mirrored=True)

    def post(
        self,
        channel: str,
        address: str,
        kind: str,
        text: str,
        buttons: Sequence[Button] = (),
        conversation_id: int | None = None,
        mirrored: bool = False,
    ) -> None:
        Outgoing.create(
            channel=channel,
            address=address,
            conversation_id=conversation_id,
            mirrored=mirrored,
            kind=kind,
            text=self.clean(text),
            buttons_json=encode(buttons),
        )
        db.then(lambda: self.on_outgoing(channel))


def recap(conversation_id: int) -> str:
    """The end of the conversation so far, for a session that does not remember it."""
    lines, room = [], _RECAP_CHARS
    for message in Message.find(
        "conversation_id = ? AND role IN ('user', 'agent', 'wake') AND NOT quiet "
        "AND turn_id IN (SELECT id FROM turn WHERE conversation_id = ? AND state = 'finished') "
        "ORDER BY id DESC LIMIT 60",
        *(conversation_id, conversation_id),
    ):
        line = f"[{message.role}] {cut(message.text, 2000)}"
        if (room := room - len(line)) < 0:
            break
        lines.append(line)
    if not lines:
        return ""
    said = "\n".join(reversed(lines))
    return f"Your earlier session could not be resumed. For context, it ended so:\n{said}\n[end of recap]\n\n"


def _next_revision(conversation_id: int) -> int:
    return int(
        db.rows("SELECT coalesce(max(revision), 0) + 1 FROM message WHERE conversation_id = ?", conversation_id)[0][0]
    )
