"""Starting a monitor or a loop, and everything that can refuse it."""

from dataclasses import dataclass
from datetime import datetime

from msgspec import structs

from kiro.agents import presets
from kiro.arguments import PullRequestArguments
from kiro.automations import drafts
from kiro.automations.ledger import Ledger, button
from kiro.conversations import folders
from kiro.conversations.operations import Conversations, require_open
from kiro.conversations.turns import Turns
from kiro.errors import Refused, UserError
from kiro.forges.registry import Forges, lane_of
from kiro.rules.memory import LoopMemory, MonitorMemory
from kiro.rules.specs import LoopSpec, MonitorSpec, Objective, Spec
from kiro.rules.text import count, duration, one_line
from kiro.settings import Settings
from kiro.store.automations import Automation, encode
from kiro.store.conversations import ONE_OFF_CHANNELS, Conversation, Turn
from kiro.store.database import db

_UNTIL = {"review_ready": "it is ready for review", "merge_ready": "it is ready to merge", "merged": "it is merged"}


@dataclass(frozen=True)
class Armed:
    automation: Automation
    text: str  # what was started and when it will end


class Arming:
    def __init__(
        self, settings: Settings, ledger: Ledger, conversations: Conversations, turns: Turns, forges: Forges
    ) -> None:
        self._settings, self._ledger, self._conversations = settings, ledger, conversations
        self._turns, self._forges = turns, forges

    def check(self, conversation_id: int, spec: Spec, turn: Turn | None = None) -> Spec:
        """Raise whatever would refuse this request. Returns what would be armed."""
        conversation = require_open(conversation_id)
        if conversation.channel in ONE_OFF_CHANNELS:
            raise Refused(
                "one_off",
                f"A {conversation.channel} conversation is one-off, and can hold no monitor or loop. "
                "For recurring work use a schedule, from the dashboard's Schedules page.",
            )
        latest = Automation.latest(conversation_id)
        if latest and latest.state != "ended":
            raise Refused(
                "already_live",
                f"This conversation already has {latest.kind} {latest.id} ({latest.state}): "
                f"{latest.target or latest.label}. Update it, or stop it first.",
            )
        if latest and latest.reason == "user_stop" and turn and turn.automation_id:
            raise Refused("user_stop", "A person stopped the last automation here, so only a person can arm another.")
        if isinstance(spec, MonitorSpec) and conversation.channel == "webex":
            spec = drafts.as_loop(spec)
        if isinstance(spec, LoopSpec) and not self._turns.preset_for(conversation):
            raise Refused("no_agent", f"A loop needs an agent, and none is set up. {presets.how_to_add()}")
        return spec

    def arm(self, conversation_id: int, asked: Spec, turn: Turn | None = None) -> Armed:
        """Apply at once or, when a turn asks, as that turn ends."""
        with db.write():
            spec = self.check(conversation_id, asked, turn)
            require_running(turn)
            conversation = Conversation.fetch(conversation_id)
            automation: Automation = Automation.create(
                conversation_id=conversation_id,
                kind="loop" if isinstance(spec, LoopSpec) else "monitor",
                state="pending",
                arming_turn_id=turn.id if turn else None,
                created_at=self._ledger.clock.now(),
                memory_json=encode(LoopMemory() if isinstance(spec, LoopSpec) else MonitorMemory()),
                **self.columns(spec, conversation.channel),
            )
            conversation.unseen_ending, conversation.title = None, conversation.title or automation.label
            conversation.store()
            text = self.apply(automation, announce=False) if turn is None else self._describe(automation)
            if spec is not asked:
                text = f"Webex cannot hold a monitor, so this is a finite loop instead. {text}"
            if turn is None:
                self._announce(automation, text)
        return Armed(automation, text)

    def apply(self, automation: Automation, announce: bool = True) -> str:
        """Make a pending record active, inside a write."""
        self._ledger.activate(automation)
        if automation.lane:
            self._forges.reread_login(automation.lane)
        text = self._describe(automation)
        self._ledger.log(automation, "armed", text)
        if announce:
            self._announce(automation, text)
        return text

    def restart(self, conversation_id: int, objective: Objective | None = None) -> Armed:
        """A new record with the latest one's settings, a fresh baseline and fresh budgets."""
        with db.write():
            last = latest_of(conversation_id)
            spec = last.spec
            if objective and isinstance(spec, MonitorSpec):
                spec = structs.replace(spec, objective=objective)
            armed = self.arm(conversation_id, spec)
            # A change request stands until its reviewer returns. One answered by a push is not new work.
            # Keys made of a count of votes stay behind, since the count starts afresh.
            db.rows(
                "INSERT INTO accepted_key (automation_id, baseline, key, head, turn_id) "
                "SELECT ?, 1, key, head, turn_id FROM accepted_key "
                "WHERE automation_id = ? AND baseline = ? AND head != ? "
                "AND key GLOB 'review:*' AND key NOT GLOB 'review:*:*' "
                "AND turn_id IN (SELECT id FROM turn WHERE id = turn_id AND result = 'completed')",
                *(armed.automation.id, last.id, last.baseline, last.head),
            )
            return armed

    def watch_in_new_conversation(self, given: PullRequestArguments) -> Armed:
        spec = drafts.monitor_spec(given, self._settings)
        self._conversations.check_agent(given.agent)
        place = self._conversations.places.for_target(spec.target, given.folder)
        folders.make(place)
        try:
            with db.write():
                conversation = self._conversations.create("dashboard", place, agent=given.agent, policy=given.policy)
                return self.arm(conversation.id, spec)
        except UserError:
            folders.tidy(place)
            raise

    def columns(self, spec: Spec, channel: str) -> dict[str, object]:
        """The fields of a record that follow from its spec."""
        if isinstance(spec, LoopSpec):
            label = one_line(self._ledger.transcript.clean(spec.goal), 80)
            return {"spec_json": encode(spec), "label": label, "gap": spec.interval_secs}
        target = spec.target
        return {
            "spec_json": encode(spec),
            "label": one_line(target.label),
            "gap": spec.interval,
            "early": False,
            "target": target.url,
            "lane": lane_of(target, channel),
            "project": target.project,
            "number": target.number,
        }

    def _announce(self, automation: Automation, text: str) -> None:
        buttons = [button(automation, "Stop", "stop")]
        self._ledger.transcript.notify(automation.conversation_id, text, "info", automation.id, buttons)

    def _describe(self, automation: Automation) -> str:
        spec, limit = automation.spec, ""
        if spec.max_runtime_secs:
            at = datetime.fromtimestamp(self._ledger.clock.now() + spec.max_runtime_secs).astimezone()
            limit = f"after {duration(spec.max_runtime_secs)} ({at:%a %d %b %H:%M %Z})"
        if isinstance(spec, LoopSpec):
            cap = f"after {count(spec.max_cycles, 'cycle')}" if spec.max_cycles else ""
            bounds = " or ".join(filter(None, (cap, limit)))
            end = f"or at the latest {bounds}" if bounds else "or when you stop it: its cycles are unlimited"
            gate = ", unless the gate's output is unchanged" if spec.gate_command else ""
            too_short = spec.max_runtime_secs and spec.max_runtime_secs <= spec.interval_secs
            warning = " That is before its first cycle: raise max_runtime_secs." if too_short else ""
            return (
                f"Looping every {duration(spec.interval_secs)}. Each cycle spends a model turn{gate}. "
                f"It ends when the goal is met, {end}.{warning}"
            )
        text = (
            f"Watching {spec.target.url} until {_UNTIL[spec.objective]}. Probes cost no turn. "
            f"It ends at the latest {limit}, or after {count(spec.max_agent_turns, 'wake')}."
        )
        if not self._turns.preset_for(Conversation.fetch(automation.conversation_id)):
            text += " No agent is set up, so each wake will be a notice."
        if other := Automation.first("target = ? AND state != 'ended' AND id != ?", spec.target.url, automation.id):
            text += f" Another conversation ({other.conversation_id}) already watches this pull request."
        return text


def latest_of(conversation_id: int) -> Automation:
    Conversation.fetch(conversation_id)
    if latest := Automation.latest(conversation_id):
        return latest
    raise Refused("none", "This conversation has no monitor or loop.")


def require_running(turn: Turn | None) -> None:
    """A tool call can outlive its turn, for example by waiting for approval. It must not act then."""
    if turn and not Turn.first("id = ? AND state = 'sent'", turn.id):
        raise Refused("turn_over", "The turn that asked for this has ended.")
