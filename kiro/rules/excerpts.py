"""The useful part of a log or a diff, taken from a stream in constant memory."""

import heapq
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kiro.rules.text import cut

_BLOCK_BYTES = 2**18
_LINE_CHARS = 400
_BEFORE, _AFTER, _TAIL = 8, 12, 15
_KEPT = 6  # places kept from the start of a log, and as many from its end, for each strength of sign

_COLOURS = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*\x07?)|section_(?:start|end):\d+:[\w.-]+(?:\[.*?\])?")
_TIMESTAMP = re.compile(r"^\ufeff?\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?Z?\]? ?(?:\d\d[OE][ +])?")
# Cheap to search a whole block for. Only lines that hold one of these are looked at more closely.
_HINTS = (b"rror", b"ERR", b"FAIL", b"ail", b"anic", b"atal", b"FATAL", b"xception", b"Traceback", b"not ok")
_STRONG = re.compile(
    r"##\[error\]|^\W*(?:error|fatal|panic|FAIL(?:ED|URE)?|ERROR|FATAL|not ok)\b"
    r"|\b(?:error|fatal error)(?:\[\w+\]| \w+\d)?:"
    r"|\w(?:Error|Exception)(?::|$)|^Traceback|\bpanicked at|\bFAILED\b|^npm ERR!|\*\*\* .*Error \d"
)
_WEAK = re.compile(r"(?<!\b0 )(?<!no )(?<![\w/.-])(?:errors?|fail(?:ed|ure|ing)|exception)(?![\w/-])", re.IGNORECASE)
_MAX_LOOKS = 300  # lines examined at each end of a block, so that a log made of errors is as quick as any


class _Line(NamedTuple):
    start: int  # in the log, in bytes
    end: int
    text: str


def log_excerpt(chunks: Iterable[bytes], limit: int) -> str:
    """The lines around the first and last errors, then the log's end, without colour codes or timestamps."""
    found: dict[int, list[list[_Line]]] = {2: [], 1: []}
    position, carried, window = 0, b"", b""
    pending: list[tuple[int, int]] = []  # errors whose following lines may be in the next block
    for block in _blocks(chunks):
        window = carried + block
        start = position - len(carried)
        for strength, at in pending:
            _keep(found[strength], _around(window, at - start, start))
        pending = []
        for strength, at in _errors(block):
            if len(block) - at < 2**13:
                pending.append((strength, position + at))
            else:
                _keep(found[strength], _around(window, len(carried) + at, start))
        position += len(block)
        carried = window[-(2**14) :]
    start = position - len(window)
    for strength, at in pending:
        _keep(found[strength], _around(window, at - start, start))

    places = found[2] or found[1]
    last_line = window.rfind(b"\n", 0, len(window) - 1) + 1
    tail = _around(window, last_line, start, before=_TAIL if places else 60)
    # The first error is usually the cause and the last the verdict, so those get the room first.
    return _join([*places[:1], *places[-1:], tail, *places[1:-1]], limit) or "The log is empty."


def diff_excerpt(chunks: Iterable[bytes], path: str, limit: int) -> str:
    """The diff of the files whose path contains `path`, up to `limit`; then only their names."""
    kept: list[str] = []
    names: list[str] = []
    room, wanted = limit - limit // 8, not path
    for block in _blocks(chunks):
        for part in re.split(rb"(?m)^(?=diff --git )", block):
            if part.startswith(b"diff --git "):
                header = part.partition(b"\n")[0].decode(errors="replace")
                wanted = path.lower() in header.lower()
                if wanted and room <= 0:
                    names.append(header.rpartition(" b/")[2])
            if wanted and room > 0:
                kept.append(part[:room].decode(errors="replace"))
                room -= len(part)
        if len(names) > 200:
            break
    if room < 0:
        rest = f" Not shown: {cut(', '.join(names), limit // 8 - 100)}" if names else ""
        kept.append(f"\n[Cut to length. Give a file's path as `name` to see it.{rest}]")
    return "".join(kept) or ("No changed file has that path." if path else "The diff is empty.")


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Blocks of whole lines. A line longer than a block is broken."""
    held = bytearray()
    for chunk in chunks:
        held += chunk
        while len(held) >= _BLOCK_BYTES:
            end = held.rfind(b"\n", 0, _BLOCK_BYTES) + 1 or _BLOCK_BYTES
            yield bytes(held[:end])
            del held[:end]
    if held:
        yield bytes(held)


def _errors(block: bytes) -> list[tuple[int, int]]:
    """How strongly each line that looks like an error does, and where it starts: the first and last few."""
    starts = set()
    for hint in _HINTS:
        at = block.find(hint)
        while at >= 0:
            starts.add(block.rfind(b"\n", 0, at) + 1)
            at = block.find(hint, block.find(b"\n", at) + 1 or len(block))
    errors: dict[int, list[int]] = {2: [], 1: []}
    for start in sorted({*heapq.nsmallest(_MAX_LOOKS, starts), *heapq.nlargest(_MAX_LOOKS, starts)}):
        line = _clean(block[start : start + 4 * _LINE_CHARS].partition(b"\n")[0])
        if strength := 2 if _STRONG.search(line) else 1 if _WEAK.search(line) else 0:
            errors[strength].append(start)
    return [(strength, at) for strength, ats in errors.items() for at in sorted({*ats[:_KEPT], *ats[-_KEPT:]})]


def _keep(places: list[list[_Line]], place: list[_Line]) -> None:
    places.append(place)
    if len(places) > 2 * _KEPT:
        del places[_KEPT]


def _around(window: bytes, at: int, offset: int, before: int = _BEFORE) -> list[_Line]:
    """The lines near the one that starts at `at`, nearest first. The window begins at `offset` in the log."""
    start = at
    for _ in range(before):
        start = window.rfind(b"\n", 0, max(0, start - 1)) + 1
    lines, after = [], 0
    while start < len(window) and after <= _AFTER:
        end = window.find(b"\n", start) + 1 or len(window)
        lines.append(_Line(offset + start, offset + end, _clean(window[start : min(end, start + 16 * _LINE_CHARS)])))
        after += start >= at
        start = end
    centre = len(lines) - after
    return [lines[index] for index in sorted(range(len(lines)), key=lambda index: abs(index - centre))]


def _clean(raw: bytes) -> str:
    line = _TIMESTAMP.sub("", _COLOURS.sub("", raw.decode(errors="replace")))
    return cut(line.rstrip().rpartition("\r")[2], _LINE_CHARS)  # a progress bar redraws itself after each \r


def _join(places: list[list[_Line]], limit: int) -> str:
    chosen: dict[int, _Line] = {}
    for place in places:
        share = limit if len(places) == 1 else max(limit // 2, _LINE_CHARS + 5)
        for line in place:
            size = len(line.text) + 5
            if line.start not in chosen and size <= min(limit, share):
                chosen[line.start], limit, share = line, limit - size, share - size
    texts, expected = [], 0
    for line in sorted(chosen.values()):
        texts += [line.text] if line.start == expected else ["[…]", line.text]
        expected = line.end
    return "\n".join(texts).strip()
