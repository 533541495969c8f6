"""ACP's framing: one JSON-RPC message to a line. What arrives may have any shape, so it is read through `get`."""

import json
from typing import Any

MAX_LINE_BYTES = 32 * 2**20

Message = dict[str, Any]


class LineTooLong(Exception):
    pass


class Lines:
    """Cuts a stream into lines, wherever its chunks happen to end."""

    def __init__(self, limit: int = MAX_LINE_BYTES) -> None:
        self._limit = limit
        self.unfinished = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        *ends, rest = chunk.split(b"\n")
        lines = []
        for end in ends:
            self._add(end)
            lines.append(bytes(self.unfinished))
            self.unfinished.clear()
        self._add(rest)
        return lines

    def _add(self, part: bytes) -> None:
        if len(self.unfinished) + len(part) > self._limit:
            raise LineTooLong
        self.unfinished += part


def encode(message: Message) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def decode(line: bytes) -> Message | None:
    """The message on the line, or None for anything else that an agent may print."""
    try:
        message = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    return message if get(message, str, "jsonrpc") == "2.0" else None


def get(value: Any, kind: type[Any], *path: str) -> Any:
    """What lies at the path if it is of that kind, else the kind's empty value."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    if type(value) is not kind:
        return kind()
    return storable(value) if isinstance(value, str) else value


def storable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no database or page accepts."""
    return text.encode(errors="replace").decode()
