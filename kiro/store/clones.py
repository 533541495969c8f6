"""Where the person's clones are, by the name of each of their remotes."""

from collections.abc import Iterable
from pathlib import Path

from kiro.store.conversations import Clone
from kiro.store.database import db


def remember(clone: Path, remotes: Iterable[str]) -> None:
    with db.write():
        for remote in remotes:
            Clone.replace(remote=remote, path=str(clone)).execute()


def path_of(remote: str) -> Path | None:
    """The clone last seen with this remote. It may have been moved or deleted since."""
    path = Clone.select(Clone.path).where(Clone.remote == remote).scalar()
    return Path(path) if path else None
