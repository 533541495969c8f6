"""The few ways in which a record changes, each keeping its due time, timer and notices in step. Call inside a write."""

import logging

from kiro.clock import Clock
from kiro.conversations.queue import TurnQueue
from kiro.conversations.transcript import Transcript
from kiro.rules.deadlines import next_cycle
from kiro.rules.endings import ENDINGS
from kiro.rules.memory import LoopMemory, Memory
from kiro.rules.policy import Need
from kiro.rules.text import cut
from kiro.store.automations import Automation, Corrupt, Event
from kiro.store.channels import Button
from kiro.store.database import db
from kiro.store.timers import Timers

_FAULT_RETRY_SECS = 60
_MAX_NOTICED = 200

log = logging.getLogger(__name__)


class Ledger:
    def __init__(self, clock: Clock, timers: Timers, transcript: Transcript, queue: TurnQueue) -> None:
        self.clock, self.transcript, self.queue = clock, transcript, queue
        self._timers = timers

    def save(self, automation: Automation, *, retime: bool = True) -> None:
        automation.generation += 1
        if automation.state == "active":
            automation.due_at = min(at for at in (automation.next_at, automation.ends_at) if at is not None)
        else:
            automation.next_at = automation.due_at = None
            automation.wake_due = False
        automation.store()
        if automation.wake_due:
            db.then(lambda: self.queue.remind(automation.conversation_id))
        if automation.lane is None:
            self._timers.set(f"loop {automation.id}", automation.due_at)
        elif retime:
            self.retime(automation.lane)

    def retime(self, lane: str) -> None:
        [(due_at,)] = db.rows("SELECT min(due_at) FROM automation WHERE state = 'active' AND lane = ?", lane)
        self._timers.set(f"lane {lane}", due_at)

    def activate(self, automation: Automation) -> None:
        """Start the runtime clock. A monitor probes at once; a loop's first cycle is one interval away."""
        now, spec = self.clock.now(), automation.spec
        automation.state, automation.started_at = "active", now
        automation.ends_at = now + spec.max_runtime_secs if spec.max_runtime_secs else None
        if automation.kind == "loop":
            automation.remember(LoopMemory(anchor=now))
        self.look_next(automation)
        self.save(automation)

    def look_next(self, automation: Automation) -> None:
        """Make a monitor due now, ahead of routine probes, and a loop at its next deadline."""
        now = self.clock.now()
        if automation.kind == "loop":
            automation.next_at = next_cycle(now, automation.loop_memory, automation.loop_spec.interval_secs)
        else:
            automation.next_at, automation.hurry = now, True

    def end(self, automation: Automation, reason: str, note: str = "") -> str:
        """Freeze the record and tell the person. Returns what they were told."""
        ending = ENDINGS[reason]
        automation.state, automation.ended_at = "ended", self.clock.now()
        automation.outcome, automation.reason = ending.outcome, reason
        automation.note = cut(self.transcript.clean(note), 2000)
        automation.need, automation.can_retry = "", False
        self.save(automation)
        self.log(automation, "ended", ending.headline, automation.note)

        stopped = f"Watching {automation.target} has stopped." if automation.target else "The loop has stopped."
        parts = (f"{automation.label}: {ending.headline}", automation.note, stopped, ending.advice)
        text = " ".join(filter(None, parts))
        self.transcript.notify(automation.conversation_id, text, "ended", automation.id, _ending_buttons(automation))
        if reason != "user_stop":
            db.rows("UPDATE conversation SET unseen_ending = ? WHERE id = ?", automation.id, automation.conversation_id)
        return text

    def flag(self, automation: Automation, memory: Memory, need: Need | None) -> None:
        """Show that the record needs the person, or no longer does. The caller stores `memory` and saves."""
        if need is None:
            automation.need, automation.can_retry = "", False
            return
        first_time = _first_time(memory, need.key)
        if first_time or not automation.need or automation.can_retry != need.retry:
            automation.need, automation.can_retry = self.transcript.clean(need.text), need.retry
        if first_time:
            buttons = [button(automation, "Retry", "retry")] if need.retry else []
            buttons.append(button(automation, "Stop", "stop"))
            text = f"{automation.label} needs you. {need.text}\nStill watching {automation.target}"
            self.transcript.notify(automation.conversation_id, text, "needs_you", automation.id, buttons)
            self.log(automation, "needs_you", need.text)

    def tell_once(self, automation: Automation, memory: Memory, news: Need) -> None:
        if _first_time(memory, news.key):
            self.transcript.notify(
                automation.conversation_id, f"{automation.label}: {news.text}", "info", automation.id
            )

    def log(self, automation: Automation, kind: str, text: str, why: str = "") -> None:
        text, why = (cut(self.transcript.clean(part), 600) for part in (text, why))
        Event.create(automation_id=automation.id, at=self.clock.now(), kind=kind, text=text, why=why)

    def set_aside(self, automation_id: int, error: Exception) -> None:
        """After a step raised for one record: say so once and try again later, so that it cannot stop the others.

        Opens its own write, and touches none of the stored JSON, which may be what is wrong.
        """
        if isinstance(error, Corrupt):
            text = error.message
        else:
            log.error("Automation %s failed", automation_id, exc_info=error)
            text = f"Kiro Monitor hit an error of its own ({type(error).__name__}); see its log. It will try again."
        with db.write():
            if not (automation := Automation.active(automation_id)):
                return
            now = self.clock.now()
            if automation.ends_at is not None and now >= automation.ends_at:
                self.end(automation, "runtime", text)
                return
            if automation.need != text:
                self.transcript.notify(
                    automation.conversation_id, f"{automation.label}: {text}", "needs_you", automation.id
                )
            automation.need = automation.error = text
            automation.wake_due = automation.hurry = automation.can_retry = False
            automation.next_at = now + min(_FAULT_RETRY_SECS, automation.gap)
            self.save(automation)


def button(automation: Automation, label: str, action: str) -> Button:
    return Button(label, f"automation:{automation.id}:{action}")


def _ending_buttons(automation: Automation) -> list[Button]:
    if automation.awaits_merge:
        return [button(automation, "Watch until merged", "until_merged")]
    if automation.outcome == "success" or automation.reason in ("conversation_closed", "channel_unreachable"):
        return []
    return [button(automation, "Restart", "restart")]


def _first_time(memory: Memory, key: str) -> bool:
    if key in memory.noticed:
        return False
    memory.noticed = (*memory.noticed[-_MAX_NOTICED:], key)
    return True
