"""A monitor's wake: from a fresh reading to accepted keys and the words for the agent."""

import logging

from kiro.automations.ledger import Ledger
from kiro.automations.probing import Prober
from kiro.conversations import folders
from kiro.forges.base import ForgeError
from kiro.forges.registry import Forges
from kiro.rules.policy import standing
from kiro.rules.text import one_line
from kiro.rules.verdict import Reason
from kiro.rules.wake_text import monitor_wake
from kiro.store.automations import AcceptedKey, Automation, told_of
from kiro.store.conversations import Conversation, Turn

FRESH_SECS = 2  # a reading older than this, once the agent is ready, is taken again

log = logging.getLogger(__name__)


class MonitorWake:
    def __init__(self, automation_id: int, ledger: Ledger, prober: Prober, forges: Forges) -> None:
        self.automation_id = automation_id
        self._ledger, self._prober, self._forges = ledger, prober, forges
        self._red_on_base: frozenset[str] = frozenset()
        self._folder_note = ""

    def prepare(self) -> bool:
        automation = Automation.due_for_wake(self.automation_id)
        snapshot = automation and automation.snapshot
        if not (automation and automation.lane and snapshot):
            return bool(automation)
        target = automation.monitor_spec.target
        self._folder_note = folders.note_for(Conversation.fetch(automation.conversation_id), target)
        if any(problem.code == "check" for problem in _news(automation)):
            try:
                adapter = self._forges.adapter(automation.lane)
                self._red_on_base = adapter.failing_on_base(target, snapshot)
            except ForgeError as error:  # the wake is worth sending without it
                log.info("The base branch of %s could not be read: %s", automation.target, error.message)
        return True

    def refresh(self) -> None:
        automation = Automation.due_for_wake(self.automation_id)
        if automation and not 0 <= self._ledger.clock.now() - automation.monitor_memory.read_at <= FRESH_SECS:
            self._prober.probe_now(automation)

    def accept(self, turn: Turn) -> str | None:
        if not (automation := Automation.due_for_wake(self.automation_id)):
            return None
        now, snapshot, usage = self._ledger.clock.now(), automation.snapshot, automation.usage
        assert snapshot and automation.ends_at
        if now >= automation.ends_at:
            automation.wake_due = False  # the last probe is due, and ends it
            self._ledger.save(automation)
            return None
        text = monitor_wake(
            automation.monitor_spec,
            snapshot,
            [reason for reason in automation.reasons if reason.key],
            automation.monitor_memory.news,
            usage=usage,
            secs_left=automation.ends_at - now,
            red_on_base=self._red_on_base,
            folder_note=self._folder_note,
        )
        self._ledger.log(automation, "wake", f"Woke the agent: {'; '.join(p.text for p in _news(automation))}")
        self._accept_keys(automation, turn.id)
        self._ledger.flag(automation, automation.memory, None)
        self._ledger.save(automation)
        return text

    def cancelled(self) -> None:
        self._tell_instead("Its wake was cancelled")

    def without_agent(self) -> None:
        self._tell_instead("New work, and no agent to wake")

    def _tell_instead(self, why: str) -> None:
        if not (automation := Automation.due_for_wake(self.automation_id)):
            return
        news = _news(automation)
        listed = "; ".join(f"{problem.text} {one_line(problem.url, 300)}".strip() for problem in news[:10])
        more = f"; and {len(news) - 10} more" if len(news) > 10 else ""
        self._accept_keys(automation, None)
        memory = automation.monitor_memory
        need = standing(memory, f"{why}: {listed}{more}")
        self._ledger.flag(automation, memory, need)
        automation.remember(memory)
        self._ledger.save(automation)

    def _accept_keys(self, automation: Automation, turn_id: int | None) -> None:
        """The unique index refuses a key that was accepted before. Only a person's Retry sends one again."""
        memory = automation.monitor_memory
        again = told_of([automation.id])[automation.id] if memory.retry else {}
        for key in memory.news:
            if key not in again:
                AcceptedKey.create(
                    automation_id=automation.id,
                    baseline=automation.baseline,
                    key=key,
                    head=memory.head,
                    turn_id=turn_id,
                )
        memory.wakes += 1
        memory.news, memory.retry, memory.held_since = (), False, None
        automation.remember(memory)
        automation.wake_due = False


def _news(automation: Automation) -> list[Reason]:
    keys = set(automation.monitor_memory.news)
    return [reason for reason in automation.reasons if reason.key in keys]
