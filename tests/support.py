"""Helpers that several test modules share."""

import contextlib
import subprocess
import sys

import duckdb


@contextlib.contextmanager
def client(db):
    """A plain DuckDB connection, as a user without aner_db would open it."""
    with duckdb.connect(str(db.path)) as connection:
        yield connection


def contents(db):
    """Every stored line, to show that a refused call changed nothing."""
    with client(db) as connection:
        tables = [name for (name,) in connection.execute("SELECT table_name FROM duckdb_tables()").fetchall()]
        return {table: connection.execute(f"FROM {table} ORDER BY ALL").fetchall() for table in tables}


def lines(db, query, parameters=None):
    return [tuple(line.values()) for line in db.sql(query, parameters).to_pylist()]


def python(code, *arguments, **options):
    """Run code in a new process, and return what it printed."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def row_set_of(split, part):
    """SQL for the ID of a part's row set."""
    return f"""(SELECT row_set_id FROM parts p JOIN splits USING (split_id) JOIN keyed_sets d ON
        d.keyed_set_id = p.keyed_set_id
        WHERE name = '{split}' AND part_name(fold, role) = '{part}')"""


class Tamper:
    """Drops the triggers of a registry, and then damages it."""

    def __init__(self, db):
        self.db = db
        with client(db) as connection:
            for trigger, table in connection.execute(
                "SELECT trigger_name, table_name FROM duckdb_triggers()"
            ).fetchall():
                connection.execute(f"DROP TRIGGER {trigger} ON {table}")

    def run(self, *statements):
        with client(self.db) as connection:
            for statement in statements:
                connection.execute(statement)

    def add(self, row_id, part, split="main"):
        self._flip(row_id, row_set_of(split, part))

    remove = add

    def _flip(self, row_id, row_set):
        where = f"row_set_id = {row_set} AND word = {row_id >> 6}"
        self.run(f"UPDATE row_set_words SET bits = xor(bits, row_bit({row_id})) WHERE {where}")


def rows(*views):
    """The row IDs of each view, or of the only one."""
    found = [view.row_ids().tolist() for view in views]
    return found if len(found) > 1 else found[0]


def sides(split):
    """The row IDs of train, test and what is left out."""
    return rows(split.train(), split.test(), split.left_out())
