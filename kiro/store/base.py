"""What all models share. The schema itself, with its indexes and triggers, is in `migrations/`.

peewee takes about twenty times as long to build a query as SQLite takes to run it. So the queries that run for every
probe, turn or page refresh are written in SQL, and the rest use the builder.
"""

from collections.abc import Collection
from functools import cache
from typing import Any, Self

import msgspec
import peewee

from kiro.store.database import db


class Model(peewee.Model):
    class Meta:
        database = db
        legacy_table_names = False

    @classmethod
    def by_id(cls, row_id: int | None) -> Self | None:
        return cls.first("id = ?", row_id)

    def change(self, **values: object) -> None:
        """Set these fields, here and in the row. Fields that another thread has changed meanwhile are left alone."""
        update_row(self._meta.table_name, self, values)

    @classmethod
    def find(cls, condition: str, *values: object) -> list[Self]:
        """For named queries: the rows that an SQL condition selects. It may end with ORDER BY and LIMIT."""
        cursor = db.execute_sql(f'SELECT * FROM "{cls._meta.table_name}" WHERE {condition}', values)
        names = [column[0] for column in cursor.description]
        return [cls(**dict(zip(names, row, strict=True))) for row in cursor.fetchall()]

    @classmethod
    def first(cls, condition: str, *values: object) -> Self | None:
        return next(iter(cls.find(f"{condition} LIMIT 1", *values)), None)


def update_row(table: str, row: Any, values: dict[str, object]) -> None:
    db.execute_sql(_update(table, tuple(values)), [*values.values(), row.id])
    for name, value in values.items():
        setattr(row, name, value)


@cache
def _update(table: str, names: tuple[str, ...]) -> str:
    return f'UPDATE "{table}" SET {", ".join(f"{name} = ?" for name in names)} WHERE id = ?'


def marks(values: Collection[object]) -> str:
    """The placeholders for an IN list."""
    return ",".join("?" * len(values))


def encode(value: Any) -> str:
    return msgspec.json.encode(value).decode()
