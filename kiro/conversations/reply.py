"""An agent's streamed reply, gathered in memory and written to the transcript a few times a second."""

from dataclasses import dataclass, field

from kiro.agents.events import ToolCall
from kiro.conversations.transcript import Transcript
from kiro.rules.text import cut, one_line
from kiro.store.conversations import Turn
from kiro.store.database import db

_DETAIL_CHARS = 4000


@dataclass
class _Part:
    """One message: a run of text, or a tool call."""

    pieces: list[str] = field(default_factory=list)
    call: ToolCall | None = None
    message_id: int | None = None


class Reply:
    def __init__(self, transcript: Transcript, turn: Turn, tool_token: str) -> None:
        self._transcript, self._turn, self._token = transcript, turn, tool_token
        self._parts: list[_Part] = []
        self._calls: dict[str, int] = {}
        self._changed: set[int] = set()

    @property
    def unwritten(self) -> bool:
        return bool(self._changed)

    @property
    def texts(self) -> list[str]:
        return [text for part in self._parts if (text := self._hide("".join(part.pieces)).strip())]

    def say(self, text: str) -> None:
        if not self._parts or self._parts[-1].call:
            if not text.strip():
                return
            self._parts.append(_Part())
        self._parts[-1].pieces.append(text)
        self._changed.add(len(self._parts) - 1)

    def show(self, call: ToolCall) -> None:
        if call.id not in self._calls:
            self._calls[call.id] = len(self._parts)
            self._parts.append(_Part())
        shown = (cut(self._hide(text), _DETAIL_CHARS) for text in (call.input, call.output) if text)
        title = one_line(self._hide(call.title), 300) or "Tool call"
        self._parts[self._calls[call.id]].call = ToolCall(
            call.id, title, call.kind, one_line(call.status, 20), output="\n\n".join(shown)
        )
        self._changed.add(self._calls[call.id])

    def write(self) -> None:
        """If the write fails, everything stays here for the next one."""
        if not self._changed:
            return
        conversation_id, written = self._turn.conversation_id, {}
        with db.write():
            for index in sorted(self._changed):
                part = self._parts[index]
                role = "tool" if part.call else "agent"
                written[index] = (
                    part.message_id or self._transcript.add(conversation_id, role, "", turn_id=self._turn.id).id
                )
                if call := part.call:
                    self._transcript.rewrite(written[index], conversation_id, call.title, call.status, call.output)
                else:
                    self._transcript.rewrite(written[index], conversation_id, self._hide("".join(part.pieces)))
            db.then(lambda: self._written(written))

    def without_token(self, text: str) -> str:
        return text.replace(self._token, "[secret]")

    def _written(self, message_ids: dict[int, int]) -> None:
        for index, message_id in message_ids.items():
            self._parts[index].message_id = message_id
        self._changed.clear()

    def _hide(self, text: str) -> str:
        """Secrets go before any cutting, which could leave half of one."""
        return self.without_token(self._transcript.clean(text))
