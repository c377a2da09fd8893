-- From format 1 to format 2: plans with declared rules, named keys, and IDs for splits.
-- The large tables keep their lines. Constraints cannot be altered, so the small ones are made anew.
-- new names: row_sets row_set_words keyed_sets enclosures proofs time_proofs releases remarks doubts history_metrics split_keys split_times left_out_rows history_keys history_times retirements

CREATE TEMP TABLE old_selections AS FROM selections;
CREATE TEMP TABLE old_annotations AS FROM annotations;
CREATE TEMP TABLE old_datasets AS FROM datasets;
CREATE TEMP TABLE old_parts AS FROM parts;
CREATE TEMP TABLE old_histories AS FROM histories;
CREATE TEMP TABLE old_uses AS FROM uses;
CREATE TEMP TABLE old_sources AS FROM sources;
CREATE TEMP TABLE old_loads AS FROM loads;
CREATE TEMP TABLE old_splits AS
SELECT *, sha256(request || name)[:32] AS uid, if(json_valid(details), details, '{}')::JSON AS facts FROM splits;

DROP TABLE uses;
DROP TABLE histories;
DROP TABLE parts;
DROP TABLE splits;
DROP TABLE datasets;
DROP TABLE annotations;
DROP TABLE selections;
DROP TABLE loads;
DROP TABLE sources;
DROP MACRO TABLE IF EXISTS selection_faults;
DROP MACRO TABLE IF EXISTS dataset_faults;
DROP MACRO TABLE IF EXISTS changed_selections;
DROP MACRO TABLE IF EXISTS split_groups;
DROP MACRO IF EXISTS set_rows;
ALTER TABLE selection_words RENAME COLUMN selection_id TO row_set_id;
ALTER TABLE selection_words RENAME TO row_set_words;
ALTER TABLE annotation_values ALTER COLUMN text DROP NOT NULL;
ALTER TABLE annotation_values ADD COLUMN number BIGINT;
ALTER TABLE annotation_rows ADD COLUMN codes INTEGER[];
ALTER TABLE annotation_rows ADD COLUMN numbers BIGINT[];

-- include tables.sql

INSERT INTO sources FROM old_sources;
INSERT INTO loads FROM old_loads;
INSERT INTO row_sets FROM old_selections;
INSERT INTO annotations SELECT *, annotation_id IN (SELECT annotation_id FROM annotation_values WHERE type IN (1, 2)) FROM old_annotations;
INSERT INTO histories FROM old_histories;

-- Format 1 kept a key's name only with the splits that used it.
CREATE TEMP TABLE old_keyed AS
SELECT dataset_id, coalesce(named.name, 'groups') AS key_name
FROM old_datasets LEFT JOIN (
    SELECT groups_id, arg_min(facts ->> '$.columns.groups', split_id) AS name
    FROM old_splits JOIN old_datasets USING (dataset_id) GROUP BY ALL
) named USING (groups_id);

INSERT INTO keyed_sets
SELECT dataset_id,
    sha256(concat(s.fingerprint, ' ', sha256(namespace),
        ' group ' || sha256(key_name) || ' ' || g.fingerprint || ' false', ' id ' || sha256('id') || ' ' || i.fingerprint || ' false')),
    d.source_id, d.selection_id, namespace,
    list_filter([('group', key_name, groups_id, false), ('id', 'id', ids_id, false)], lambda k: k[3] IS NOT NULL), []
FROM old_datasets d JOIN old_keyed USING (dataset_id) JOIN old_selections s USING (selection_id)
LEFT JOIN old_annotations g ON g.annotation_id = groups_id LEFT JOIN old_annotations i ON i.annotation_id = ids_id
ORDER BY dataset_id;

INSERT INTO splits
SELECT split_id, uid, name, kind, request, fingerprint, dataset_id,
    list_filter([('label', label_name, labels_id, false), ('stratum', stratum_name, strata_id, false)], lambda c: c[3] IS NOT NULL),
    if(kind = 'folds',
        list_transform(range(fold_count), lambda f: (0, f::INTEGER, 'validation', 1 / fold_count)),
        list_transform(
            list_filter([('train', 1 - validation - test), ('validation', validation), ('test', test)], lambda p: p[2] > 0),
            lambda p: (0, NULL::INTEGER, p[1], if(algorithm = 'adopted', NULL, p[2]))
        )
    ),
    list_filter([
        ('coverage', NULL, NULL),
        if(group_aware, ('apart', key_name, NULL), NULL),
        if(strata_id IS NOT NULL, ('classes', stratum_name, NULL), NULL)
    ], lambda r: r IS NOT NULL),
    algorithm, seed, json_object('group_aware', group_aware, 'validation', validation, 'test', test, 'fold_count', fold_count),
    extends_id, details, created_at
FROM (
    SELECT *, coalesce(facts ->> '$.columns.label', 'label') AS label_name,
        if(json_type(facts, '$.stratify') = 'VARCHAR', facts ->> '$.stratify', label_name) AS stratum_name
    FROM old_splits
) JOIN old_keyed USING (dataset_id)
ORDER BY split_id;

INSERT INTO parts SELECT split_id, 0, fold, role, dataset_id FROM old_parts;

-- A nested split listed the fingerprints of the parts that are held out around it.
INSERT INTO enclosures
SELECT DISTINCT inside.split_id, around.uid, coalesce('fold ' || fold, role)
FROM (SELECT split_id, unnest(facts ->> '$.held_out[*]') AS fingerprint FROM old_splits) inside
JOIN old_selections USING (fingerprint) JOIN old_datasets USING (selection_id)
JOIN old_parts p USING (dataset_id) JOIN old_splits around ON around.split_id = p.split_id
WHERE role <> 'train' AND around.split_id < inside.split_id
ORDER BY ALL;

INSERT INTO uses
SELECT u.* EXCLUDE (recorded_at), if(inherited_from IS NULL, NULL, first.history_uid), recorded_at, NULL
FROM old_uses u LEFT JOIN (
    SELECT o.uid, min(h.uid) AS history_uid FROM old_uses o JOIN old_histories h USING (history_id)
    WHERE inherited_from IS NULL GROUP BY ALL
) first USING (uid)
ORDER BY recorded_at, history_id, step;

DROP TABLE old_selections;
DROP TABLE old_annotations;
DROP TABLE old_datasets;
DROP TABLE old_keyed;
DROP TABLE old_splits;
DROP TABLE old_parts;
DROP TABLE old_histories;
DROP TABLE old_uses;
DROP TABLE old_sources;
DROP TABLE old_loads;
