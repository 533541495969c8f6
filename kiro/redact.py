"""Keeping the secrets that this process has seen out of logs, transcripts and stored errors."""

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
