"""The useful part of a log or a diff, taken from a stream in constant memory.

Wherever text is cut, the word that the cut falls in goes too: half of a secret would not be recognised, and hidden.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import NamedTuple

from kiro.rules.text import cut

_BLOCK_BYTES = 2**16
_CONTEXT_BYTES = 2000  # on each side of an error, however few lines that is
_LINES_BEFORE, _LINES_AFTER, _LAST_LINES = 8, 12, 12
_PLACES = 8  # kept for each sign: the first ones, then the latest
_SIGN_BYTES = 32  # how far a sign may run on into the next block
_MOST_NAMES = 200

# Signs of an error, surest first. Each keeps its own places, so that a chatty one cannot crowd out a sure one.
# Each starts with plain letters, which `re` finds many times faster than it tries alternatives.
_SIGNS = [
    re.compile(f"{sign}(?s:.{{0,400}})".encode())  # what follows closely is the same error
    for sign in (
        r"rror(?:\[\w+\]:| [A-Z]+\d+:|:(?<=: error:)|  )",  # rustc, tsc, gcc and javac, eslint
        r"E   (?<!\SE   ) *\S",  # pytest
        r"FAIL(?<!XFAIL)(?:ED|URES?)?\b",
        r"panic(?::|ked at)",
        r"\.go:\d+:\d+: ",
        r"● ",  # jest
        r"not ok \d",
        r"##\[error\]",
        r"\*\*\* .{0,200}(?:Error \d|Stop\.)",  # make
        r"rror(?::|(?<=npm error) )",
        r"xception(?::| in thread)",
        r"atal(?: error)?:",
        r"ERR(?:OR\b|!)",
        r"failed(?<!\b0 failed)\b",
    )
]
_COLOURS = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*\x07?)")
_MARKUP = re.compile(
    r"^\ufeff?\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?Z?\]? ?(?:\d\d[OE][ +])?"
    r"|section_(?:start|end):\d+:[\w.-]+(?:\[.*?\])?|##\[(?:group|endgroup|section|command)\]"
)
_WORD = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+/=.~-"
_FILE = b"\ndiff --git "


class _Place(NamedTuple):
    start: int  # in the log
    text: bytes


def log_excerpt(chunks: Iterable[bytes], limit: int) -> str:
    """The lines around errors, and the log's end, without colour codes, timestamps or section markers."""
    found: list[list[_Place]] = [[] for _ in _SIGNS]
    for window, offset, start, end in _windows(_COLOURS.sub(b"", block) for block in _blocks(chunks)):
        for sign, places in zip(_SIGNS, found, strict=True):
            hits = [hit.start() for hit in islice(sign.finditer(window, start, end + _SIGN_BYTES), 4 * _PLACES)]
            for at in sorted({*hits[: _PLACES - len(places)], *hits[-1:]}):
                places[_PLACES - 1 :] = [_around(window, offset, at, _LINES_BEFORE)]

    found = [places for places in found if places]
    ending = _around(window, offset, max(0, len(window) - 1), _LAST_LINES if found else _CONTEXT_BYTES)
    # The first error is usually the cause and the last the verdict, so those get the room first.
    firsts, lasts = [places[0] for places in found], [places[-1] for places in found]
    chosen: list[_Place] = []
    for place in chain(firsts[:1], [ending], firsts[1:], lasts[:2], *found[:1]):
        if len(_render([*chosen, place])) <= limit:
            chosen.append(place)
    return _render(chosen) or "The log is empty."


def diff_excerpt(chunks: Iterable[bytes], path: str, limit: int) -> str:
    """The diff of the files whose path contains `path`, up to `limit`; then only their names."""
    kept, names = b"", []
    room, wanted = limit - limit // 8, not path
    for block in _blocks(chunks):
        for number, part in enumerate((b"\n" + block).split(_FILE)):
            if number:
                header = part.partition(b"\n")[0].decode(errors="replace")
                wanted = path.lower() in header.lower()
                if wanted and len(kept) > room:
                    names.append(cut(header.rpartition(" b/")[2], 200))
            if wanted and len(kept) <= room:
                kept = kept.removesuffix(b"\n") + _FILE + part if number else kept + part[1:]
        if len(names) > _MOST_NAMES:
            break
    if len(kept) <= room:
        return kept.decode(errors="replace").strip("\n") or f"No changed file{' has that path' if path else ''}."
    rest = f" Not shown: {cut(', '.join(names), limit // 8 - 100)}" if names else ""
    text = kept[:room].rstrip(_WORD).decode(errors="replace").strip("\n")
    return f"{text}\n[Cut to length. Give a file's path as `name` to see it, or use git diff.{rest}]"


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Blocks of whole lines. A line longer than a block is broken."""
    held = bytearray()
    for chunk in chunks:
        held += chunk
        while len(held) > _BLOCK_BYTES:
            end = held.rfind(b"\n", 0, _BLOCK_BYTES) + 1 or _BLOCK_BYTES
            yield bytes(held[:end])
            del held[:end]
    yield bytes(held)


def _windows(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, int, int, int]]:
    """Each block with context from its neighbours: that text, where it is in the log, and where the block is in it."""
    before, position = b"", 0
    for block, following in pairwise(chain(blocks, [b""])):
        window = before + block + following[: _CONTEXT_BYTES + 1]
        yield window, position - len(before), len(before), len(before) + len(block)
        before, position = (before + block)[-_CONTEXT_BYTES - 1 :], position + len(block)


def _around(window: bytes, offset: int, at: int, lines_before: int) -> _Place:
    start, end = max(0, at - _CONTEXT_BYTES), at + _CONTEXT_BYTES
    before = window[start:at].lstrip(_WORD) if start else window[:at]
    after = window[at:end].rstrip(_WORD) if end < len(window) else window[at:]
    # Where the bytes ran out before the lines did, the broken line goes, unless it is the error's own.
    before = b"\n".join((before.split(b"\n")[bool(start) :] or [before])[-lines_before - 1 :])
    after = b"\n".join(after.split(b"\n")[: _LINES_AFTER + 1])
    return _Place(offset + at - len(before), before + after)


def _render(places: list[_Place]) -> str:
    text, end = b"", 0
    for place in sorted(places):
        if place.start > end + 1:
            text += "\n[…]\n".encode()
        elif place.start > end:
            text += b"\n"
        text += place.text[max(0, end - place.start) :]
        end = max(end, place.start + len(place.text))
    # A progress bar redraws its line after each carriage return.
    lines = (_MARKUP.sub("", line).rstrip().rpartition("\r")[2] for line in text.decode(errors="replace").split("\n"))
    return "\n".join(filter(None, lines))
