"""Any path works or is refused by name, and no copy is more public than its original."""

import os
import shutil
import stat

import duckdb
import pytest
from support import client, contents, python

import aner_db as ad
from aner_db.store import creation, instances
from aner_db.system import replacing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX names and permissions")

CRASH = """
import contextlib, os, sys, aner_db as ad
blocks = contextlib.ExitStack()
for path in sys.argv[1:]:
    blocks.enter_context(ad.connect(path)).history("late")
os._exit(0)
"""


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.slow
def test_odd_names_keep_what_a_crash_left_in_the_log(tmp_path):
    odd = ("why?.duckdb", "a?b?c", "?", "a*[1]{x}#%20", "line\nbreak ", "x.gz", "x.wal", "n" * 250)
    python(CRASH, *(tmp_path / name for name in odd))
    for name in odd:
        backup = ad.connect(tmp_path / name, read_only=True).backup(tmp_path / "backup", overwrite=True)
        for path in (backup, tmp_path / name):
            assert ad.connect(path).histories()["name"].to_pylist() == ["late"], name


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("why?/study.duckdb", 'folders has a "\\?"'),
        (os.fsdecode(b"caf\xe9.duckdb"), "not UTF-8"),
        (os.fsdecode(b"caf\xe9/study.duckdb"), "not UTF-8"),
        ("back\\slash.duckdb", "backslash"),
        ("n" * 251, "longer than 250"),
    ],
    ids=["question mark", "name", "folder", "backslash", "long"],
)
def test_a_path_that_duckdb_would_misread_is_refused(tmp_path, name, reason):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    for opening in (ad.connect, lambda path: ad.iris(registry=path)):
        with pytest.raises(ad.RegistryError, match=f"cannot keep a registry(.|\n)*{reason}"):
            opening(path)
    assert list(path.parent.iterdir()) == []


def test_a_backup_can_go_where_no_registry_can(db, tmp_path):
    python(CRASH, db.path)
    (tmp_path / "why?").mkdir()
    backup = db.backup(tmp_path / "why?" / os.fsdecode(b"caf\xe9"))
    assert ad.connect(backup.rename(tmp_path / "back.duckdb")).histories().num_rows == 1


@pytest.mark.parametrize("name", ["study.duckdb.wal", "study.duckdb.lock", "why.wal?.duckdb"])
def test_nothing_takes_the_name_of_a_log_or_a_lock_file(db, tmp_path, name):
    ad.connect(tmp_path / "why?.duckdb")
    model = ad.Classifier(seed=0).fit(ad.iris(), epochs=1)
    for write in (ad.connect, model.save, lambda path: db.backup(path, overwrite=True)):
        with pytest.raises(ad.AnerError):
            write(tmp_path / name)
    assert not (tmp_path / name).exists() or (tmp_path / name).stat().st_size == 0


def test_a_new_registry_has_the_storage_version_of_duckdb_2_0(tmp_path, monkeypatch):
    monkeypatch.setitem(instances.SETTINGS, "storage_compatibility_version", "v1.5.0")  # another default
    monkeypatch.setattr(instances, "spare", [])
    monkeypatch.setattr(creation, "_empty_files", {})
    for name in ("built", "copied"):
        with client(ad.connect(tmp_path / name)) as connection:
            query = "SELECT tags['storage_version'] FROM duckdb_databases() WHERE NOT internal"
            assert connection.execute(query).fetchall() == [("v2.0.0+",)]


def test_new_registries_are_alike_but_refuse_each_others_logs(tmp_path):
    first, second = (ad.connect(tmp_path / name) for name in ("first", "second"))
    assert contents(first) == contents(second) and creation._empty_files
    with first:
        first.history("model")
        shutil.copy(tmp_path / "first.wal", tmp_path / "second.wal")
    with pytest.raises(duckdb.Error, match="does not match"), client(second):
        pass


@pytest.mark.parametrize("private", [0o600, 0o640, 0o400])
def test_a_backup_is_no_wider_than_the_registry(db, tmp_path, private):
    (tmp_path / "old").touch()
    db.path.chmod(private)
    for name in ("new", "old"):
        assert mode(db.backup(tmp_path / name, overwrite=True)) == private


def test_the_log_is_no_wider_than_the_registry(db):
    db.path.chmod(0o600)
    log = db.path.with_suffix(".duckdb.wal")
    python(CRASH, db.path)
    assert mode(log) == 0o600 and db.histories().num_rows == 1
    for _ in range(2):
        db.history("late")  # which stores nothing
        assert not log.exists()


@pytest.mark.slow
def test_a_replaced_file_stays_private(parts, db, tmp_path):
    model = ad.Classifier(seed=0).fit(parts.train(), epochs=1)

    def write_all():
        model.save(tmp_path / "model.aner")
        report = db.report(tmp_path / "report.html", overwrite=True)
        backup = db.backup(tmp_path / "backup.duckdb", overwrite=True)
        return [tmp_path / "model.aner", report, backup, *parts.export(tmp_path / "out", overwrite=True)]

    for path in write_all():
        assert mode(path) == 0o644
        path.chmod(0o600)
    assert {mode(path) for path in write_all()} == {0o600}


def test_a_temporary_file_is_private_from_the_start(tmp_path):
    (tmp_path / "secret").touch(0o600)
    with replacing(tmp_path / "secret") as temporary:
        assert mode(temporary) == 0o600


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can pick any group")
def test_the_rights_of_a_group_do_not_pass_to_another(db, tmp_path, monkeypatch):
    os.chown(db.path, -1, 4242)
    db.path.chmod(0o640)
    kept = db.backup(tmp_path / "kept")
    assert (kept.stat().st_gid, mode(kept)) == (4242, 0o640)

    monkeypatch.setattr(os, "chown", lambda *_: None)  # as for a user outside that group
    assert mode(db.backup(tmp_path / "narrowed")) == 0o600
