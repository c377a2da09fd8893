-- format_and_size: the registry's format version, and the bytes that its blocks should take.
SELECT (SELECT max(version) FROM format_versions),
    (SELECT total_blocks * block_size FROM pragma_database_size() WHERE database_name = current_database());

-- drop_triggers: one statement for each trigger. A table with triggers cannot be altered.
SELECT 'DROP TRIGGER "' || replace(trigger_name, '"', '""') || '" ON "' || replace(table_name, '"', '""') || '"'
FROM duckdb_triggers() WHERE database_name = current_database();

-- append_only: a template, filled in for each of aner_db's tables and for update and delete.
CREATE TRIGGER {table}_allow_no_{action} BEFORE {action} ON {table} FOR EACH STATEMENT
INSERT INTO refusals SELECT refuse('{table} is append-only, and allows no {action}');
