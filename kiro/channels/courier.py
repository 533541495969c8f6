"""Delivering one channel's outbox: in order for each address, and patiently while the service is down."""

import logging

from kiro.automations.ledger import Ledger
from kiro.channels.base import Channel, ChannelError
from kiro.channels.inbox import approval_in
from kiro.store.automations import Automation
from kiro.store.channels import Outgoing
from kiro.store.conversations import Approval, Conversation
from kiro.store.database import db
from kiro.store.timers import Timers

_LONGEST_WAIT_SECS = 60
_FIRST_IN_LINE = "id IN (SELECT min(id) FROM outgoing WHERE channel = ? GROUP BY address)"

log = logging.getLogger(__name__)


class Courier:
    def __init__(self, name: str, channel: Channel, ledger: Ledger, timers: Timers) -> None:
        self._name, self._channel, self._ledger, self._timers = name, channel, ledger, timers
        self.trouble = ""  # why the last attempt failed

    def deliver(self) -> None:
        tried = False
        while not self._channel.stopping.is_set() and (
            message := Outgoing.first(f"{_FIRST_IN_LINE} AND retry_at <= ? ORDER BY id", self._name, self._now())
        ):
            tried = True
            try:
                self._send(message)
            except ChannelError as error:
                self._failed(message, error)
        if tried and not self._channel.stopping.is_set():
            with db.write():
                [(retry_at,)] = db.rows(f"SELECT min(retry_at) FROM outgoing WHERE {_FIRST_IN_LINE}", self._name)
                self._timers.set(f"outbox {self._name}", retry_at)

    def _send(self, message: Outgoing) -> None:
        try:
            parts = [] if _is_spent_request(message) else self._channel.parts(message)
        except Exception as error:
            log.exception("A message for %s could not be formatted", self._name)
            raise ChannelError("It could not be formatted.", refused=True) from error
        for index in range(message.parts_sent, len(parts)):
            last = index == len(parts) - 1
            try:
                self._channel.send(message, index, parts[index], message.buttons if last else ())
            except ChannelError:
                raise
            except Exception as error:
                log.exception("Sending to %s failed", self._name)
                raise ChannelError(f"Sending failed ({type(error).__name__}); see the log.") from error
            if not last:
                with db.write():
                    message.parts_sent, message.attempts = index + 1, 0
                    message.store()
        self.trouble = ""
        with db.write():
            message.delete_instance()

    def _failed(self, message: Outgoing, error: ChannelError) -> None:
        self.trouble = self._ledger.transcript.clean(str(error))
        with db.write():
            if error.gone:
                self._give_up(message, error)
            elif error.refused:
                message.delete_instance()
                self._note_lost(message, error)
            else:
                wait = min(2 ** min(message.attempts, 10), _LONGEST_WAIT_SECS)
                message.attempts += 1
                message.retry_at = self._now() + (wait if error.retry_after is None else max(error.retry_after, 0.1))
                message.store()

    def _give_up(self, message: Outgoing, error: ChannelError) -> None:
        address = message.address
        conversation = Conversation.open_at(self._name, address)
        if conversation and (automation := Automation.live(conversation.id)):
            self._ledger.end(automation, "channel_unreachable", str(error))
            db.then(lambda: self._ledger.queue.cancel(conversation.id, wake_of=automation.id))
        else:
            self._note_lost(message, error)
        db.rows("DELETE FROM outgoing WHERE channel = ? AND address = ?", self._name, address)

    def _note_lost(self, message: Outgoing, error: ChannelError) -> None:
        if message.conversation_id:
            text = f"A message could not be sent to {self._name.capitalize()}. {error}"
            self._ledger.transcript.notify(message.conversation_id, text, "local")

    def _now(self) -> float:
        return self._ledger.clock.now()


def _is_spent_request(message: Outgoing) -> bool:
    """An approval that was answered or expired while it waited here is no longer worth anyone's attention."""
    if message.kind != "approval" or message.parts_sent:
        return False
    return not Approval.first("id = ? AND state = 'open'", approval_in(message.buttons))
