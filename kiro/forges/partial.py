"""Reading with a credential that sees only part of a pull request, or does not say whose it is."""

from collections.abc import Callable
from typing import TypeVar

from kiro.forges.http import Client

T = TypeVar("T")


class Unseen:
    """The parts that one probe was refused, each as a sentence that says which login would show it."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.sentences: list[str] = []

    def shown(self, what: str, read: Callable[[], T]) -> T | None:
        if (found := self._client.unless_refused(read)) is None:
            self.add(what)
        return found

    def add(self, what: str) -> None:
        self.sentences.append(self._client.hidden(what))


class Viewer:
    """The id of the account behind a login, asked once for each credential."""

    def __init__(self, client: Client, ask: Callable[[], str]) -> None:
        self._client, self._ask = client, ask
        self._known: tuple[str | None, str | None] = (None, None)  # the header, and whose it is

    def owns(self, author: str, marked: bool, opener: str) -> bool:
        """Whether a comment is under our login. With no known account, the pull request's opener stands in for it.

        The marker alone is then enough too, or the agent's replies under some third login would wake it again.
        """
        if (header := self._client.login.header()) != self._known[0]:
            self._known = header, self._client.unless_refused(self._ask) if header else None
        viewer = self._known[1]
        return author == viewer if viewer else marked or (bool(author) and author == opener)
