"""Changing, pausing, checking and stopping the live automation of a conversation."""

from msgspec import structs

from kiro.arguments import StopArguments, UpdateArguments
from kiro.automations import drafts
from kiro.automations.arming import Arming, latest_of, require_running
from kiro.automations.ledger import Ledger
from kiro.errors import Invalid, NotFound, Refused
from kiro.forges.registry import Forges
from kiro.rules.budgets import spent
from kiro.rules.endings import ENDINGS
from kiro.rules.memory import MonitorMemory
from kiro.rules.specs import LoopSpec, MonitorSpec, Spec
from kiro.settings import Settings
from kiro.store.automations import Automation
from kiro.store.conversations import Conversation, Turn
from kiro.store.database import db

ACTIONS = ("stop", "pause", "resume", "restart", "check", "retry", "until_merged")


class Controls:
    def __init__(self, settings: Settings, ledger: Ledger, arming: Arming, forges: Forges) -> None:
        self._settings, self._ledger, self._arming, self._forges = settings, ledger, arming, forges

    def act(self, conversation_id: int, action: str, automation_id: int | None = None) -> Automation:
        """One of ACTIONS, for a person. A button passes the record that it was shown for, so that it hits no other."""
        if action not in ACTIONS:
            raise NotFound(f"There is no such action. Use one of: {', '.join(ACTIONS)}.")
        with db.write():
            if automation_id not in (None, latest_of(conversation_id).id):
                raise Refused("superseded", "That record has ended, and a newer one has taken its place.")
            if action == "stop":
                self.stop(conversation_id)
            elif action in ("restart", "until_merged"):
                self._arming.restart(conversation_id, "merged" if action == "until_merged" else None)
            else:
                automation = live_of(conversation_id, "paused" if action == "resume" else "active")
                steps = {"pause": self._pause, "resume": self._resume, "check": self._check, "retry": self._retry}
                steps[action](automation)
                self._ledger.save(automation)
            return latest_of(conversation_id)

    def stop(self, conversation_id: int, given: StopArguments | None = None, by_wake: bool = False) -> str:
        """Returns what was stopped, in words."""
        reason = (given and given.reason) or "user_stop"
        if by_wake and reason == "user_stop":
            reason = "needs_person"  # a wake cannot speak in the person's name
        with db.write():
            automation = latest_of(conversation_id)
            if automation.state == "ended" and automation.in_wake and not by_wake:
                db.then(lambda: self._ledger.queue.cancel(conversation_id, wake_of=automation.id))
                text = f"The {automation.kind} had ended already. Its last wake is cancelled."
                self._ledger.transcript.notify(conversation_id, text)
                return text
            automation = live_of(conversation_id)
            if automation.kind == "monitor" and reason in ("goal_met", "subject_finished"):
                raise Invalid.field("reason", f"{reason} is for loops. Only a reading gives a monitor success.")
            if not by_wake:
                db.then(lambda: self._ledger.queue.cancel(conversation_id, wake_of=automation.id))
            return self._ledger.end(automation, reason, (given and given.note) or "")

    def check_update(self, conversation_id: int, given: UpdateArguments) -> tuple[Automation, Spec]:
        """Raise whatever would refuse this change. Returns the record and the spec that it would get."""
        automation = live_of(conversation_id)
        spec = drafts.updated(automation.spec, given, self._settings)
        if _new_baseline(automation.spec, spec) and automation.in_wake:
            raise Refused("wake_in_flight", "The target and objective cannot change during a wake. Try again after it.")
        return automation, spec

    def update(self, conversation_id: int, given: UpdateArguments, turn: Turn | None = None) -> Automation:
        with db.write():
            require_running(turn)
            automation, spec = self.check_update(conversation_id, given)
            old, old_lane = automation.spec, automation.lane
            if spec == old:
                return automation
            for name, value in self._arming.columns(spec, Conversation.fetch(conversation_id).channel).items():
                setattr(automation, name, value)
            if automation.started_at is not None:
                automation.ends_at = automation.started_at + spec.max_runtime_secs if spec.max_runtime_secs else None
            changed = [name for name, value in structs.asdict(spec).items() if value != getattr(old, name)]
            self._ledger.log(automation, "changed", f"Changed: {', '.join(changed)}.")
            if isinstance(spec, LoopSpec):
                self._update_loop(automation, changed)
            else:
                self._update_monitor(automation, _new_baseline(old, spec))
            if old_lane and old_lane != automation.lane:
                self._ledger.retime(old_lane)
        return automation

    def _update_monitor(self, automation: Automation, new_baseline: bool) -> None:
        memory = automation.monitor_memory
        if new_baseline:
            memory = MonitorMemory()
            automation.baseline += 1
            automation.status, automation.reasons_json, automation.tally_json = None, "[]", "{}"
            automation.title = automation.head = automation.error = ""
            db.rows("DELETE FROM reading WHERE automation_id = ?", automation.id)
            self._ledger.flag(automation, memory, None)
        memory.overtime = False
        automation.remember(memory)
        automation.wake_due = False  # the next reading decides, under the new settings
        self._ledger.look_next(automation)
        self._ledger.save(automation)

    def _update_loop(self, automation: Automation, changed: list[str]) -> None:
        memory = automation.loop_memory
        if {"goal", "exit_condition", "gate_command"} & set(changed):
            memory.gate_digest = ""
        if "interval_secs" in changed:
            memory.anchor = memory.passed = self._ledger.clock.now()
        automation.remember(memory)
        if "interval_secs" in changed:
            self._ledger.look_next(automation)
        if (reason := spent(automation.spec, automation.usage)) and not automation.in_wake:
            self._ledger.end(automation, reason)
        else:
            self._ledger.save(automation)

    def _pause(self, automation: Automation) -> None:
        automation.state, automation.paused_at = "paused", self._ledger.clock.now()
        self._ledger.log(automation, "changed", "Paused.")

    def _resume(self, automation: Automation) -> None:
        now = self._ledger.clock.now()
        paused_secs = max(0, now - (automation.paused_at or now))
        automation.state, automation.paused_at = "active", None
        automation.started_at = (automation.started_at or now) + paused_secs
        if automation.ends_at is not None:
            automation.ends_at += paused_secs
        if isinstance(memory := automation.memory, MonitorMemory):
            memory.green_since, memory.changed_at = None, now
            automation.remember(memory)
        self._ledger.look_next(automation)
        self._ledger.log(automation, "changed", "Resumed.")

    def _check(self, automation: Automation) -> None:
        memory = automation.memory
        memory.asked = True
        automation.remember(memory)
        if automation.lane:
            self._forges.reread_login(automation.lane)
            self._ledger.look_next(automation)
        elif automation.in_wake:
            raise Refused("wake_in_flight", "A cycle is running now.")
        else:
            automation.wake_due = True

    def _retry(self, automation: Automation) -> None:
        if not automation.can_retry or automation.in_wake:
            raise Refused("nothing_to_retry", "There is nothing to retry: no problem stands after a wake.")
        if reason := spent(automation.spec, automation.usage):
            raise Refused(reason, f"{ENDINGS[reason].headline} Raise the limit, or restart it.")
        memory = automation.monitor_memory
        memory.retry = True
        self._ledger.flag(automation, memory, None)
        automation.remember(memory)
        self._ledger.look_next(automation)
        self._ledger.log(automation, "changed", "Retry asked for.")


def live_of(conversation_id: int, state: str | None = None) -> Automation:
    automation = latest_of(conversation_id)
    if automation.state == "ended":
        raise Refused(
            "ended",
            f"The {automation.kind} has ended ({automation.outcome}: {automation.reason}), "
            "and an ended record is read-only. Restart it, or arm a new one.",
        )
    if state not in (None, automation.state):
        raise Refused("wrong_state", f"The {automation.kind} is {automation.state}, not {state}.")
    return automation


def _new_baseline(old: Spec, new: Spec) -> bool:
    return (
        isinstance(old, MonitorSpec)
        and isinstance(new, MonitorSpec)
        and (old.target.url.lower(), old.objective) != (new.target.url.lower(), new.objective)
    )
