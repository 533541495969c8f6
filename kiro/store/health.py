"""What the set-up checks read from a database file. It may be damaged, of another version, or in use by a server."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from kiro.errors import StorageError
from kiro.store.database import BUSY_SECS, MIGRATIONS, applied_migrations, explain


@dataclass(frozen=True)
class Health:
    damage: str = ""  # SQLite's description of the first fault that it found
    empty: bool = False  # no migration has run on it
    newer: bool = False  # a later version wrote it
    older: bool = False  # the next start will migrate it
    active: int = 0  # automations
    unsent: tuple[tuple[str, int], ...] = ()  # a channel, and how many messages wait for it
    strangers: tuple[tuple[str, str], ...] = ()  # a channel, and a sender that it refused; newest first


def read(path: Path, thorough: bool) -> Health:
    """Changes nothing. `thorough` reads every page for damage. Raises StorageError if the file cannot be read."""
    try:
        # Not the models' connection, which may write. While this read-only one is open, SQLite cannot checkpoint a
        # crashed server's log into the file, as it otherwise would when `applied_migrations` closes its connection.
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", timeout=BUSY_SECS, uri=True)) as reader:
            [(integrity,)] = reader.execute("PRAGMA integrity_check(1)") if thorough else [("ok",)]
            if integrity != "ok":
                return Health(damage=integrity)
            applied, known = applied_migrations(path), {file.stem for file in MIGRATIONS.glob("[0-9]*.py")}
            if applied - known:
                return Health(newer=True)
            if not applied:
                return Health(empty=True)
            return Health(
                older=bool(known - applied),
                active=reader.execute("SELECT count(*) FROM automation WHERE state = 'active'").fetchone()[0],
                unsent=tuple(reader.execute("SELECT channel, count(*) FROM outgoing GROUP BY channel")),
                strangers=tuple(reader.execute("SELECT channel, user_id FROM stranger ORDER BY id DESC")),
            )
    except sqlite3.DatabaseError as error:
        raise StorageError(explain(path, error)) from None
