"""A registry that cannot be used gives a clear RegistryError, and stays as it was."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pytest
from support import client, python

import aner_db as ad

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and limits")


def refused_unchanged(path, reason, **options):
    before = path.read_bytes()
    for read_only in (False, True):
        with pytest.raises(ad.RegistryError, match=reason):
            ad.connect(path, read_only=read_only, **options)
    assert path.read_bytes() == before


def test_files_that_are_no_registry(tmp_path, fixtures):
    (tmp_path / "table.csv").write_bytes((fixtures / "visits.csv").read_bytes())
    with duckdb.connect(str(tmp_path / "other.duckdb")) as connection:
        connection.execute("CREATE TABLE mine AS SELECT 1")
    other = sqlite3.connect(tmp_path / "other.sqlite")
    other.execute("CREATE TABLE mine (x)")
    other.close()
    for name in ("table.csv", "other.duckdb", "other.sqlite"):
        refused_unchanged(tmp_path / name, "not an aner_db registry")
    before = (tmp_path / "other.duckdb").read_bytes()
    with pytest.raises(ad.RegistryError, match="without aner_db's tables"):
        ad.iris(registry=tmp_path / "other.duckdb")
    assert (tmp_path / "other.duckdb").read_bytes() == before


def test_a_truncated_registry(parts, db, tmp_path):
    whole, cut = db.path.read_bytes(), tmp_path / "cut.duckdb"
    for size in (
        0,
        10,
        4096,
        12288,
        len(whole) // 2,
        len(whole) * 9 // 10,
        len(whole) - 8 * 65536,
        len(whole) - 1,
    ):
        cut.write_bytes(whole[:size])
        refused_unchanged(cut, "damaged or truncated")


def test_a_registry_that_lacks_only_blocks_of_data(db, tmp_path):
    """DuckDB attaches such a file. The catalogue moves with each write, so some of these end in data."""
    keys = np.random.default_rng(0).integers(0, 2**62, 30_000).repeat(2)
    ad.from_tensors(np.zeros((len(keys), 1)), groups=keys, registry=db)
    refusals = []
    for number in range(4):
        cut = tmp_path / f"cut {number}.duckdb"
        cut.write_bytes(db.path.read_bytes()[: -6 * 65536])
        try:
            ad.connect(cut)
        except ad.RegistryError as error:
            refusals.append(str(error))
        db.history(f"write {number}")
    assert any("is truncated to" in refusal for refusal in refusals)


def test_a_newer_registry(db):
    with client(db) as connection:
        connection.execute("INSERT INTO format_versions VALUES (99, '2030-01-01')")
    refused_unchanged(db.path, "newer format(.|\n)*format 99")
    before = db.path.read_bytes()
    with pytest.raises(ad.RegistryError, match="newer format"):
        db.history("opened earlier")
    assert db.path.read_bytes() == before


def test_a_registry_held_by_another_client(db):
    code = "import sys, duckdb; c = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", code, db.path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        refused_unchanged(db.path, "another DuckDB client", timeout=0.1)
        holder.stdin.write(b"\n")
        holder.stdin.flush()
        assert db.history("patient").name == "patient"  # waits for the client to leave
    with client(db), pytest.raises(ad.RegistryError, match="connection of this process"):
        db.history("blocked")


def test_a_missing_registry_is_not_made_up(parts, db, tmp_path):
    with pytest.raises(ad.RegistryError, match="no such file"):
        ad.connect(tmp_path / "typo.duckdb", read_only=True)
    with pytest.raises(ad.RegistryError, match="no such folder"):
        ad.connect(tmp_path / "nowhere" / "study.duckdb")
    with pytest.raises(ad.RegistryError, match="no registry at"):
        ad.connect(tmp_path)
    assert list(tmp_path.glob("typo*")) == []

    history = db.history("model")
    db.path.unlink()
    with pytest.raises(ad.RegistryError, match="no registry at"):
        history.record_test(parts.test())
    ad.connect(db.path)
    with pytest.raises(ad.RegistryError, match="is not in this registry"):
        history.record_test(parts.test())


def test_a_log_without_its_registry_is_not_discarded(tmp_path):
    (tmp_path / "study.duckdb.wal").write_bytes(b"commits")
    with pytest.raises(ad.RegistryError, match="write-ahead log"):
        ad.connect(tmp_path / "study.duckdb")


@pytest.mark.slow
def test_read_only_reads_everything_and_stores_nothing(parts, db, fixtures):
    db.history("model").record_fit(parts.train())
    before, reader = db.path.read_bytes(), ad.connect(db.path, read_only=True)
    data = ad.load(fixtures / "visits.csv", label="diagnosis", groups="patient", id="visit", registry=reader)
    assert data.partition(validation=0.2, test=0.2, seed=42).name == "main"
    assert reader.audit().ok and reader.history("model").uses().num_rows == 1
    for write in (
        lambda: data.partition(test=0.2, seed=1),
        lambda: reader.history("model").record_test(parts.test()),
    ):
        with pytest.raises(ad.RegistryError, match="read-only"):
            write()
    with pytest.raises(ad.RegistryError, match="no history named"):
        reader.history("new")
    assert db.path.read_bytes() == before


@posix_only
@pytest.mark.parametrize("sidecar", [True, False])
@pytest.mark.slow
def test_a_read_only_folder(parts, db, tmp_path, sidecar):
    code = """
import os, sys, aner_db as ad
os.chdir(sys.argv[1])
ad.connect(sys.argv[2]).split("main").audit()  # imports all that the next user may not read
if os.geteuid() == 0:
    os.setuid(65534)  # root ignores permissions
print(ad.connect("study.duckdb", read_only=True).split("main").audit().ok)
for name in ("study.duckdb", "new.duckdb"):
    try:
        ad.connect(name)
    except ad.RegistryError as error:
        print("cannot be written" in str(error))
"""
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        copy = Path(shutil.copy(db.path, folder))
        if sidecar:
            copy.with_suffix(".duckdb.lock").touch()
            copy.with_suffix(".duckdb.lock").chmod(0o666)
        copy.chmod(0o666)
        copy.parent.chmod(0o555)
        assert python(code, folder, db.path).split() == ["True"] * 3
        assert copy.read_bytes() == db.path.read_bytes()


FULL_DISK = """
import resource, signal, sys, numpy as np, aner_db as ad
data = ad.from_tensors(np.arange(int(sys.argv[3])), id=np.random.default_rng(0).permutation(int(sys.argv[3])))
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]), -1))
try:
    db = ad.connect(sys.argv[1])
    db.history("kept").record_fit(data)
except ad.RegistryError as error:
    print("disk" in str(error))
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
print(ad.connect(sys.argv[1]).history("kept").uses().num_rows)
"""


@posix_only
@pytest.mark.parametrize(("limit", "rows"), [(100, 10), (None, 400_000)])
@pytest.mark.slow
def test_a_full_disk(parts, db, limit, rows):
    db.history("kept")
    before = db.path.read_bytes()
    assert python(FULL_DISK, db.path, limit or len(before) + 100_000, rows).split() == ["True", "0"]
    assert db.path.read_bytes() == before
    assert db.history("kept").record_fit(parts.train()).step == 1 and db.audit().ok


@posix_only
def test_a_full_disk_leaves_no_half_made_registry(tmp_path):
    code = FULL_DISK.partition("resource.setrlimit(resource.RLIMIT_FSIZE, (-1")[0]
    assert python(code, tmp_path / "new.duckdb", 100_000, 10) == "True"
    assert [path.name for path in tmp_path.iterdir()] == ["new.duckdb.lock"]


@pytest.mark.parametrize("name", ['it\'s "odd" é.db', "main.duckdb", "memory", "data.parquet", "md:lab"])
@posix_only
def test_any_file_name_is_only_a_file_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    ad.connect(name).history("model")
    assert (tmp_path / name).is_file() and ad.connect(name).histories().num_rows == 1


@pytest.mark.parametrize(
    "options", [{"path": 7}, {"path": ""}, {"path": "a", "timeout": -1}, {"read_only": True}]
)
def test_bad_arguments(options):
    with pytest.raises(ad.InputError):
        ad.connect(**options)


@posix_only
@pytest.mark.slow
def test_a_commit_that_fits_only_in_the_log_is_kept(db):
    code = FULL_DISK.partition("resource.setrlimit(resource.RLIMIT_FSIZE, (-1")[0]
    assert python(code, db.path, 70_001, 10) == ""
    assert db.path.with_suffix(".duckdb.wal").exists()
    assert ad.connect(db.path, read_only=True).history("kept").uses().num_rows == 1
    db.history("next")
    assert not db.path.with_suffix(".duckdb.wal").exists() and ad.connect(db.path).audit().ok
