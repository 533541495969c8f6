"""Putting probes' results through the wake policy, and storing what it decides."""

from collections import Counter
from typing import NamedTuple

from kiro.automations.ledger import Ledger
from kiro.automations.pacer import Pacer
from kiro.forges.base import ForgeError
from kiro.redact import Secrets
from kiro.rules import policy
from kiro.rules.budgets import Usage
from kiro.rules.deadlines import next_look
from kiro.rules.pacing import EARLY_SECS, RETRY_SECS, wanted_gap
from kiro.rules.policy import Decision, Situation
from kiro.rules.snapshot import Snapshot
from kiro.rules.text import one_line
from kiro.rules.verdict import History, Reason, Verdict
from kiro.store.automations import Automation, encode, told_of, usage_of
from kiro.store.base import marks
from kiro.store.database import db

_NO_USAGE = Usage()


class Probe(NamedTuple):
    automation_id: int
    generation: int  # the record's, when the probe began
    at: float
    result: Snapshot | ForgeError


class Recorder:
    def __init__(self, ledger: Ledger, secrets: Secrets, settle_secs: int) -> None:
        self._ledger, self._secrets, self._settle_secs = ledger, secrets, settle_secs

    def record(self, lane: str, probes: list[Probe], pacer: Pacer) -> None:
        """One transaction, and a fixed few queries however many monitors there are."""
        ids = [probe.automation_id for probe in probes]
        with db.write():
            records = {row.id: row for row in Automation.find(f"id IN ({marks(ids)}) AND state = 'active'", *ids)}
            usage, told = usage_of(ids), told_of(ids)
            busy = {key for (key,) in db.rows("SELECT conversation_id FROM turn WHERE state = 'sent'")}
            for probe in probes:
                automation = records.get(probe.automation_id)
                if not automation or automation.generation != probe.generation:
                    continue  # it raced a change or a turn; if it is still due, it is probed again
                case = Situation(
                    spec=automation.monitor_spec,
                    memory=automation.monitor_memory,
                    at=probe.at,
                    ends_at=automation.ends_at or 0,
                    settle_secs=self._settle_secs,
                    usage=usage.get(automation.id, _NO_USAGE),
                    past=History(told.get(automation.id, {}), _wake_times(automation, probe.result)),
                    in_turn=automation.conversation_id in busy,
                )
                if isinstance(probe.result, ForgeError):
                    self._error(automation, case, probe.result)
                else:
                    self._reading(automation, case, self._secrets.hide_in(probe.result), pacer)
            self._hold_lane(lane, probes)
            self._ledger.retime(lane)

    def _reading(self, automation: Automation, case: Situation, snapshot: Snapshot, pacer: Pacer) -> None:
        decision = policy.on_reading(case, snapshot)
        assert decision.verdict
        if decision.memory.digest != case.memory.digest:
            db.rows(
                "REPLACE INTO reading (automation_id, snapshot_json) VALUES (?, ?)", automation.id, encode(snapshot)
            )
            automation.title = one_line(snapshot.title)
            automation.tally_json = encode(Counter(check.state for check in snapshot.checks))
        reasons_json = encode(decision.verdict.reasons)
        if reasons_json != automation.reasons_json or snapshot.head != automation.head:
            self._log_change(automation, snapshot, decision.verdict, decision.why)
            automation.status, automation.reasons_json = decision.verdict.status, reasons_json
            automation.head = snapshot.head
        if automation.error and not (decision.memory.undelivered and decision.memory.news):
            automation.error = ""
        automation.probes += 1
        automation.gap = wanted_gap(case.spec, decision.eager)
        automation.early = decision.eager and case.spec.interval_secs is None
        probe_at, decision.memory.stretched_to = pacer.next_probe(case.spec, decision.eager, case.at)
        self._apply(automation, case, decision, probe_at)

    def _error(self, automation: Automation, case: Situation, error: ForgeError) -> None:
        message = self._ledger.transcript.clean(error.message)
        decision = policy.on_error(case, error.kind, message)
        if message != automation.error and not decision.ending:
            self._ledger.log(automation, "error", message, decision.why)
        automation.error = message
        if error.kind == "rate_limited":
            probe_at = max(error.retry_at, case.at + 1)
        else:
            automation.probes += 1
            probe_at = case.at + (case.spec.interval_secs or min(automation.gap, RETRY_SECS))
        self._apply(automation, case, decision, probe_at)

    def _apply(self, automation: Automation, case: Situation, decision: Decision, probe_at: float) -> None:
        memory = decision.memory
        if decision.ending:
            automation.remember(memory)
            self._ledger.end(automation, decision.ending, decision.note)
            return
        if memory.overtime:
            probe_at = min(probe_at, case.at + EARLY_SECS)
            automation.ends_at = decision.ends_at or automation.ends_at
        for news in decision.tell:
            self._ledger.tell_once(automation, memory, news)
        if not decision.keep_need and (decision.need or automation.need):
            self._ledger.flag(automation, memory, decision.need)
        automation.remember(memory)
        automation.wake_due = bool(memory.news)
        automation.next_at = next_look(case.at, probe_at, memory, self._settle_secs, automation.cued_at)
        automation.hurry = automation.next_at == automation.cued_at
        self._ledger.save(automation, retime=False)

    def _log_change(self, automation: Automation, snapshot: Snapshot, verdict: Verdict, why: str) -> None:
        """Checks finishing one by one change the words of a verdict, not its substance, and are left out."""
        pushed = bool(automation.head) and snapshot.head != automation.head
        if pushed or _substance(automation.reasons) != _substance(list(verdict.reasons)):
            text = "; ".join(reason.text for reason in verdict.reasons[:10])
            self._ledger.log(
                automation, verdict.status, f"New head {snapshot.head[:7]}. {text}" if pushed else text, why
            )

    def _hold_lane(self, lane: str, probes: list[Probe]) -> None:
        """A rate limit holds the whole host and credential. Stored, that shows everywhere and outlives a restart."""
        for probe in probes:
            if isinstance(error := probe.result, ForgeError) and error.kind == "rate_limited":
                db.rows(
                    "UPDATE automation SET error = ?1, next_at = ?2, due_at = min(?2, ends_at) "
                    "WHERE state = 'active' AND lane = ?3 AND next_at < ?2",
                    *(error.message, error.retry_at, lane),
                )
                return


def _substance(reasons: list[Reason]) -> set[str]:
    return {reason.key or reason.code for reason in reasons}


def _wake_times(automation: Automation, result: Snapshot | ForgeError) -> list[tuple[float, float]]:
    """Needed only to tell the agent's unsigned replies from the person's."""
    if isinstance(result, ForgeError) or not any(c.own for thread in result.threads for c in thread.comments[1:]):
        return []
    return db.rows(
        # A lost turn is finished at the next start, but its agent fell silent long before.
        "SELECT sent_at, CASE result WHEN 'lost' "
        "THEN min(finished_at, (SELECT max(at) + 60 FROM message WHERE turn_id = turn.id)) "
        "ELSE coalesce(finished_at, 1e18) END FROM turn "
        "WHERE conversation_id = ? AND automation_id IS NOT NULL AND sent_at IS NOT NULL",
        automation.conversation_id,
    )
