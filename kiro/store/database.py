"""Opening the SQLite file, and the one way to write to it."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import peewee
from playhouse.migrations import Runner

from kiro.errors import StorageError

MIGRATIONS = Path(__file__).with_name("migrations")
BUSY_SECS = 5

_PRAGMAS = {
    "journal_mode": "wal",
    "synchronous": "full",
    "foreign_keys": 1,
    "recursive_triggers": 1,  # or REPLACE would slip past the triggers that freeze ended records
    "cache_size": -1000,  # kB, and each thread has its own
}
_REMEDIES = {
    "locked": "Another program holds it; close that program.",
    "full": "Free some disk space.",
    "I/O": "Check the disk and its free space.",
    "readonly": "Make the file and its folder writable.",
    "unable to open": "Make the file and its folder writable.",
    "malformed": "Restore a backup.",
    "not a database": "Restore a backup, or move the file away to start afresh.",
}
DATABASE_ERRORS = (peewee.DatabaseError, sqlite3.DatabaseError)


class Database(peewee.SqliteDatabase):
    def __init__(self) -> None:
        super().__init__(None)
        self.trouble = ""  # why the last write failed, until one succeeds
        self.version = 0  # rises with every change, so that a page can tell it is current without a query
        # Threads queue here, which is fair and prompt; SQLite's own busy handler polls with growing sleeps.
        self._writer = threading.Lock()
        self._open_write = threading.local()

    def open(self, path: Path) -> None:
        """Open or create the file and bring it to this version's format, after backing it up."""
        self.init(str(path), pragmas=_PRAGMAS, timeout=BUSY_SECS)
        self.trouble = ""
        try:
            applied = applied_migrations(path)
            known = {file.stem for file in MIGRATIONS.glob("[0-9]*.py")}
            if applied - known:
                raise StorageError(f"{path} was written by a newer Kiro Monitor. Upgrade, or restore a backup.")
            if known - applied:
                if applied:
                    back_up(path, backup_path(path, f"before-{min(known - applied)}"))
                Runner(self, str(MIGRATIONS)).up()
        except DATABASE_ERRORS as error:
            self.close()
            raise StorageError(explain(path, error)) from None

    @contextmanager
    def write(self) -> Iterator[None]:
        """An IMMEDIATE transaction, or a part of the one that is open. Never do network or agent work inside."""
        if self.in_transaction():
            yield
            return
        committed: list[Callable[[], object]] = []
        self._open_write.committed = committed
        if not self._writer.acquire(timeout=2 * BUSY_SECS):
            raise StorageError(self.trouble or "The database is busy. Try again.")
        try:
            changes = self.connection().total_changes
            with self.atomic("IMMEDIATE"):
                yield
            if self.connection().total_changes != changes:
                self.trouble = ""
                self.version += 1
        except DATABASE_ERRORS as error:
            cause = _first_cause(error)
            if not any(sign in str(cause) for sign in _REMEDIES):
                raise
            self.trouble = explain(self.database, cause)
            raise StorageError(self.trouble) from error
        finally:
            self._writer.release()
        for action in committed:
            action()

    def then(self, action: Callable[[], object]) -> None:
        """Run `action` once the open write has committed and let go of the database."""
        self._open_write.committed.append(action)

    def rows(self, sql: str, *values: object) -> list[Any]:
        """Plain SQL, for the paths where building a query would cost more than running it."""
        return list(self.execute_sql(sql, values))

    def try_writing(self) -> None:
        """Make a write that leaves nothing behind. Raises StorageError if the database cannot take one."""
        with self.write():
            self.rows("REPLACE INTO timer (subject, due_at) VALUES ('', 0)")
            self.rows("DELETE FROM timer WHERE subject = ''")


# peewee binds models to one database object, so a process has one file open at a time.
db = Database()


def explain(path: object, error: BaseException) -> str:
    remedy = next((remedy for sign, remedy in _REMEDIES.items() if sign in str(error)), "")
    return f"The database {path} cannot be used: {error}. {remedy}".strip()


def applied_migrations(path: Path) -> set[str]:
    """Read with a connection that changes nothing, since the file may be a newer version's or not a database."""
    if not path.exists():
        return set()
    with closing(sqlite3.connect(path, timeout=BUSY_SECS)) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'schema_migration'").fetchall():
            return set()
        return {name for (name,) in connection.execute("SELECT name FROM schema_migration")}


def backup_path(path: Path, label: str = "backup") -> Path:
    folder = path.with_name("backups")
    folder.mkdir(mode=0o700, exist_ok=True)
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{label}"
    taken = len(list(folder.glob(f"{stem}*")))
    return folder / f"{stem}{f'-{taken + 1}' if taken else ''}.db"


def back_up(path: Path, copy: Path) -> None:
    """A consistent copy in one file, also while the server writes. It never replaces a file."""
    copy.touch(mode=0o600, exist_ok=False)
    try:
        with closing(sqlite3.connect(path, timeout=BUSY_SECS)) as connection:
            connection.execute("VACUUM INTO ?", (str(copy),))
    except sqlite3.DatabaseError:
        copy.unlink()
        raise


def _first_cause(error: BaseException) -> BaseException:
    """After a full disk SQLite has rolled back already, and the error from our own rollback hides the real one."""
    while isinstance(error.__context__, DATABASE_ERRORS):
        error = error.__context__
    return error
