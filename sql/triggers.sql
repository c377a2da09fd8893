-- Each trigger runs an audit on what a statement added, and fails the statement on any fault.
-- A trigger's body has to write somewhere; error() keeps `refusals` empty.
-- The store adds two more triggers to every table, which refuse UPDATE and DELETE.

CREATE OR REPLACE MACRO refuse(detail) AS error('aner_db refuses: ' || detail);

CREATE TRIGGER row_sets_are_whole AFTER INSERT ON row_set_words
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
WITH changed AS MATERIALIZED (SELECT DISTINCT row_set_id FROM added)
SELECT refuse(detail) FROM row_set_faults('changed');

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

CREATE TRIGGER keyed_sets_are_finished AFTER INSERT ON keyed_sets
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
SELECT refuse(detail) FROM keyed_set_faults('added');

CREATE TRIGGER parts_divide_their_split AFTER INSERT ON parts
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
WITH changed AS MATERIALIZED (FROM splits_of('added')),
changed_parts AS MATERIALIZED (FROM parts_of('added')),
apart AS MATERIALIZED (FROM keyed_parts('changed_parts') WHERE is_grouping(kind) AND is_apart),
class_columns AS (SELECT row_set_id, unnest(classes, recursive := true) FROM changed)
SELECT refuse(detail) FROM (
    SELECT detail FROM layout_faults('changed', 'changed_parts')
    UNION ALL SELECT detail FROM misplaced_rows('changed', 'changed_parts')
    UNION ALL SELECT detail FROM divided_keys('apart')
    UNION ALL SELECT detail FROM cover_faults('class_columns')
    UNION ALL SELECT 'no proof shows that ' || b_part || ' follows ' || a_part || ' in time'
        FROM ordered_parts('changed_parts') ANTI JOIN time_proofs ON seen_id = a AND held_out_id = b
);

CREATE TRIGGER nested_splits_stay_inside AFTER INSERT ON enclosures
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
SELECT refuse(detail) FROM enclosure_faults('added')
UNION ALL SELECT refuse('no proof shows that ' || b_part || ' follows it in time')
FROM ordered_fences('added') ANTI JOIN time_proofs ON seen_id = a AND held_out_id = b
UNION ALL SELECT refuse('there is no split ' || split_id) FROM added ANTI JOIN splits USING (split_id)
UNION ALL SELECT refuse(to_json(name) || ' has no part ' || to_json(outer_part)) FROM added JOIN splits ON uid = outer_uid
WHERE NOT list_contains(list_transform(layout, lambda p: part_name(p.fold, p.role)), outer_part);

-- Comparing rows takes long to plan, so it is done here, once for each pair of keyed sets. Uses and parts need only the proofs.
CREATE TRIGGER proofs_hold AFTER INSERT ON proofs
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
WITH claimed AS MATERIALIZED (SELECT seen_id AS a, held_out_id AS b, rule FROM added)
SELECT refuse('keyed set ' || b || ' ' || verb || ' keyed set ' || a || ': ' || detail) FROM breaches('claimed')
UNION ALL SELECT refuse('a proof needs two stored keyed sets') FROM claimed ANTI JOIN sides('claimed') USING (a, b);

CREATE TRIGGER time_proofs_hold AFTER INSERT ON time_proofs
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
WITH in_order AS MATERIALIZED (SELECT seen_id AS a, held_out_id AS b FROM added)
SELECT refuse('keyed set ' || b || ' ' || verb || ' keyed set ' || a || ': ' || detail) FROM disorders('in_order')
UNION ALL SELECT refuse('a proof needs two stored keyed sets, and is stored once')
FROM time_proofs SEMI JOIN added USING (held_out_id, seen_id) GROUP BY held_out_id, seen_id
HAVING count(*) > 1 OR held_out_id NOT IN (SELECT keyed_set_id FROM keyed_sets) OR seen_id NOT IN (SELECT keyed_set_id FROM keyed_sets);

CREATE TRIGGER uses_do_not_leak AFTER INSERT ON uses
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
WITH changed_steps AS MATERIALIZED (
    SELECT uses.*, step >= first_step AS is_new
    FROM uses JOIN (SELECT history_id, min(step) AS first_step FROM added GROUP BY ALL) USING (history_id)
),
timed AS (SELECT keyed_set_id FROM keyed_sets WHERE has_time(keys))
SELECT refuse(detail) FROM step_faults('changed_steps')
UNION ALL
SELECT refuse(format('step {} ({}) may leak: no proof keeps it {} step {} ({})',
    step, purpose, if(p.rule IS NULL, 'apart from', 'in time order with'), earlier_step, earlier_purpose))
FROM rival_uses('changed_steps') r
LEFT JOIN proofs p ON p.held_out_id = b AND p.seen_id = a AND p.rule = r.rule
LEFT JOIN time_proofs t ON t.held_out_id = b AND t.seen_id = a
WHERE p.rule IS NULL OR orders AND t.seen_id IS NULL AND a IN (FROM timed) AND b IN (FROM timed);

CREATE TRIGGER releases_free_only_their_rows AFTER INSERT ON releases
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
WITH changed_lifts AS (FROM releases SEMI JOIN added USING (history_id, step))
SELECT refuse(detail) FROM release_faults('changed_lifts');

CREATE TRIGGER splits_have_a_free_name AFTER INSERT ON splits FOR EACH STATEMENT
INSERT INTO refusals SELECT refuse('the name of a split is taken') FROM live('splits') GROUP BY name HAVING count(*) > 1;

CREATE TRIGGER histories_have_a_free_name AFTER INSERT ON histories FOR EACH STATEMENT
INSERT INTO refusals SELECT refuse('the name of a history is taken') FROM live('histories') GROUP BY name HAVING count(*) > 1;

-- A merge stores a retirement before its subject, whose name another may hold by now.
CREATE TRIGGER remarks_have_a_subject AFTER INSERT ON remarks
REFERENCING NEW TABLE AS added FOR EACH STATEMENT
INSERT INTO refusals
SELECT refuse('the remark on ' || subject_uid || ' is repeated, or about nothing') FROM remarks SEMI JOIN added USING (subject_uid)
GROUP BY subject_uid, kind, check_name, detail, if(kind IN ('retired', 'made'), remarked_at, NULL)
HAVING count(*) > 1 OR kind <> 'retired' AND subject_uid NOT IN (SELECT uid FROM splits UNION ALL SELECT uid FROM histories UNION ALL SELECT uid FROM uses);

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
