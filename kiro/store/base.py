"""What all models share. The schema itself, with its indexes and triggers, is in `migrations/`."""

from functools import cache
from typing import Self

import peewee

from kiro.store.database import db


class Model(peewee.Model):
    class Meta:
        database = db
        legacy_table_names = False

    @classmethod
    def find(cls, condition: str, *values: object) -> list[Self]:
        """The rows that an SQL condition selects; it may end with ORDER BY and LIMIT."""
        cursor = db.execute_sql(f'SELECT * FROM "{cls._meta.table_name}" WHERE {condition}', values)
        names = [column[0] for column in cursor.description]
        found = []
        for values in cursor.fetchall():
            # Our fields need no conversion, and skipping peewee's makes a row several times cheaper to load.
            row = cls(__no_default__=True)
            row.__data__ = dict(zip(names, values, strict=True))
            found.append(row)
        return found

    @classmethod
    def first(cls, condition: str, *values: object) -> Self | None:
        return next(iter(cls.find(f"{condition} LIMIT 1", *values)), None)

    def store(self) -> None:
        """Write the fields that were set since the row was loaded."""
        if names := tuple(sorted(self._dirty)):
            db.execute_sql(_update(self._meta.table_name, names), [self.__data__[name] for name in (*names, "id")])
            self._dirty.clear()


@cache
def _update(table: str, names: tuple[str, ...]) -> str:
    return f'UPDATE "{table}" SET {", ".join(f"{name} = ?" for name in names)} WHERE id = ?'


def marks(values: list[int]) -> str:
    """The placeholders for an IN list."""
    return ",".join("?" * len(values))
