"""A registry of an older format is read through a copy, and upgraded whole or not at all."""

import gzip
import os
import shutil
import stat
import tempfile
from pathlib import Path

import duckdb
import pytest
import stress
from support import lines, python

import aner_db as ad
from aner_db.store import schema

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and signals")


@pytest.fixture
def old(tmp_path, fixtures, monkeypatch):
    """A registry of format 1, which is older than the current one."""
    migrations = stress.migrations_past_format_1()
    monkeypatch.setattr(schema, "migrations", lambda: migrations)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    path = tmp_path / "old.duckdb"
    path.write_bytes(gzip.decompress((fixtures / "format_1/study.duckdb.gz").read_bytes()))
    return path


def add_history(path, name, *, crash=False):
    """As a process of the older release would."""
    with duckdb.connect(str(path)) as connection:
        if crash:
            connection.execute("PRAGMA disable_checkpoint_on_shutdown")
        connection.execute(
            "INSERT INTO histories SELECT max(history_id) + 1, $1, $1, '2030-01-01' FROM histories", [name]
        )


def names(db):
    return db.histories()["name"].to_pylist()


def files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("old.duckdb*") if path.suffix != ".lock"}


@pytest.mark.parametrize("crash", [False, True])
@pytest.mark.slow
def test_reading_leaves_the_original_as_it_was_and_nothing_behind(old, tmp_path, crash):
    add_history(old, "late", crash=crash)
    before = files(tmp_path)
    assert len(before) == 1 + crash
    with ad.connect(old, read_only=True) as db:
        assert lines(db, "SELECT max(version) FROM format_versions") == [(schema.current_version(),)]
        assert names(db)[-1] == "late" and db.split("main").audit().ok
        with pytest.raises(ad.RegistryError, match="read-only"):
            db.history("late").record_fit(db.split("main").train())
    backup = db.backup(tmp_path / "backup.duckdb")
    assert stress.stored_format(backup) == 1 and names(ad.connect(backup))[-1] == "late"
    assert files(tmp_path) == before and list((tmp_path / "temporary").iterdir()) == []


@pytest.mark.slow
def test_a_reader_follows_the_original_with_one_copy_for_each_change(old, tmp_path, monkeypatch):
    migrated, migrate = [], schema.migrate

    def migrate_privately(*arguments):
        migrated.append({stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "temporary").iterdir()})
        migrate(*arguments)

    monkeypatch.setattr(schema, "migrate", migrate_privately)
    db, first_bytes = ad.connect(old, read_only=True), old.read_bytes()
    assert names(db) == names(db)
    add_history(old, "by the old release")
    assert names(db)[-1] == "by the old release"
    ad.connect(old).history("by this release")
    assert names(db)[-1] == "by this release"
    assert len(migrated) == 3 and (os.name != "posix" or migrated == [{0o700}, {0o700}, set()])

    old.write_bytes(first_bytes)
    with pytest.raises(ad.RegistryError, match="rolled back"):
        names(db)


def test_a_copy_that_fails_says_so_and_a_backup_still_works(old, tmp_path, monkeypatch):
    failing = (*schema.migrations(), "SELECT error('halfway')")
    monkeypatch.setattr(schema, "migrations", lambda: failing)
    db = ad.connect(old, read_only=True)
    with pytest.raises(ad.RegistryError, match="temporary copy(.|\n)*halfway(.|\n)*TMPDIR"):
        db.splits()
    assert db.backup(tmp_path / "backup.duckdb").read_bytes() == old.read_bytes()
    assert list((tmp_path / "temporary").iterdir()) == []


@posix_only
@pytest.mark.slow
def test_a_checkpoint_loads_beside_an_older_registry_in_a_read_only_folder(old, fixtures, tmp_path):
    model = ad.Classifier.load(fixtures / "format_1/model.aner", registry=shutil.copy(old, tmp_path / "s.db"))
    model.save(tmp_path / "model.aner")
    add_history(old, "late", crash=True)
    code = """
import os, sys
sys.path.append(sys.argv[3])
import stress, aner_db as ad
from aner_db.store import schema
migrations = stress.migrations_past_format_1()
schema.migrations = lambda: migrations
ad.connect().splits(), ad.Classifier.load(sys.argv[2]).history.uses()  # reads what the next user may not
os.chdir(sys.argv[1])
if os.geteuid() == 0:
    os.setuid(65534)  # root ignores permissions
history = ad.Classifier.load("model.aner").history
print(os.getcwd() in repr(history), history.uses().num_rows >= 5)
print(ad.connect("s.db", read_only=True).histories()["name"][-1])
"""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:  # pytest's own folders are closed to other users
        folder = Path(name)
        shutil.copy(tmp_path / "model.aner", folder)
        shutil.copy(old, folder / "s.db")
        shutil.copy(f"{old}.wal", folder / "s.db.wal")
        folder.chmod(0o555)
        printed = python(code, folder, tmp_path / "model.aner", Path(stress.__file__).parent)
        assert printed.split() == ["True", "True", "late"]
        assert (folder / "s.db").read_bytes() == old.read_bytes() and len(list(folder.iterdir())) == 3


@posix_only
@pytest.mark.slow
def test_a_kill_during_a_migration_leaves_a_whole_file_of_either_format(tmp_path):
    faults, upgraded = stress.crash_while_migrating(tmp_path, trials=4)
    assert faults == [] and 0 < upgraded < 4
