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

-- drop_triggers: one statement for each trigger. A table with triggers cannot be altered.
SELECT 'DROP TRIGGER "' || replace(trigger_name, '"', '""') || '" ON "' || replace(table_name, '"', '""') || '"'
FROM duckdb_triggers() WHERE database_name = current_database();

-- append_only: a template, filled in for each of aner_db's tables and for update and delete.
CREATE TRIGGER {table}_allow_no_{action} BEFORE {action} ON {table} FOR EACH STATEMENT
INSERT INTO refusals VALUES (refuse('{table} is append-only, and allows no {action}'));
