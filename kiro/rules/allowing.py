"""The "always allow" rule that a request for approval would make."""

import re
import shlex
from hashlib import sha256
from typing import NamedTuple

_SHELL_SYNTAX = re.compile(r"[;&|<>`$(){}\\\x00-\x1f]")
_WORD = re.compile(r"[a-z][a-z0-9_:-]*")
# What follows these is another command, a file or a whole service, not a subcommand.
_WRAPPERS = re.compile(
    r"(ba|z|da|k|fi)?sh|sudo|doas|su|env|eval|exec|command|builtin|xargs|find|time|timeout|nohup|nice|watch|ssh|npx"
    r"|uvx|python[0-9]*|node|perl|ruby|rm|mv|cp|chmod|chown|curl|wget|cat|tee|awk|sed|az|aws|gcloud"
)
_RUNS_ANYTHING = ("run", "exec", "x", "dlx", "api", "compose")
_NOUN_THEN_VERB = ("gh", "glab")  # `gh pr view` must not cover `gh pr merge`


class Rule(NamedTuple):
    key: str  # two requests fall under one rule exactly when their keys are equal
    text: str


def rule_for(kind: str, command: str, exact_input: str) -> Rule | None:
    """A program and subcommand for one plain command, else the exact input. None when the input is unknown."""
    if prefix := _program_and_subcommand(command):
        return Rule(_digest("command", prefix), f"any plain `{prefix}` command")
    if not exact_input:
        return None
    return Rule(_digest("exact", kind, exact_input), f"exactly this {'command' if command else 'input'}")


def _digest(*parts: str) -> str:
    """Keys are stored, and an input may hold a secret."""
    return sha256(ascii(parts).encode()).hexdigest()


def _program_and_subcommand(command: str) -> str | None:
    if _SHELL_SYNTAX.search(command):
        return None
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    length = 3 if words and words[0] in _NOUN_THEN_VERB else 2
    if len(words) < length or _WRAPPERS.fullmatch(words[0]) or words[1] in _RUNS_ANYTHING:
        return None
    return " ".join(words[:length]) if all(_WORD.fullmatch(word) for word in words[:length]) else None
