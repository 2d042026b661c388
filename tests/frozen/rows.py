"""Prints the rows of the SQLite database that its argument names, as INSERT statements for PostgreSQL."""

import sqlite3
import sys


def literal(value: bytes | str | int | None) -> str:
    if isinstance(value, bytes):
        return f"decode('{value.hex()}', 'hex')"
    return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"


database = sqlite3.connect(f"file:{sys.argv[1]}?immutable=1", uri=True)
for (table,) in database.execute("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY rowid").fetchall():
    print(f"DELETE FROM {table};")
    for row in database.execute(f"SELECT * FROM {table}"):
        print(f"INSERT INTO {table} VALUES ({', '.join(map(literal, row))});")
