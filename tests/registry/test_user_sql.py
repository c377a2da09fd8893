"""No query writes a file, changes a setting or reaches a network."""

import socket

import pytest
from support import client, lines

import aner_db as ad

COPY = "WITH x AS (COPY (SELECT 1) TO 'notes.csv') FROM x"
LOGGING = "FROM enable_logging(storage = 'file', storage_path = 'logs')"


def literal(text):
    return "'" + text.replace("'", "''") + "'"


WRITING = [
    COPY,
    "WITH x AS (COPY (SELECT 1) TO 'notes.csv') SELECT 1",
    "WITH x AS (COPY (SELECT 1 AS a, 2 AS b) TO 'folder' (PARTITION_BY a)) FROM x",
    "WITH x AS (COPY (FROM range(9)) TO 'notes.parquet') FROM x",
    f"SELECT (FROM ({COPY}))",
    f"EXPLAIN ANALYZE {COPY}",
    f"SUMMARIZE {COPY}",
    f"FROM query({literal(COPY)})",
    f"FROM json_execute_serialized_sql(json_serialize_sql({literal(COPY)}))",
    "WITH x AS (DELETE FROM metrics RETURNING *) FROM x",
    LOGGING,
    f"FROM query({literal(LOGGING)})",
    'FROM system.main."Enable_Logging"()',
    "FROM enable_profiling(save_location = 'profile.json')",
    "FROM checkpoint()",
    "FROM force_checkpoint()",
    "FROM truncate_duckdb_logs()",
    "FROM register_external_resource_type('a', kind := 'catalog', create_function := 'f')",
    "EXPORT DATABASE 'folder'",
    "ATTACH 'new.duckdb'",
    "PRAGMA enable_profiling",
    "SET threads = 1",
    "CALL enable_logging()",
]


@pytest.mark.parametrize("kind", ["file", "read-only", "memory"])
def test_no_query_writes_or_sets_anything(db, tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.csv").write_text("precious")
    registry = ad.connect() if kind == "memory" else ad.connect(db.path, read_only=kind == "read-only")

    def state():
        files = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
        tables = (
            "(SELECT name, value FROM duckdb_settings())",
            "duckdb_external_resource_types()",
            "(SELECT path FROM duckdb_databases())",
        )
        return files, [lines(registry, f"FROM {table} ORDER BY 1") for table in tables]

    with registry:
        before = state()
        for query in WRITING:
            with pytest.raises(ad.InputError):
                registry.sql(query)
        assert state() == before


def test_a_view_or_a_macro_in_the_file_hides_nothing(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with client(db) as connection:
        connection.execute(f"CREATE VIEW harmless AS {LOGGING}; CREATE MACRO plain() AS TABLE {LOGGING}")
    for query in ("FROM harmless", "FROM plain()", "FROM query_table('harmless')"):
        with pytest.raises(ad.InputError, match="may not write(.|\n)*enable_logging"):
            db.sql(query)
    assert not (tmp_path / "logs").exists()


@pytest.mark.slow
def test_queries_that_only_read_still_run(parts, db, tmp_path, fixtures):
    parquet = parts.export(tmp_path / "out")[-2]
    (tmp_path / "a.json").write_text('{"a": 1}')
    other = db.backup(tmp_path / "other.duckdb")
    for query in (
        f"FROM '{fixtures / 'visits.csv'}'",
        f"FROM sniff_csv('{fixtures / 'visits.csv'}')",
        f"FROM '{parquet}' JOIN split_rows USING (row_id)",
        f"FROM parquet_schema('{parquet}')",
        f"FROM '{tmp_path / 'a.json'}'",
        f"FROM glob('{tmp_path}/*')",
        f"FROM read_duckdb('{other}', table_name = 'splits')",
        "SELECT 'COPY x TO y' AS copy, {'name': 'INSERT', 'children': []} -- enable_logging()",
        "FROM range(3) a(i), range(i), unnest([i]), json_each('[1]') JOIN range(3) b(j) ON i < j;",
        "WITH RECURSIVE t(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM t WHERE i < 3) FROM t",
        "FROM query('FROM split_parts')",
        "PIVOT split_parts ON role IN ('test') USING sum(row_count)",
        "DESCRIBE split_rows",
        "SUMMARIZE split_rows",
        "SHOW ALL TABLES",
        "FROM information_schema.columns",
        "EXPLAIN (FORMAT JSON) FROM split_rows",
    ):
        assert db.sql(query).num_rows, query
    assert ad.connect(other, timeout=0).history("not left attached")


def test_what_a_query_leaves_behind_is_gone_for_the_next(db, fixtures):
    with db:
        db.sql("FROM read_csv(?, store_rejects = true)", [str(fixtures / "visits.csv")])
        with pytest.raises(ad.InputError, match="reject_errors"):
            db.sql("FROM reject_errors")


def test_an_error_shows_the_query_as_it_was_typed(db):
    with pytest.raises(ad.InputError, match="LINE 2: FROM nowhere"):
        db.sql("SELECT 1\nFROM nowhere")


def test_a_url_is_refused_without_a_connection(db):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.csv"
        for query in (f"FROM '{url}'", f"FROM read_text('{url}')"):
            with pytest.raises(ad.InputError, match="cannot read from a network"):
                db.sql(query)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
