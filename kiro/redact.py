"""Keeping the secrets that this process has seen out of logs, transcripts and stored errors."""

from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

_SHORTEST = 8  # hiding anything shorter would mangle ordinary words


class Secrets:
    def __init__(self) -> None:
        self._known: frozenset[str] = frozenset()

    def add(self, *secrets: str) -> None:
        self._known |= {secret for secret in secrets if len(secret) >= _SHORTEST}

    def hide(self, text: str) -> str:
        for secret in self._known:
            text = text.replace(secret, "[secret]")
        return text

    def hide_in(self, facts: T) -> T:
        """A Struct with the secrets in its strings hidden. It is searched as JSON first, which is far quicker."""
        encoded = msgspec.json.encode(facts).decode()
        if not any(secret in encoded for secret in self._known):
            return facts
        return msgspec.convert(self._hide_all(msgspec.to_builtins(facts)), type(facts))

    def _hide_all(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._hide_all(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._hide_all(item) for item in value]
        return self.hide(value) if isinstance(value, str) else value
