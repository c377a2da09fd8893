-- format_and_size: the registry's format version, the size of its blocks, and how many are used and allotted.
SELECT (SELECT max(version) FROM format_versions), block_size, used_blocks, total_blocks
FROM pragma_database_size() WHERE database_name = current_database();

-- table_names: each table of the file, whatever its format, as pragma_storage_info takes it.
SELECT '"' || replace(table_name, '"', '""') || '"'
FROM duckdb_tables() WHERE database_name = current_database() AND schema_name = 'main';

-- histories_since: a digest of each line from a rowid on. This and the next three run before a migration,
-- so they must suit every format.
SELECT rowid, 0 AS history_id, md5_number_lower(uid) AS digest FROM histories WHERE rowid >= ?;

-- uses_since: the same for uses.
SELECT rowid, history_id, md5_number_lower(concat(history_id, uid)) AS digest FROM uses WHERE rowid >= ?;

-- splits_since: the same for splits.
SELECT rowid, 0 AS history_id, md5_number_lower(concat(name, fingerprint)) AS digest FROM splits WHERE rowid >= ?;

-- metrics_since: the same for metrics.
SELECT rowid, 0 AS history_id, md5_number_lower(concat(use_uid, name, logged_at)) AS digest FROM metrics WHERE rowid >= ?;

-- last_block: the highest block that a table or the file's own metadata takes.
SELECT max(block_id) FROM (
    SELECT unnest(list_append(additional_block_ids, block_id)) AS block_id FROM pragma_storage_info($table)
    UNION ALL SELECT block_id FROM pragma_metadata_info()
);

-- triggers: each trigger with its table and statement, and whether it is aner_db's.
SELECT trigger_name, table_name, sql, contains(sql, 'INTO refusals') FROM duckdb_triggers() WHERE database_name = current_database();

-- referring_tables: the other tables that have a foreign key to one of those listed.
SELECT DISTINCT table_name FROM duckdb_constraints()
WHERE database_name = current_database() AND list_contains($1::VARCHAR[], referenced_table) AND NOT list_contains($1, table_name);

-- tables_named: the tables and views that have one of the listed names.
SELECT table_name, if(table_type = 'VIEW', 'VIEW', 'TABLE') FROM information_schema.tables
WHERE table_catalog = current_database() AND table_schema = 'main' AND list_contains($1::VARCHAR[], lower(table_name));

-- append_only: a template, filled in for each of aner_db's tables and for update and delete.
CREATE TRIGGER {table}_allow_no_{action} BEFORE {action} ON {table} FOR EACH STATEMENT
INSERT INTO refusals VALUES (refuse('{table} is append-only, and allows no {action}'));
