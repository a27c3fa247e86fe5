"""Statements that every verification runs, compiled once for the driver.

SQLAlchemy's work around a statement costs several times what SQLite takes to run it.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from sqlalchemy import ClauseElement, Dialect, Table, bindparam

Rows = Sequence[Sequence[Any]]

# As text, PostgreSQL would send a voiceprint in hexadecimal.
_OPTIONS: dict[str, dict[str, bool]] = {"sqlite": {}, "postgresql": {"binary": True}}


class Prepared:
    """Values pass to and from the driver as they are; one not given is NULL."""

    def __init__(self, statement: ClauseElement) -> None:
        self.writes = statement.is_dml
        self._statement = statement
        self._compiled: dict[str, tuple[str, Mapping[str, Any]]] = {}

    @classmethod
    def insert(cls, table: Table) -> Self:
        """Each column is a value of the same name, except a serial number."""
        given = (column for column in table.c if column is not table.autoincrement_column)
        return cls(table.insert().inline().values({c: bindparam(c.name) for c in given}))

    def execute(self, driver: Any, dialect: Dialect, values: Mapping[str, Any]) -> Rows:
        """On the driver's own connection."""
        sql, constants = self._compiled.get(dialect.name) or self._compile(dialect)
        cursor = driver.execute(sql, {**constants, **values}, **_OPTIONS[dialect.name])
        return cursor.fetchall() if cursor.description else ()

    def _compile(self, dialect: Dialect) -> tuple[str, Mapping[str, Any]]:
        compiled = self._statement.compile(dialect=dialect)
        self._compiled[dialect.name] = str(compiled), compiled.params or {}
        return self._compiled[dialect.name]
