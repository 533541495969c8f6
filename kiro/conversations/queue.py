"""Who works when: one turn for each conversation, a few at once, people first, and one wake to a folder."""

import logging
import queue
import threading
import time
from typing import Any, NamedTuple

from kiro.agents.events import Permission, ToolCall
from kiro.conversations.exchange import TurnEnd
from kiro.conversations.turns import LOST, Slot, Turns
from kiro.errors import StorageError
from kiro.store.database import db

log = logging.getLogger(__name__)


_WAITING = """
SELECT id, channel, folder, 0 FROM conversation WHERE id IN
  (SELECT conversation_id FROM turn WHERE state = 'queued' {only}
   UNION SELECT conversation_id FROM turn WHERE state = 'sent' {only})
UNION ALL SELECT id, channel, folder, 1 FROM conversation WHERE id IN
  (SELECT conversation_id FROM automation WHERE wake_due {only})
"""


class _Home(NamedTuple):
    channel: str
    folder: str


class TurnQueue:
    """Holds only reminders. What is to be done stands in the database, and `recover` reminds again from there."""

    def __init__(self, turns: Turns, max_running: int) -> None:
        self._turns, self._max_running = turns, max_running
        self._lock = threading.Lock()
        self._people: dict[int, _Home] = {}  # conversations with a message waiting, in order of arrival
        self._wakes: dict[int, _Home] = {}  # and those with a wake due
        self._slots: dict[int, Slot] = {}
        self._threads: set[threading.Thread] = set()
        self._held: dict[str, float] = {}  # channels that are catching up, and until when at most
        self._open = False

    def close_abandoned(self) -> None:
        """At start-up: the turns that the last run left are lost, and their open approvals void."""
        for (conversation_id,) in db.rows("SELECT conversation_id FROM turn WHERE state = 'sent'"):
            self._turns.close_abandoned(conversation_id)

    def start(self) -> None:
        self._open = True
        self.recover()

    def recover(self) -> None:
        waiting = db.rows(_WAITING.format(only=""))
        with self._lock:
            self._note([row for row in waiting if row[0] not in self._slots])
        self._dispatch()

    def remind(self, conversation_id: int) -> None:
        """The conversation has a message or a wake waiting."""
        waiting = _waiting_in(conversation_id)
        with self._lock:
            self._note(waiting)
        self._dispatch()

    def hold(self, channel: str, secs: float) -> None:
        """Start no turn of this channel's conversations for a while, or (with 0) start them again."""
        with self._lock:
            self._held[channel] = time.monotonic() + secs
        self._dispatch()

    def cancel(self, conversation_id: int, wake_of: int | None = None) -> bool:
        """Cancel the conversation's turn, or only a wake of this automation. False if there was none."""
        slot = self._slots.get(conversation_id)
        if not slot or wake_of not in (None, slot.automation_id):
            return False
        slot.cut(TurnEnd("cancelled"))
        return True

    def abort_signal(self, conversation_id: int) -> threading.Event:
        """Set when the work in the conversation's slot should stop. For code that runs in that slot."""
        return self._slots[conversation_id].abort

    def ask(self, conversation_id: int, call: ToolCall) -> bool:
        """Have one of our own tools approved as the running turn's other calls are. Blocks until it is answered."""
        slot = self._slots.get(conversation_id)
        answers: queue.SimpleQueue[bool | None] = queue.SimpleQueue()
        if slot:
            slot.feed.put(Permission(call, answers.put))
        while slot and self._slots.get(conversation_id) is slot:
            try:
                return bool(answers.get(timeout=1))
            except queue.Empty:
                continue
        return False

    @property
    def idle(self) -> bool:
        with self._lock:
            return not (self._slots or self._people or self._wakes)

    def interrupt(self) -> None:
        """Start nothing more, and cut short what runs."""
        with self._lock:
            self._open = False
            for slot in self._slots.values():
                slot.cut(LOST)

    def join(self, patience_secs: float) -> None:
        deadline = time.monotonic() + patience_secs
        for thread in list(self._threads):
            thread.join(max(0, deadline - time.monotonic()))

    def _dispatch(self) -> None:
        with self._lock:
            while self._open and not db.trouble and (slot := self._next_slot()):
                thread = threading.Thread(target=self._work, args=(slot,), name="turn", daemon=True)
                thread.start()
                self._slots[slot.conversation_id] = slot
                self._threads.add(thread)

    def _note(self, waiting: list[Any]) -> None:
        for key, channel, folder, is_wake in waiting:
            (self._wakes if is_wake else self._people)[key] = _Home(channel, folder)

    def _next_slot(self) -> Slot | None:
        if sum(not slot.waiting for slot in self._slots.values()) >= self._max_running:
            return None
        held = {channel for channel, until in self._held.items() if time.monotonic() < until}
        for key, home in self._people.items():
            if key not in self._slots and home.channel not in held:
                del self._people[key]
                return Slot(key, None, self._dispatch)
        taken = {slot.wake_folder for slot in self._slots.values()}
        for key, home in self._wakes.items():
            if key not in self._slots and home.channel not in held and home.folder not in taken:
                return Slot(key, self._wakes.pop(key).folder, self._dispatch)
        return None

    def _work(self, slot: Slot) -> None:
        key, waiting = slot.conversation_id, []
        with self._lock:  # held by the dispatcher until the slot is registered
            pass
        try:
            self._turns.take_next(slot)
            waiting = _waiting_in(key)
        except StorageError as error:
            log.error("Conversation %s: %s", key, error.message)
        except Exception:
            log.exception("Conversation %s failed; the next sweep tries it again", key)
        finally:
            db.close()
            with self._lock:
                del self._slots[key]
                self._threads.discard(threading.current_thread())
                self._note(waiting)
            self._dispatch()


def _waiting_in(conversation_id: int) -> list[Any]:
    return db.rows(_WAITING.format(only="AND conversation_id = ?1"), conversation_id)
