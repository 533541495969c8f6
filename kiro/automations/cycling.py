"""Loops: noticing a deadline, consulting the gate, and the words for a cycle."""

from pathlib import Path

from kiro.automations.gate import Gate, GateFailed
from kiro.automations.ledger import Ledger
from kiro.conversations import folders
from kiro.errors import Invalid, StorageError
from kiro.rules.endings import STRIKES
from kiro.rules.wake_text import loop_wake
from kiro.store.automations import Automation
from kiro.store.conversations import Conversation, Turn
from kiro.store.database import db


def pass_deadlines(ledger: Ledger) -> None:
    """Mark every loop that is due for a wake. However many deadlines have passed, the mark is one."""
    due = "state = 'active' AND lane IS NULL AND due_at <= ?"
    for (automation_id,) in db.rows(f"SELECT id FROM automation WHERE {due}", ledger.clock.now()):
        try:
            with db.write():
                automation = Automation.first(f"id = ? AND {due}", automation_id, ledger.clock.now())
                if automation and not _out_of_time(ledger, automation):
                    automation.wake_due = not automation.in_wake
                    move_on(ledger, automation)
                    ledger.save(automation)
        except StorageError:
            raise
        except Exception as error:
            ledger.set_aside(automation_id, error)


def move_on(ledger: Ledger, automation: Automation) -> None:
    """Count every deadline up to now as dealt with."""
    memory = automation.loop_memory
    memory.passed = max(memory.passed, ledger.clock.now())
    automation.remember(memory)
    ledger.look_next(automation)


def cycle_failed(ledger: Ledger, automation: Automation, error: str) -> None:
    memory = automation.loop_memory
    memory.failures += 1
    memory.gate_digest = ""  # whatever changed has not been dealt with
    automation.remember(memory)
    automation.error = ledger.transcript.clean(error)
    if memory.failures >= STRIKES:
        ledger.end(automation, "turns_failing", error)
        return
    ledger.log(automation, "error", error)
    ledger.transcript.notify(automation.conversation_id, f"A cycle failed. {error}", "local", automation.id)
    ledger.save(automation)


class LoopWake:
    def __init__(self, automation_id: int, ledger: Ledger, gate: Gate) -> None:
        self.automation_id = automation_id
        self._ledger, self._gate = ledger, gate
        self._digest = ""

    def prepare(self) -> bool:
        automation = Automation.due_for_wake(self.automation_id)
        if not automation or not (command := automation.loop_spec.gate_command):
            return bool(automation)
        conversation, failure = Conversation.fetch(automation.conversation_id), ""
        abort = self._ledger.queue.abort_signal(conversation.id)
        try:
            folders.make(conversation)
            self._digest = self._gate.run(command, Path(conversation.folder), abort)
        except (GateFailed, Invalid) as error:
            failure = str(error)
        with db.write():
            if not (automation := Automation.due_for_wake(self.automation_id)):
                return False
            memory = automation.loop_memory
            if not failure and (memory.asked or self._digest != memory.gate_digest):
                return True
            memory.asked = automation.wake_due = False
            if not failure:
                memory.failures, memory.gate_skips, automation.error = 0, memory.gate_skips + 1, ""
            automation.remember(memory)
            move_on(self._ledger, automation)
            if failure and not abort.is_set():
                cycle_failed(self._ledger, automation, failure)
            else:
                self._ledger.save(automation)
        return False

    def refresh(self) -> None:
        """A deadline does not go stale."""

    def accept(self, turn: Turn) -> str | None:
        automation = Automation.due_for_wake(self.automation_id)
        if not automation or _out_of_time(self._ledger, automation):
            return None
        spec, memory = automation.loop_spec, automation.loop_memory
        cycle = automation.usage.turns  # this turn's row is counted already
        if 0 < spec.max_cycles < cycle:
            self._ledger.end(automation, "cycle_cap")
            return None
        memory.asked, memory.gate_digest = False, self._digest
        automation.remember(memory)
        automation.wake_due, automation.need = False, ""
        move_on(self._ledger, automation)
        self._ledger.save(automation)
        return loop_wake(spec, cycle, automation.ends_at and automation.ends_at - self._ledger.clock.now())

    def cancelled(self) -> None:
        if automation := Automation.due_for_wake(self.automation_id):
            automation.wake_due = False
            self._ledger.save(automation)

    def without_agent(self) -> None:
        if automation := Automation.due_for_wake(self.automation_id):
            self._ledger.end(automation, "agent_unavailable", "No agent is set up any more.")


def _out_of_time(ledger: Ledger, automation: Automation) -> bool:
    """Ends the loop if its runtime is over."""
    if automation.ends_at is None or ledger.clock.now() < automation.ends_at:
        return False
    ledger.end(automation, "runtime")
    return True
