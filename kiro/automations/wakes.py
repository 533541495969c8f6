"""The work around a due wake that the rules cannot do: reading the forge again, or running a loop's gate."""

import logging
import threading

from kiro.automations.engine import Engine
from kiro.automations.gate import Gate
from kiro.automations.probing import Prober
from kiro.clock import Clock
from kiro.conversations import folders
from kiro.forges.base import ForgeError
from kiro.forges.registry import Forges
from kiro.rules.effects import Prompt
from kiro.rules.events import CycleReady, Event, GateRan, WakeReady
from kiro.rules.monitor import due_problems
from kiro.rules.state import Loop, Monitor
from kiro.store.conversations import Conversation, Turn
from kiro.store.database import db
from kiro.store.records import Record

FRESH_SECS = 2  # a reading older than this, once the agent is ready, is taken again

log = logging.getLogger(__name__)


class _Attempt:
    """A wake can be withdrawn at any moment, so each step first looks whether it is still due."""

    def __init__(self, record_id: int, engine: Engine) -> None:
        self.record_id, self._engine = record_id, engine

    def refresh(self) -> None:
        """Only a reading can go stale."""

    def broke(self, error: Exception) -> None:
        self._engine.set_aside(self.record_id, error)

    def apply(self, event: Event) -> str | None:
        """Returns the wake's text, if the event leads to sending it."""
        with db.write():
            effects = self._engine.apply(record, event) if (record := Record.waking(self.record_id)) else []
        return next((effect.text for effect in effects if isinstance(effect, Prompt)), None)


class MonitorWake(_Attempt):
    def __init__(self, record_id: int, engine: Engine, clock: Clock, prober: Prober, forges: Forges) -> None:
        super().__init__(record_id, engine)
        self._clock, self._prober, self._forges = clock, prober, forges
        self._red_on_base: frozenset[str] = frozenset()
        self._folder_note = ""

    def prepare(self, abort: threading.Event) -> bool:
        record = Record.waking(self.record_id)
        if record and isinstance(monitor := record.automation, Monitor) and (snapshot := record.snapshot):
            target = monitor.spec.target
            self._folder_note = folders.note_for(Conversation.fetch(record.conversation_id), target)
            if any(problem.code == "check" for problem in due_problems(monitor)):
                try:
                    self._red_on_base = self._forges.adapter(monitor.lane).failing_on_base(target, snapshot)
                except ForgeError as error:  # the wake is worth sending without it
                    log.info("The base branch of %s could not be read: %s", target.url, error.message)
        return bool(record)

    def refresh(self) -> None:
        record = Record.waking(self.record_id)
        if record and isinstance(monitor := record.automation, Monitor):
            fresh = 0 <= self._clock.now() - monitor.read_at <= FRESH_SECS
            if not fresh:
                self._prober.probe_now(record)

    def accept(self, turn: Turn) -> str | None:
        if not (record := Record.waking(self.record_id)):
            return None
        snapshot = record.snapshot
        assert snapshot, "a wake is due only after a reading"
        return self.apply(WakeReady(turn.id, snapshot, self._red_on_base, self._folder_note))


class LoopWake(_Attempt):
    def __init__(self, record_id: int, engine: Engine, gate: Gate) -> None:
        super().__init__(record_id, engine)
        self._gate, self._result = gate, GateRan()

    def prepare(self, abort: threading.Event) -> bool:
        record = Record.waking(self.record_id)
        if record and isinstance(loop := record.automation, Loop) and loop.spec.gate_command:
            self._result = self._gate.run(loop.spec.gate_command, Conversation.fetch(record.conversation_id), abort)
            self.apply(self._result)
        return bool(Record.waking(self.record_id))

    def accept(self, turn: Turn) -> str | None:
        return self.apply(CycleReady(self._result.digest))
