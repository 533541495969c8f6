"""What a conversation's turns mean for its automation."""

from kiro.automations.arming import Arming
from kiro.automations.cycling import LoopWake, cycle_failed, move_on
from kiro.automations.gate import Gate
from kiro.automations.ledger import Ledger
from kiro.automations.monitor_wakes import MonitorWake
from kiro.automations.probing import Prober
from kiro.conversations.hooks import Wake
from kiro.forges.registry import Forges
from kiro.rules.budgets import spent
from kiro.rules.endings import STRIKES
from kiro.rules.memory import MonitorMemory
from kiro.rules.pacing import EARLY_SECS
from kiro.rules.policy import PUSH_LAG_SECS, standing
from kiro.store.automations import Automation
from kiro.store.conversations import Conversation, Turn
from kiro.store.database import db

_REDELIVERY_SECS = 10
_FAILED = ("failed", "timed_out")


class TurnHooks:
    def __init__(self, ledger: Ledger, arming: Arming, prober: Prober, forges: Forges, gate: Gate) -> None:
        self._ledger, self._arming, self._prober, self._forges, self._gate = ledger, arming, prober, forges, gate

    def wake_for(self, conversation: Conversation) -> Wake | None:
        automation = Automation.live(conversation.id)
        if not automation or not automation.wake_due:
            return None
        if automation.kind == "loop":
            return LoopWake(automation.id, self._ledger, self._gate)
        return MonitorWake(automation.id, self._ledger, self._prober, self._forges)

    def wake_broke(self, automation_id: int, error: Exception) -> None:
        self._ledger.set_aside(automation_id, error)

    def undeliverable(self, automation_id: int, error: str) -> None:
        if automation := Automation.active(automation_id):
            self._retry_delivery(automation, error)

    def conversation_closed(self, conversation_id: int) -> None:
        if automation := Automation.live(conversation_id):
            self._ledger.end(automation, "conversation_closed")

    def turn_started(self, turn: Turn) -> None:
        """A turn may change the pull request, so nothing read before it counts any more."""
        automation = Automation.live(turn.conversation_id)
        if automation and isinstance(memory := automation.memory, MonitorMemory):
            memory.withheld = bool(automation.wake_due) or memory.green_since is not None
            memory.green_since, memory.news, automation.wake_due = None, (), False
            automation.remember(memory)
            self._ledger.save(automation)

    def turn_finished(self, turn: Turn) -> None:
        if not (automation := Automation.live(turn.conversation_id)):
            return
        if automation.state == "pending":
            self._settle_request(automation)
        elif turn.automation_id == automation.id and turn.result == "undelivered":
            db.rows("DELETE FROM accepted_key WHERE automation_id = ? AND turn_id = ?", automation.id, turn.id)
            self._retry_delivery(automation, turn.error)
        elif automation.kind == "monitor":
            self._after_monitor_turn(automation, turn)
        elif turn.automation_id == automation.id:
            self._after_cycle(automation, turn)

    def settle_requests(self) -> None:
        """For the sweep: a request stays pending after its turn only if the end-of-turn step raised."""
        stranded = (
            "state = 'pending' AND arming_turn_id IN (SELECT id FROM turn WHERE id = arming_turn_id AND result NOTNULL)"
        )
        if Automation.first(stranded):
            with db.write():
                for automation in Automation.find(stranded):
                    self._settle_request(automation)

    def _settle_request(self, automation: Automation) -> None:
        turn = Turn.first("id = ?", automation.arming_turn_id)
        if turn and turn.result == "completed":
            self._arming.apply(automation)
        else:
            self._ledger.end(automation, "arm_abandoned")

    def _retry_delivery(self, automation: Automation, error: str) -> None:
        memory = automation.memory
        memory.undelivered += 1
        if not isinstance(memory, MonitorMemory):
            memory.gate_digest = ""
        automation.remember(memory)
        automation.error, automation.wake_due = self._ledger.transcript.clean(error), False
        if memory.undelivered >= STRIKES:
            self._ledger.end(automation, "agent_unavailable", error)
            return
        self._ledger.log(automation, "error", error, "The wake never reached the agent; it will be tried again.")
        automation.next_at = self._ledger.clock.now() + min(_REDELIVERY_SECS, automation.gap)
        self._ledger.save(automation)

    def _after_monitor_turn(self, automation: Automation, turn: Turn) -> None:
        memory, now = automation.monitor_memory, self._ledger.clock.now()
        memory.turn_ended_at, memory.green_since = now, None
        if db.rows("SELECT 1 FROM message WHERE turn_id = ? AND role = 'tool' LIMIT 1", turn.id):
            memory.unsure_until = now + min(PUSH_LAG_SECS, automation.monitor_spec.interval)
        if turn.automation_id == automation.id:
            self._count_wake(automation, memory, turn)
        automation.remember(memory)
        if memory.failures >= STRIKES:
            self._ledger.end(automation, "turns_failing", turn.error)
            return
        if memory.withheld or memory.lost:
            self._ledger.look_next(automation)
        elif automation.next_at is not None and automation.monitor_spec.interval_secs is None:
            automation.next_at = min(automation.next_at, now + (memory.stretched_to or EARLY_SECS))
        self._ledger.save(automation)

    def _count_wake(self, automation: Automation, memory: MonitorMemory, turn: Turn) -> None:
        memory.undelivered, memory.lost, automation.error = 0, turn.result == "lost", ""
        if turn.result == "completed":
            memory.failures = 0
        elif turn.result in _FAILED:
            memory.failures += 1
        self._ledger.log(automation, "turn", f"The agent's turn: {str(turn.result).replace('_', ' ')}.", turn.error)
        if turn.result in (*_FAILED, "unapproved") and memory.failures < STRIKES:
            self._ledger.flag(automation, memory, standing(memory, f"Its wake did not finish. {turn.error}"))

    def _after_cycle(self, automation: Automation, turn: Turn) -> None:
        memory = automation.loop_memory
        memory.undelivered = 0
        if turn.result == "completed":
            memory.failures, automation.error = 0, ""
        else:
            memory.gate_digest = ""
        automation.remember(memory)
        move_on(self._ledger, automation)  # deadlines that passed during the cycle's own turn are skipped
        if turn.result == "unapproved":
            self._ledger.end(automation, "approval_stall", turn.error)
        elif turn.result in _FAILED:
            cycle_failed(self._ledger, automation, turn.error)
        else:
            self._ledger.save(automation)
        if automation.state != "ended" and (reason := spent(automation.spec, automation.usage)):
            self._ledger.end(automation, reason)
