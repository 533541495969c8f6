"""Cutting a long message into parts that a service accepts."""

import re
from collections.abc import Callable

MAX_PARTS = 20
_FENCE = "```"
_REST = "… The rest is in the dashboard."


def split(
    text: str, limit: int, render: Callable[[str], str] = lambda part: part, size: Callable[[str], int] = len
) -> list[str]:
    """Rendered parts, each of `size` at most `limit`.

    The text is cut before it is rendered, so an escape is never cut in two. Cuts fall at a paragraph, line or word
    where one is near, and a code block that is cut is closed and opened again.
    """
    parts: list[str] = []
    rest = text.strip()
    while rest and len(parts) < MAX_PARTS:
        end = min(len(rest), limit)
        while (excess := size(render(_closed(rest[:end]))) - limit) > 0:
            end = end * limit // (limit + excess)
        while True:
            cut = _boundary(rest, end)
            if size(part := render(_closed(rest[:cut]))) <= limit:
                break
            end = cut - 1
        parts.append(part)
        reopen, rest = _is_open(rest[:cut]), rest[cut:].lstrip("\n")
        if reopen and rest.strip():
            rest = f"{_FENCE}\n{rest}"
        rest = rest if rest.strip() else ""
    return [*parts, render(_REST)] if rest else parts


def _boundary(text: str, end: int) -> int:
    if end < len(text):
        for separator in ("\n\n", "\n", " "):
            if (at := text.rfind(separator, end // 2, end)) > 0:
                return at + len(separator)
    return end


def _is_open(text: str) -> bool:
    return len(re.findall(rf"(?m)^ *{_FENCE}[^`\n]*$", text)) % 2 == 1


def _closed(text: str) -> str:
    return f"{text.rstrip()}\n{_FENCE}" if _is_open(text) else text.rstrip()
