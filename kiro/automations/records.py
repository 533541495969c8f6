"""The record: an automation as tools, the API and the command line show it."""

from typing import Any

from kiro.clock import iso
from kiro.rules.budgets import Usage
from kiro.rules.endings import ENDINGS
from kiro.rules.memory import MonitorMemory
from kiro.rules.specs import LoopSpec
from kiro.rules.text import count, duration
from kiro.store.automations import Automation, Corrupt, usage_of
from kiro.store.database import db

_MONITOR_LIMITS = ("max_runtime_secs", "max_agent_turns", "max_tokens", "max_provider_errors")
_LOOP_LIMITS = ("interval_secs", "max_cycles", "max_runtime_secs")


def records(automations: list[Automation]) -> list[dict[str, Any]]:
    usage: dict[int, Usage] = {}
    for start in range(0, len(automations), 500):
        usage |= usage_of([automation.id for automation in automations[start : start + 500]])
    asking = {key for (key,) in db.rows("SELECT conversation_id FROM approval WHERE state = 'open'")}
    return [_record(one, usage.get(one.id, Usage()), one.conversation_id in asking) for one in automations]


def record(automation: Automation) -> dict[str, Any]:
    return records([automation])[0]


def _record(automation: Automation, usage: Usage, asking: bool) -> dict[str, Any]:
    shown: dict[str, Any] = {
        "id": automation.id,
        "conversation_id": automation.conversation_id,
        "kind": automation.kind,
        "state": automation.state,
        "label": automation.label,
        "target": automation.target,
        "objective": None,
        "goal": None,
        "next_at": iso(automation.next_at),
        "ends_at": iso(automation.ends_at if automation.state == "active" else None),
        "limits": {},
        "classification": None,
        "usage": {
            "probes": automation.probes,
            "agent_turns": usage.turns,
            "cycles": usage.turns if automation.kind == "loop" else 0,
            "tokens": usage.tokens,
            "cached_tokens": usage.cached_tokens,
            "token_usage_known": usage.known,
        },
        "needs_person": bool(automation.need),
        "need": automation.need or None,
        "awaiting_approval": asking and automation.state != "ended",
        "error": automation.error or None,
        "outcome": automation.outcome,
        "reason": automation.reason,
        "note": automation.note or None,
    }
    try:
        return shown | _details(automation)
    except Corrupt as error:
        return shown | {"error": error.message}


def _details(automation: Automation) -> dict[str, Any]:
    spec, memory = automation.spec, automation.memory
    if isinstance(spec, LoopSpec):
        return {
            "goal": spec.goal,
            "exit_condition": spec.exit_condition or None,
            "gate_command": spec.gate_command or None,
            "limits": {name: getattr(spec, name) for name in _LOOP_LIMITS},
        }
    reasons = [reason.text for reason in automation.reasons]
    return {
        "objective": spec.objective,
        "head": automation.head or None,
        "wake_instructions": spec.wake_instructions,
        "ignore_checks": list(spec.ignore_checks),
        "limits": {"interval_secs": spec.interval} | {name: getattr(spec, name) for name in _MONITOR_LIMITS},
        "automatic_interval": spec.interval_secs is None,
        "stretched_to_secs": memory.stretched_to if isinstance(memory, MonitorMemory) else None,
        "classification": {"status": automation.status, "reasons": reasons} if automation.status else None,
    }


def summary(automation: Automation, now: float) -> str:
    """The record in a few lines, for a chat."""
    shown = record(automation)
    usage, limits = shown["usage"], shown["limits"]
    lines = [
        f"{automation.kind.capitalize()} {automation.id}, {automation.state}: {automation.target or automation.label}"
    ]
    if automation.reason:
        lines.append(f"{ENDINGS[automation.reason].headline} {automation.note}".strip())
    elif verdict := shown["classification"]:
        lines.append(f"{verdict['status'].capitalize()}: {'; '.join(verdict['reasons'][:8])}")
    if automation.need:
        lines.append(f"Needs you: {automation.need}")
    if shown["awaiting_approval"]:
        lines.append("Needs you: the agent is waiting for an approval.")
    if shown["error"]:
        lines.append(f"Last error: {shown['error']}")
    if automation.next_at is not None:
        ends = f" Ends in {duration(automation.ends_at - now)} at the latest." if automation.ends_at else ""
        lines.append(
            f"Next {'cycle' if automation.kind == 'loop' else 'probe'} in {duration(automation.next_at - now)}.{ends}"
        )
    if automation.kind == "loop":
        spend = f"{count(usage['cycles'], 'cycle')} of {limits.get('max_cycles') or 'unlimited'}"
    else:
        wakes = f"{count(usage['agent_turns'], 'wake')} of {limits.get('max_agent_turns')}"
        spend = f"{count(usage['probes'], 'probe')}, {wakes}"
    tokens = count(usage["tokens"], "token") if usage["token_usage_known"] else "tokens not reported"
    return "\n".join([*lines, f"Spent: {spend}, {tokens}."])
