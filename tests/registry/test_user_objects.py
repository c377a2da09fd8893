"""What a user added to a registry of an older format survives its migration, or is named."""

import gzip

import duckdb
import pytest
from support import lines

import aner_db as ad


@pytest.fixture
def old(fixtures, tmp_path):
    def with_additions(statements):
        path = tmp_path / "old.duckdb"
        path.write_bytes(gzip.decompress((fixtures / "format_1/study.duckdb.gz").read_bytes()))
        with duckdb.connect(str(path)) as connection:
            connection.execute(statements)
        return path

    return with_additions


def test_tables_views_and_triggers_are_kept(old):
    path = old(
        "CREATE TABLE Remarks AS SELECT 'mine' AS note; CREATE VIEW doubts AS SELECT 7 AS seven;"
        "CREATE TABLE log (n INTEGER);"
        "CREATE TRIGGER count_them AFTER INSERT ON histories FOR EACH STATEMENT INSERT INTO log VALUES (1)"
    )
    with pytest.warns(ad.LeakageWarning, match='is now "own_'):
        db = ad.connect(path)
    db.history("new")
    assert lines(db, "FROM own_remarks, own_doubts, log") == [("mine", 7, 1)]


@pytest.mark.parametrize(
    ("addition", "culprit"),
    [
        ("CREATE TABLE notes (split_id INTEGER REFERENCES splits)", 'foreign key(.|\n)*"notes"'),
        (
            "CREATE TABLE log (n INTEGER);"
            "CREATE TRIGGER mine AFTER INSERT ON datasets FOR EACH STATEMENT INSERT INTO log VALUES (1)",
            'trigger "mine"',
        ),
    ],
)
@pytest.mark.slow
def test_what_cannot_be_kept_is_named_and_nothing_changes(old, addition, culprit):
    path = old(addition)
    for read_only in (False, True):
        with pytest.raises(ad.RegistryError, match=culprit):
            ad.connect(path, read_only=read_only).splits()
    with duckdb.connect(str(path)) as connection:
        assert connection.execute("SELECT max(version) FROM format_versions").fetchall() == [(1,)]
