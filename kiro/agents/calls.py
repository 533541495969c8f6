"""Tool calls, pieced together from an agent's updates into what a person must read before allowing one."""

import difflib
import json
import shlex
from dataclasses import replace
from typing import Any

from kiro.agents.events import ToolCall
from kiro.agents.framing import Message, get, storable
from kiro.rules.text import cut

MAX_INPUT_CHARS = 500_000  # a longer input counts as unknown: a part of it could mislead
MAX_OUTPUT_CHARS = 8_000
MAX_TITLE_CHARS = 500
MAX_PATHS = 1_000
_MAX_DIFFED_LINES = 2_000  # difflib is quadratic at worst
_KINDS = ("read", "edit", "delete", "move", "search", "execute", "think", "fetch")
_STATUSES = ("pending", "in_progress", "completed", "failed")


def merge(known: ToolCall | None, update: Message) -> ToolCall:
    """The call after an update, which carries only the fields that changed."""
    call = known or ToolCall(get(update, str, "toolCallId"), "", "other", "pending")
    kind, status = get(update, str, "kind"), get(update, str, "status")
    call = replace(
        call,
        title=cut(get(update, str, "title"), MAX_TITLE_CHARS) or call.title,
        kind=kind if kind in _KINDS else "other" if kind else call.kind,
        status=status if status in _STATUSES else call.status,
        paths=tuple(dict.fromkeys((*call.paths, *_paths(update)))),
        output=cut(_output(update), MAX_OUTPUT_CHARS) or call.output,
    )
    raw = update.get("rawInput")
    command = _command(raw) if call.kind == "execute" else ""
    diff = "".join(_diff(part) for part in _content(update, "diff"))
    if command or diff:
        call = replace(call, command=command, input=command or diff)
    elif raw and not (call.status != "pending" and call.input.startswith("--- ")):
        call = replace(call, command="", input=storable(json.dumps(raw, indent=2, ensure_ascii=False)))
    if len(call.input) > MAX_INPUT_CHARS or len(call.paths) > MAX_PATHS:
        call = replace(call, command="", input="", paths=())
    return call


def weight(call: ToolCall | None) -> int:
    """Roughly the characters that keeping the call costs."""
    return sum(map(len, (call.id, call.title, call.input, call.output, *call.paths))) + 200 if call else 0


def _command(raw: Any) -> str:
    if get(raw, str, "server"):
        return ""
    words = get(raw, list, "command")
    if words and all(isinstance(word, str) for word in words):
        return storable(shlex.join(words))
    return str(get(raw, str, "command"))


def _content(update: Message, kind: str) -> list[Message]:
    return [part for part in get(update, list, "content") if get(part, str, "type") == kind]


def _paths(update: Message) -> list[str]:
    places = [*get(update, list, "locations"), *_content(update, "diff")]
    return [path for place in places if (path := get(place, str, "path"))]


def _output(update: Message) -> str:
    text = "\n".join(filter(None, (get(part, str, "content", "text") for part in _content(update, "content"))))
    return text or get(update, str, "rawOutput") or get(update, str, "rawOutput", "formatted_output")


def _diff(part: Message) -> str:
    path = get(part, str, "path")
    old, new = (get(part, str, side).splitlines(keepends=True) for side in ("oldText", "newText"))
    if len(old) + len(new) <= 2 * _MAX_DIFFED_LINES:
        lines = list(difflib.unified_diff(old, new))[2:]
    else:
        lines = _one_hunk(old, new)
    return f"--- {path}\n+++ {path}\n" + "".join(line if line.endswith("\n") else f"{line}\n" for line in lines)


def _one_hunk(old: list[str], new: list[str]) -> list[str]:
    """Everything between the first change and the last."""
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    header = f"@@ -{start + bool(old)},{len(old)} +{start + bool(new)},{len(new)} @@"
    return [header, *(f"-{line}" for line in old), *(f"+{line}" for line in new)]


def _shared(old: list[str], new: list[str]) -> int:
    return next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
