"""Turns what happens in a conversation into events for its automation."""

from kiro.automations.arming import Arming
from kiro.automations.engine import Engine
from kiro.automations.gate import Gate
from kiro.automations.probing import Prober
from kiro.automations.wakes import LoopWake, MonitorWake
from kiro.clock import Clock
from kiro.conversations.hooks import WakeAttempt
from kiro.forges.registry import Forges
from kiro.rules.events import TurnEnded, TurnStarted, WakeUndelivered
from kiro.store.conversations import Turn
from kiro.store.messages import ran_tools
from kiro.store.records import Record


class TurnHooks:
    def __init__(self, clock: Clock, engine: Engine, arming: Arming, prober: Prober, forges: Forges, gate: Gate):
        self._clock, self._engine, self._arming = clock, engine, arming
        self._prober, self._forges, self._gate = prober, forges, gate

    def wake_for(self, conversation_id: int) -> WakeAttempt | None:
        record = Record.live(conversation_id)
        if not record or not record.wake_due:
            return None
        if record.kind == "loop":
            return LoopWake(record.id, self._engine, self._gate)
        return MonitorWake(record.id, self._engine, self._clock, self._prober, self._forges)

    def turn_started(self, turn: Turn) -> None:
        if record := Record.live(turn.conversation_id):
            self._engine.apply(record, TurnStarted())

    def turn_finished(self, turn: Turn) -> None:
        if not (record := Record.live(turn.conversation_id)):
            return
        own_wake = turn.automation_id == record.id
        if record.state == "pending":
            self._arming.finish(record)
        elif own_wake and turn.result == "undelivered":
            self._engine.apply(record, WakeUndelivered(turn.error, turn.id))
        else:
            self._engine.apply(record, TurnEnded(turn.result or "", turn.error, own_wake, ran_tools(turn.id)))
