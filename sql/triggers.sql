-- Each trigger runs an audit on what a statement added, and fails the statement on any fault.
-- A trigger's body has to write somewhere; error() keeps `refusals` empty.
-- The store adds two more triggers to every table, which refuse UPDATE and DELETE.

CREATE OR REPLACE MACRO refuse(detail) AS error('aner_db refuses: ' || detail);

CREATE TRIGGER selections_are_whole AFTER INSERT ON selection_words
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
WITH changed AS MATERIALIZED (SELECT DISTINCT selection_id FROM added)
SELECT refuse(detail) FROM selection_faults('changed');

CREATE TRIGGER annotation_values_are_whole AFTER INSERT ON annotation_values
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
WITH changed AS MATERIALIZED (SELECT DISTINCT annotation_id FROM added)
SELECT refuse(detail) FROM value_faults('changed');

CREATE TRIGGER annotation_rows_are_whole AFTER INSERT ON annotation_rows
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
WITH changed AS MATERIALIZED (SELECT DISTINCT annotation_id FROM added)
SELECT refuse(detail) FROM row_faults('changed')
UNION ALL
SELECT refuse('annotation ' || annotation_id || ' needs its values before its rows')
FROM changed WHERE annotation_id NOT IN (SELECT annotation_id FROM values_of('changed') WHERE code = 0);

CREATE TRIGGER datasets_are_finished AFTER INSERT ON datasets
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
SELECT refuse(detail) FROM dataset_faults('added');

CREATE TRIGGER parts_divide_their_split AFTER INSERT ON parts
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
WITH changed AS MATERIALIZED (FROM splits_of('added')),
aware AS (SELECT split_id FROM changed WHERE group_aware),
classes AS (SELECT selection_id, unnest([labels_id, strata_id]) AS annotation_id FROM changed)
SELECT refuse(detail) FROM (
    SELECT detail FROM layout_faults('added')
    UNION ALL SELECT detail FROM membership_faults('added')
    UNION ALL SELECT detail FROM split_groups('aware')
    UNION ALL SELECT detail FROM cover_faults('classes')
);

CREATE TRIGGER uses_do_not_leak AFTER INSERT ON uses
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
WITH changed_steps AS MATERIALIZED (
    SELECT uses.*, step >= first_step AS is_new
    FROM uses JOIN (SELECT history_id, min(step) AS first_step FROM added GROUP BY ALL) USING (history_id)
)
SELECT refuse(detail) FROM use_faults('changed_steps');

CREATE TRIGGER metrics_have_a_use AFTER INSERT ON metrics
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
SELECT refuse('there is no use ' || use_uid) FROM added WHERE use_uid NOT IN (SELECT uid FROM uses);

CREATE TRIGGER loads_are_distinct AFTER INSERT ON loads
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
SELECT refuse('this load of source ' || source_id || ' is already stored')
FROM loads WHERE source_id IN (SELECT source_id FROM added)
GROUP BY source_id, path, read_options, label_column, group_column, id_column HAVING count(*) > 1;
