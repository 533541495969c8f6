"""Requests for approval: what a conversation's policy and rules allow unasked, and asking the person for the rest."""

from collections.abc import Callable
from pathlib import Path

from kiro.agents.events import ToolCall
from kiro.clock import Clock
from kiro.conversations.transcript import Transcript
from kiro.errors import NotFound, Refused
from kiro.rules.allowing import Rule, rule_for
from kiro.rules.text import cut, one_line, revealed
from kiro.store.channels import Button
from kiro.store.conversations import AllowRule, Approval, Conversation, Turn
from kiro.store.database import db

# The kind of a request to arm or update from a wake. No policy or rule covers it.
AUTHORITY = "authority"

# Editing these is as good as running a command: they hold hooks, and what an agent may do unasked.
_RUNS_COMMANDS = {
    ".git",
    ".claude",
    ".codex",
    ".gemini",
    ".kiro",
    ".opencode",
    ".mcp.json",
    "opencode.json",
    "opencode.jsonc",
}
_CHAT_INPUT_CHARS = 6000
_ANSWERS = {"allow_once": "Allowed once", "allow_always": "Always allowed", "reject": "Rejected"}


class Approvals:
    def __init__(self, clock: Clock, transcript: Transcript) -> None:
        self._clock, self._transcript = clock, transcript
        self._waiting: dict[int, Callable[[int, bool], None]] = {}

    def allows(self, conversation_id: int, call: ToolCall) -> bool:
        """Read afresh each time, so that a changed policy or a revoked rule holds in a running turn."""
        if call.kind == AUTHORITY:
            return False
        conversation, rule = Conversation.fetch(conversation_id), _rule(call)
        return (
            conversation.policy == "allow_all"
            or (conversation.policy == "allow_edits" and _is_edit_within(call, Path(conversation.folder)))
            or bool(rule and AllowRule.covers(conversation_id, rule.key))
        )

    def ask(self, turn: Turn, call: ToolCall, answered: Callable[[int, bool], None]) -> int:
        """Put a request to the person. Unless it is withdrawn, `answered` gets its id and whether it is allowed."""
        rule = _rule(call)
        with db.write():
            approval: Approval = Approval.create(
                conversation_id=turn.conversation_id,
                turn_id=turn.id,
                kind=one_line(call.kind, 30),
                title=self._transcript.clean(one_line(call.title, 300)),
                input=self._transcript.clean(revealed(call.input)),
                rule_key=rule.key if rule else "",
                rule_text=self._transcript.clean(rule.text) if rule else "",
                asked_at=self._clock.now(),
            )
            self._transcript.send(turn.conversation_id, "approval", _chat_text(approval), _buttons(approval))
            self._waiting[approval.id] = answered
        return approval.id

    def decide(self, approval_id: int, decision: str) -> Approval:
        with db.write():
            approval = Approval.by_id(approval_id)
            if not approval:
                raise NotFound(f"There is no approval {approval_id}.")
            if approval.state != "open":
                how = _ANSWERS.get(approval.state, "It expired, or its turn ended")
                raise Refused("answered", f"That request is no longer open. {how}.")
            if decision == "allow_always":
                self._save_rule(approval)
            approval.change(state=decision)
            text = f"{_ANSWERS[decision]}: {one_line(approval.input if approval.kind == 'execute' else approval.title)}"
            self._transcript.notify(approval.conversation_id, text, "local")
        if answered := self._waiting.pop(approval_id, None):
            answered(approval_id, decision != "reject")
        return approval

    def withdraw(self, approval_id: int, state: str) -> bool:
        """Close a request as `expired` or `void`. False if the person's answer got there first."""
        with db.write():
            closed = Approval.close(approval_id, state)
        if closed:
            self._waiting.pop(approval_id, None)
        return closed

    def void_all(self, conversation_id: int) -> None:
        for approval in Approval.open_in(conversation_id):
            self.withdraw(approval.id, "void")

    def revoke(self, conversation_id: int, rule_id: int) -> None:
        with db.write():
            AllowRule.revoke(conversation_id, rule_id)

    def _save_rule(self, approval: Approval) -> None:
        if not approval.rule_key:
            raise Refused("no_rule", '"Always" is not on offer for this request. Allow it once, or reject it.')
        AllowRule.add(approval.conversation_id, approval.rule_key, approval.rule_text, cut(approval.input, 2000))


def _rule(call: ToolCall) -> Rule | None:
    if call.kind == AUTHORITY:
        return None
    # Two tools can take the same input, so for anything but a command the title is part of what is allowed.
    return rule_for(call.kind if call.command else f"{call.kind} {call.title}", call.command, call.input)


def _is_edit_within(call: ToolCall, folder: Path) -> bool:
    """Reading or editing files of the folder. An edit that does not say where it writes could write anywhere."""
    if call.kind not in ("read", "search", "edit") or call.command or (call.kind == "edit" and not call.paths):
        return False
    try:
        paths = [(folder / Path(path).expanduser()).resolve().relative_to(folder.resolve()) for path in call.paths]
    except (ValueError, OSError, RuntimeError):
        return False
    return not any(part.lower() in _RUNS_COMMANDS for path in paths for part in path.parts)


def _chat_text(approval: Approval) -> str:
    lines = [f"Approval {approval.id} needed: {approval.title}"]
    if len(approval.input) > _CHAT_INPUT_CHARS:
        lines += [cut(approval.input, _CHAT_INPUT_CHARS), "That is only its start. The dashboard shows all of it."]
    elif approval.input != approval.title:
        lines.append(approval.input or "The agent did not say what its input is.")
    if approval.rule_text:
        lines.append(f'"Always" would allow {approval.rule_text} in this conversation.')
    return "\n".join(lines)


def _buttons(approval: Approval) -> list[Button]:
    choices = [("Allow once", "allow_once"), ("Always allow", "allow_always"), ("Reject", "reject")]
    return [
        Button(label, f"approval:{approval.id}:{decision}")
        for label, decision in choices
        if approval.rule_key or decision != "allow_always"
    ]
