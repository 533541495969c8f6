"""How the turn queue calls back into automations without importing them."""

from typing import Protocol

from kiro.store.conversations import Conversation, Turn


class Wake(Protocol):
    """One attempt to wake a conversation. Its methods are called in this order."""

    automation_id: int

    def prepare(self) -> bool:
        """Slow work before an agent is started. False when no turn is wanted after all."""

    def refresh(self) -> None:
        """The agent is ready: make sure that the reason to wake it still holds."""

    def accept(self, turn: Turn) -> str | None:
        """Inside the write that marks `turn` sent: commit to the wake and give its text, or None to drop it."""

    def cancelled(self) -> None:
        """Inside a write, in place of `accept`, when a person cancelled it before it was sent."""

    def without_agent(self) -> None:
        """Inside a write, in place of all the above but `prepare`, where there is no agent to wake."""


class Hooks(Protocol):
    def wake_for(self, conversation: Conversation) -> Wake | None: ...

    def wake_broke(self, automation_id: int, error: Exception) -> None:
        """One of a Wake's own steps raised. Called outside any write."""

    # The rest are called inside a write.

    def undeliverable(self, automation_id: int, error: str) -> None:
        """The agent could not be started for a wake."""

    def turn_started(self, turn: Turn) -> None: ...

    def turn_finished(self, turn: Turn) -> None: ...

    def conversation_closed(self, conversation_id: int) -> None: ...
