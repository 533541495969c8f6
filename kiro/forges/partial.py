"""Reading with a credential that sees only part of a pull request, or does not say whose it is."""

from collections.abc import Callable
from typing import TypeVar

from kiro.forges.base import ForgeError
from kiro.forges.logins import Login

T = TypeVar("T")


def unless_refused(read: Callable[[], T]) -> T | None:
    """What a secondary read gives, or None if it is not shown to this login. A missing scope can be a 401."""
    try:
        return read()
    except ForgeError as error:
        if error.kind in ("authentication", "permission", "not_found") or error.status == 410:
            return None
        raise


def hidden(what: str, title: str, login: Login) -> str:
    return f"{title} does not show {what} to this login. {login.help}"


class Viewer:
    """The id of the account behind a login, asked once for each credential."""

    def __init__(self, login: Login, ask: Callable[[], str]) -> None:
        self._login, self._ask = login, ask
        self._known: tuple[str | None, str | None] = (None, None)  # the header, and whose it is

    def owns(self, author: str, marked: bool, opener: str) -> bool:
        """Whether a comment is under our login. With no known account, the pull request's opener stands in for it.

        The marker alone is then enough too, or the agent's replies under some third login would wake it again.
        """
        if (header := self._login.header()) != self._known[0]:
            self._known = header, unless_refused(self._ask) if header else None
        viewer = self._known[1]
        return author == viewer if viewer else marked or (bool(author) and author == opener)
